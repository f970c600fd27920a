//! The words and the patch for each remedy of the roll.

use serde_json::Value;

use crate::{
    analysis::rollout::{
        new_nodes::LabelLoss,
        roll::{
            remedy::{Advice, MissingResource, RollRemedy},
            unplaced::LostLabel,
        },
    },
    finding::fix::{Command, Effect, FieldEdit, Fix, Patch},
    k8s::{identity::ObjectRef, placement::Spread},
    snapshot::view::View,
    text::{counted, list},
};

pub fn of(remedy: &RollRemedy, workload: &ObjectRef, view: &View<'_>) -> Fix {
    match remedy {
        RollRemedy::HonourTaints => {
            let patch = spread_patch(workload, view, "nodeTaintsPolicy", |_| "Honor".into());
            spread_fix("nodeTaintsPolicy: Honor", patch)
        }
        RollRemedy::MaxSkew(skew) => {
            let patch =
                spread_patch(workload, view, "maxSkew", |spread| spread.max_skew.max(*skew).into());
            spread_fix(&format!("maxSkew: {skew}"), patch)
        }
        RollRemedy::KeepLabel(lost) => Fix::new(keep_label(lost)),
        RollRemedy::AddNodes { like, shortage } => {
            let nodes =
                like.iter().map(|(node, &count)| format!("{} like {node}", counted(count, "node")));
            let fix = Fix::new(format!("Before the upgrade, add {}.", list(nodes, like.len())));
            let Some(MissingResource { resource, requested, most_free }) = shortage else {
                return fix;
            };
            fix.say(format!(
                " The pod requests {resource}: {requested}, and the other nodes have at most \
                 {most_free} free."
            ))
        }
        RollRemedy::WidenBudget { advice, budget, more_pods, means_downtime } => {
            let more = counted(*more_pods, "more pod");
            let fix = Fix::new(words(*advice))
                .say(format!(" Or let {budget} allow {more} to be missing at once."));
            if *means_downtime { fix.say(" That means downtime.") } else { fix }
        }
        RollRemedy::Untried(advice) => Fix::new(words(*advice)),
    }
}

fn keep_label(LostLabel { key, pool, loss, is_for_volume }: &LostLabel) -> String {
    if *is_for_volume {
        format!(
            "Put the label {key} in the definition of pool {pool}, or move the data to a volume \
             that does not need it."
        )
    } else if *loss == LabelLoss::NamesImage {
        format!("Select its nodes by a label other than {key}.")
    } else {
        format!(
            "Put the label {key} in the definition of pool {pool}, or take it out of the \
             workload's template."
        )
    }
}

fn words(advice: Advice) -> &'static str {
    match advice {
        Advice::SelectSeveralNodes => {
            "Select nodes by a label that several have, and that their successors will have too."
        }
        Advice::MoveData => "Move its data to a volume that other nodes can reach.",
        Advice::KeepNodeOfVolume => {
            "Upgrade the node that has its volume in place, or move the data first."
        }
        Advice::LoosenSpread => {
            "Give each domain of its spread a second node that it fits, or set whenUnsatisfiable: \
             ScheduleAnyway in its topologySpreadConstraints."
        }
        Advice::AddFittingNodes => "Add nodes that it fits, or ask less of them in its template.",
        Advice::AllowSurge => {
            "Let the pool add new nodes before it cordons the old ones, or give the pod another \
             pool that it fits."
        }
        Advice::ReachVolumes => "Add a node that reaches its volumes.",
        Advice::MatchLabels => {
            "Give a node the labels that its template selects, or change the template."
        }
        Advice::TolerateTaint => "Add a toleration to its template, or a node without the taint.",
    }
}

fn spread_fix(setting: &str, patch: Option<Command>) -> Fix {
    let fix = Fix::new(format!("Set {setting} in its topologySpreadConstraints"));
    match patch {
        Some(patch) => fix.say(", which restarts its pods: ").run(patch).say("."),
        None => fix.say("."),
    }
}

/// Sets a field in each hard spread constraint. `None` if the workload was not read.
fn spread_patch(
    workload: &ObjectRef,
    view: &View<'_>,
    field: &str,
    value: impl Fn(&Spread) -> Value,
) -> Option<Command> {
    let constraints = &view.get(workload)?.workload()?.template.placement.spread;
    if constraints.is_empty() {
        return None;
    }
    let edits = constraints.iter().flat_map(|spread| {
        let path = format!("/spec/template/spec/topologySpreadConstraints/{}", spread.position);
        [
            // The patch fails, and changes nothing, if the list has been edited since.
            FieldEdit::test(format!("{path}/topologyKey"), &spread.topology_key),
            FieldEdit::add(format!("{path}/{field}"), value(spread)),
        ]
    });
    Some(Command::patch(workload, Patch::Edits(edits.collect())).having(Effect::NeedsDecision))
}
