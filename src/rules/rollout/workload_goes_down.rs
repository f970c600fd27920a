use std::collections::{BTreeMap, BTreeSet};

use crate::{
    analysis::{context::Context, fault::Fault, harm::Harm, rollout::roll::roll},
    finding::{Severity, fix::Fix},
    k8s::identity::{Kind, ObjectRef},
    rules::rule::{Check, Example, Rule},
    snapshot::view::View,
    text::{counted, list},
};

pub static RULE: Rule = Rule {
    name: "workload-goes-down",
    severity: Severity::Warning,
    summary: "Workloads have no ready pod at some point of the roll",
    what: "One finding that lists the workloads which lose their last ready pod in every play of \
           the roll: one replica, or all on one node with no budget. Those that others depend on \
           come first: DNS, the backends of webhooks and APIServices, and whatever is behind a \
           load balancer or a node port, such as an ingress controller.",
    why: "Each is down until its replacement is ready. The upgrade goes on, so this is a warning.",
    example: Example::Cluster {
        bad: "the ingress controller has one replica.",
        good: "it has two, and a budget.",
    },
    check: Check::Live(check),
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Dependants {
    Dns,
    ApiServer,
    Outside,
    Unknown,
}

fn dependants(
    view: &View<'_>,
    backends: &BTreeSet<ObjectRef>,
    id: &ObjectRef,
) -> Option<Dependants> {
    let labels = &view.get(id)?.workload()?.pod_labels;
    let services = view.within(&Kind::SERVICE, id.namespace()).filter_map(|object| {
        let service = object.service()?;
        service.pod_selector().filter(|selector| labels.contains_all(selector))?;
        let inside = backends.contains(&object.id).then_some(Dependants::ApiServer);
        inside.or(service.is_exposed().then_some(Dependants::Outside))
    });
    (labels.get("k8s-app") == Some("kube-dns"))
        .then_some(Dependants::Dns)
        .or_else(|| services.min())
}

fn check(context: &Context<'_>) -> Vec<Fault> {
    let Some(roll) = roll(context) else { return Vec::new() };
    let down = Vec::from_iter(roll.down.iter().filter(|id| !context.is_exempt(RULE.name, id)));
    if down.is_empty() {
        return Vec::new();
    }
    let backends = context.view.backends().map(|service| service.id()).collect();
    let mut ranked: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &id in &down {
        ranked
            .entry(dependants(&context.view, &backends, id).unwrap_or(Dependants::Unknown))
            .or_default()
            .push(id);
    }
    let named = ranked.iter().flat_map(|(dependants, ids)| {
        let role = match dependants {
            Dependants::Dns => " (DNS)",
            Dependants::ApiServer => " (called by the API server)",
            Dependants::Outside => " (reached from outside)",
            Dependants::Unknown => "",
        };
        ids.iter().map(move |id| format!("{id}{role}"))
    });
    let message = format!(
        "The roll leaves {} without a ready pod for a while: {}.",
        counted(down.len(), "workload"),
        list(named, 10)
    );
    let fix = Fix::new(
        "Give each that must stay up a second replica, and a budget with maxUnavailable: 1.",
    );
    let roll = ObjectRef::global(Kind::CLUSTER, "rollout");
    let harms = [Harm::state(&roll, "takes workloads down")].into_iter();
    let harms = harms.chain(down.iter().map(|id| Harm::state(id, "goes down")));
    vec![Fault::doing(&roll, harms.collect(), message, fix).hurting(down.into_iter().cloned())]
}
