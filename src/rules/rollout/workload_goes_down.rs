use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use crate::{
    analysis::{
        addons::membership::Membership,
        fault::Fault,
        harm::Harm,
        rollout::{
            downtime::{self, Dependants, Downtime, DowntimeCause},
            roll::outage::OutageCause,
        },
    },
    finding::{
        Severity,
        fix::{Fix, VictimFix},
    },
    k8s::identity::{Kind, ObjectRef},
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    text::{counted, list},
};

pub static RULE: Rule = Rule {
    name: "workload-goes-down",
    severity: Severity::Warning,
    summary: "Workloads have no ready pod at some point of the roll",
    what: "One finding that lists the workloads which lose their last ready pod during the roll: \
           those with one replica, and those without a budget whose pods are all on one node, or \
           start so slowly that the roll can take them all before one is back. The teams' own \
           workloads come first, and then each add-on by its name. Within both, those that others \
           depend on lead: DNS, the backends of webhooks and APIServices, and whatever is behind a \
           load balancer or a node port. What the platform ships is left out, and so is a virtual \
           machine that migrates.",
    why: "Each is down until its replacement is ready. The upgrade goes on, so this is advice.",
    example: Example::Cluster {
        bad: "the ingress controller has one replica.",
        good: "it has two, and a budget.",
    },
    check: Check::Live(check),
};

const MOST_WORKLOADS_NAMED: usize = 12;
const MOST_ADDONS_NAMED: usize = 8;
const MOST_NAMESPACES_NAMED: usize = 4;
const MOST_NAMED_FOR_A_CAUSE: usize = 3;

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let (Some(roll), Some(summary)) = (context.roll(), context.pod_summary()) else {
        return Vec::new();
    };
    if roll.outages.is_empty() {
        return Vec::new();
    }
    let membership = Membership::new(context, context.installed_addons());
    let mut downtimes = downtime::all(&context.view, summary, &roll.outages, &membership);
    downtimes.retain(|downtime| !context.is_exempt(RULE.name, downtime.workload));
    if downtimes.is_empty() {
        return Vec::new();
    }
    // The teams' own first.
    downtimes.sort_by_key(|downtime| downtime.addon.is_some());

    let workloads = || downtimes.iter().map(|downtime| downtime.workload);
    let rollout = ObjectRef::global(Kind::CLUSTER, "rollout");
    let mut harms = vec![Harm::state(&rollout, "takes workloads down")];
    harms.extend(workloads().map(|workload| Harm::state(workload, "goes down")));
    let fault = Fault::doing(&rollout, harms, message(&downtimes), fix(&downtimes));
    vec![Fault { victim_fixes: victim_fixes(&downtimes), ..fault.hurting(workloads().cloned()) }]
}

fn message(downtimes: &[Downtime<'_>]) -> String {
    let (of_teams, of_addons) =
        downtimes.split_at(downtimes.partition_point(|downtime| downtime.addon.is_none()));
    let count = counted(downtimes.len(), "workload");
    let start = format!("The roll leaves {count} without a ready pod for a while");
    let addons = distinct(of_addons.iter()).into_iter().map(with_dependants);
    let addons = list(addons, MOST_ADDONS_NAMED);
    if of_addons.is_empty() {
        format!("{start}: {}.", teams_workloads(of_teams))
    } else if of_teams.is_empty() {
        format!("{start}, all in add-ons: {addons}.")
    } else {
        format!("{start}: {}. The rest are in add-ons: {addons}.", teams_workloads(of_teams))
    }
}

/// Those that are too many to name are counted by namespace, so that each team sees its share.
fn teams_workloads(downtimes: &[Downtime<'_>]) -> String {
    let named = list(downtimes.iter().map(with_dependants), MOST_WORKLOADS_NAMED);
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for downtime in downtimes.iter().skip(MOST_WORKLOADS_NAMED) {
        *counts.entry(downtime.workload.namespace()).or_default() += 1;
    }
    if counts.is_empty() {
        return named;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| Reverse(count));
    let shares = counts.iter().map(|(namespace, count)| format!("{count} in {namespace}"));
    format!("{named} ({})", list(shares, MOST_NAMESPACES_NAMED))
}

/// Each of the teams' workloads, and the first workload of each add-on.
fn distinct<'d, 'a>(downtimes: impl Iterator<Item = &'d Downtime<'a>>) -> Vec<&'d Downtime<'a>> {
    let mut addons = BTreeSet::new();
    downtimes.filter(|downtime| downtime.addon.is_none_or(|name| addons.insert(name))).collect()
}

fn name_of(downtime: &Downtime<'_>) -> String {
    downtime.addon.map_or_else(|| downtime.workload.to_string(), String::from)
}

fn with_dependants(downtime: &Downtime<'_>) -> String {
    let remark = match downtime.dependants {
        Dependants::Dns => " (DNS)",
        Dependants::ApiServer => " (called by the API server)",
        Dependants::Outside => " (reached from outside)",
        Dependants::Unknown => "",
    };
    name_of(downtime) + remark
}

fn by_cause<'d, 'a>(
    downtimes: &'d [Downtime<'a>],
) -> BTreeMap<DowntimeCause, Vec<&'d Downtime<'a>>> {
    let mut by_cause: BTreeMap<DowntimeCause, Vec<&Downtime<'_>>> = BTreeMap::new();
    for downtime in downtimes {
        by_cause.entry(downtime.cause).or_default().push(downtime);
    }
    by_cause
}

fn victim_fixes(downtimes: &[Downtime<'_>]) -> Vec<VictimFix> {
    let fixes = by_cause(downtimes).into_iter().map(|(cause, alike)| VictimFix {
        victims: alike.iter().map(|downtime| downtime.workload.clone()).collect(),
        sentence: advice(cause, VictimFix::NAMES),
    });
    fixes.collect()
}

/// One sentence for each cause.
fn fix(downtimes: &[Downtime<'_>]) -> Fix {
    let by_cause = by_cause(downtimes);
    let has_one_cause = by_cause.len() == 1;
    let sentences = by_cause.into_iter().map(|(cause, alike)| {
        let alike = distinct(alike.into_iter());
        // The message has just named them.
        if has_one_cause && alike.len() > MOST_NAMED_FOR_A_CAUSE {
            return advice(cause, "each of them");
        }
        advice(cause, &list(alike.into_iter().map(name_of), MOST_NAMED_FOR_A_CAUSE))
    });
    Fix::new(Vec::from_iter(sentences).join(" "))
}

fn advice(cause: DowntimeCause, workloads: &str) -> String {
    let budget = "a budget with maxUnavailable: 1";
    let DowntimeCause::Pods(cause) = cause else {
        return format!(
            "A drain shuts down {workloads}: set evictionStrategy: LiveMigrate where the machine \
             is LiveMigratable, or plan for the downtime."
        );
    };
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
