use std::collections::{BTreeMap, BTreeSet};

use crate::{
    analysis::{
        fault::Fault,
        harm::Harm,
        rollout::roll::outage::{Outage, OutageCause},
    },
    finding::{Severity, fix::Fix},
    k8s::identity::{Kind, ObjectRef},
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    snapshot::view::View,
    text::{counted, list},
};

pub static RULE: Rule = Rule {
    name: "workload-goes-down",
    severity: Severity::Warning,
    summary: "Workloads have no ready pod at some point of the roll",
    what: "One finding that lists the workloads which lose their last ready pod during the roll: \
           those with one replica, and those without a budget whose pods are all on one node, or \
           start so slowly that the roll can take them all before one is back. Those that others \
           depend on come first: DNS, the backends of webhooks and APIServices, and whatever is \
           behind a load balancer or a node port, such as an ingress controller.",
    why: "Each is down until its replacement is ready. The upgrade goes on, so this is advice.",
    example: Example::Cluster {
        bad: "the ingress controller has one replica.",
        good: "it has two, and a budget.",
    },
    check: Check::Live(check),
};

const MOST_NAMED: usize = 10;
const MOST_NAMED_FOR_A_CAUSE: usize = 3;

/// Who notices when a workload is down, most important first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Dependants {
    Dns,
    ApiServer,
    Outside,
    Unknown,
}

impl Dependants {
    /// `backends` are the Services that the API server calls.
    fn of(workload: &ObjectRef, view: &View<'_>, backends: &BTreeSet<ObjectRef>) -> Self {
        let Some(labels) =
            view.get(workload).and_then(|object| Some(&object.workload()?.pod_labels))
        else {
            return Self::Unknown;
        };
        if labels.get("k8s-app") == Some("kube-dns") {
            return Self::Dns;
        }
        let through_services =
            view.within(&Kind::SERVICE, workload.namespace()).filter_map(|object| {
                let service = object.service()?;
                let dependants = if backends.contains(&object.id) {
                    Self::ApiServer
                } else if service.is_exposed() {
                    Self::Outside
                } else {
                    return None;
                };
                labels.contains_all(service.pod_selector()?).then_some(dependants)
            });
        through_services.min().unwrap_or(Self::Unknown)
    }

    fn remark(self) -> &'static str {
        match self {
            Self::Dns => " (DNS)",
            Self::ApiServer => " (called by the API server)",
            Self::Outside => " (reached from outside)",
            Self::Unknown => "",
        }
    }
}

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let Some(roll) = context.roll() else { return Vec::new() };
    let outages =
        roll.outages.iter().filter(|outage| !context.is_exempt(RULE.name, &outage.workload));
    let outages = Vec::from_iter(outages);
    if outages.is_empty() {
        return Vec::new();
    }
    let backends = context.view.backends().map(|service| service.id()).collect();
    let mut ranked = Vec::from_iter(
        outages
            .iter()
            .map(|&outage| (Dependants::of(&outage.workload, &context.view, &backends), outage)),
    );
    ranked.sort_by_key(|&(dependants, outage)| (dependants, &outage.workload));

    let named = ranked
        .iter()
        .map(|(dependants, outage)| format!("{}{}", outage.workload, dependants.remark()));
    let message = format!(
        "The roll leaves {} without a ready pod for a while: {}.",
        counted(outages.len(), "workload"),
        list(named, MOST_NAMED)
    );
    let fix = fix(ranked.iter().map(|&(_, outage)| outage));

    let workloads = || outages.iter().map(|outage| &outage.workload);
    let rollout = ObjectRef::global(Kind::CLUSTER, "rollout");
    let mut harms = vec![Harm::state(&rollout, "takes workloads down")];
    harms.extend(workloads().map(|workload| Harm::state(workload, "goes down")));
    vec![Fault::doing(&rollout, harms, message, fix).hurting(workloads().cloned())]
}

/// One sentence for each cause.
fn fix<'a>(outages: impl Iterator<Item = &'a Outage>) -> Fix {
    let mut by_cause: BTreeMap<OutageCause, Vec<&ObjectRef>> = BTreeMap::new();
    for outage in outages {
        by_cause.entry(outage.cause).or_default().push(&outage.workload);
    }
    let sentences = by_cause
        .into_iter()
        .map(|(cause, workloads)| advice(cause, &list(workloads, MOST_NAMED_FOR_A_CAUSE)));
    Fix::new(Vec::from_iter(sentences).join(" "))
}

fn advice(cause: OutageCause, workloads: &str) -> String {
    let budget = "a budget with maxUnavailable: 1";
    match cause {
        OutageCause::OnlyOneEligibleNode => {
            format!("Only one node can run {workloads}: add another, or plan for the downtime.")
        }
        OutageCause::SingleReplica => format!("Give {workloads} a second replica, and {budget}."),
        OutageCause::BudgetAllowsAll => {
            format!("The budget of {workloads} lets all pods go at once: set maxUnavailable: 1.")
        }
        OutageCause::AllOnOneNode => {
            format!("All pods of {workloads} are on one node: spread them, or add {budget}.")
        }
        OutageCause::NoBudget => {
            format!("Nothing makes the roll wait for a new pod of {workloads}: add {budget}.")
        }
    }
}
