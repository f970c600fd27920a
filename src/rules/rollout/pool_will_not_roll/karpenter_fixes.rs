//! The fix for each of Karpenter's holds. Each lets Karpenter replace nodes that someone may have
//! held on purpose, so none is applied without a decision.

use serde_json::json;

use super::condition_fix::mending;
use crate::{
    analysis::{
        context::Context,
        rollout::karpenter::{
            hold::{HoldCause, NodeHold},
            launch::{LaunchObstacle, share_of},
        },
    },
    finding::fix::{Command, Effect, FieldEdit, Fix, Patch},
    k8s::{
        identity::{Kind, ObjectRef},
        karpenter::{DRIFTED, KarpenterPool, POOL_LABEL},
        quantity::Quantity,
    },
    knowledge::last_images::LastImage,
};

const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

pub fn fix(context: &Context<'_>, hold: &NodeHold<'_>) -> Fix {
    let pool = hold.pool;
    match &hold.cause {
        HoldCause::ZeroBudgets(positions) => {
            patching("Let drifted nodes go: ", &pool.id, letting_drift_pass(pool, positions))
        }
        HoldCause::BudgetUsedUp(_) => Fix::new("Repair those nodes, or finish their removal."),
        HoldCause::NoSpareNode(replicas) => raise_limit(pool, "nodes", *replicas + Quantity::ONE),
        HoldCause::NodesMarked => {
            let selector = format!("{POOL_LABEL}={}", pool.id.name);
            let removal = format!("{DO_NOT_DISRUPT}-");
            let words = ["kubectl", "annotate", "nodes", "-l", &selector, &removal];
            Fix::new("When their turn has come, run ")
                .run(Command::new(Effect::NeedsDecision, words))
                .say(".")
        }
        HoldCause::PodsMarked { workload } => unmark(workload),
        HoldCause::Unclaimed => Fix::new("Drain those nodes, and remove their machines yourself."),
        HoldCause::NewNodesDoNotJoin(_) => {
            Fix::new("Mend the network, role or user data in its NodeClass.")
        }
        HoldCause::ImageEnds { class, .. } => {
            let alias = LastImage::of_class(&class.image).and_then(|last| last.alias.as_ref());
            let successor = alias.map_or("", |alias| &alias.successor);
            let terms = json!([{"alias": format!("{successor}@latest")}]);
            let spec = json!({"spec": {"amiSelectorTerms": terms, "amiFamily": null}});
            let words = "Before the upgrade, port its userData, and move to the family's \
                         successor, which replaces the nodes: ";
            patching(words, &class.id, Patch::Merge(spec))
        }
        HoldCause::ImagePinned(_) => Fix::new(
            "Once the control plane is upgraded, have spec.amiSelectorTerms pick an image that is \
             built for its release.",
        ),
        HoldCause::Stranded { obstacle, .. } => allow_launch(context, hold, obstacle),
    }
}

fn patching(words: &str, object: &ObjectRef, patch: Patch) -> Fix {
    Fix::new(words).run(Command::patch(object, patch).having(Effect::NeedsDecision)).say(".")
}

/// Keeps the budgets for every other reason.
fn letting_drift_pass(pool: &KarpenterPool, positions: &[usize]) -> Patch {
    let mut edits = Vec::new();
    let mut has_a_pace = pool.standing_budgets().any(|budget| !budget.is_zero());
    for &position in positions {
        let budget = &pool.budgets[position];
        let path = format!("/spec/disruption/budgets/{position}");
        edits.push(FieldEdit::test(format!("{path}/nodes"), &budget.nodes));
        let mut reasons =
            budget.reasons.clone().unwrap_or_else(|| vec!["Empty".into(), "Underutilized".into()]);
        reasons.retain(|reason| reason != DRIFTED);
        if reasons.is_empty() {
            edits.push(FieldEdit::replace(format!("{path}/nodes"), "10%"));
            has_a_pace |= budget.schedule.is_none();
        } else {
            edits.push(FieldEdit::add(format!("{path}/reasons"), reasons));
        }
    }
    // With no budget for drift at all, Karpenter would take every node at once.
    if !has_a_pace {
        let pace = json!({"nodes": "10%", "reasons": [DRIFTED]});
        edits.push(FieldEdit::add("/spec/disruption/budgets/-", pace));
    }
    Patch::Edits(edits)
}

fn raise_limit(pool: &KarpenterPool, resource: &str, limit: Quantity) -> Fix {
    let patch = Patch::Merge(json!({"spec": {"limits": {resource: limit}}}));
    patching("Raise the limit: ", &pool.id, patch)
}

fn unmark(workload: &ObjectRef) -> Fix {
    const TOO_LATE: &str = " A terminationGracePeriod on the NodePool reaches only its new nodes.";
    let fix = if Kind::WORKLOADS.contains(&workload.kind) {
        let template = json!({"metadata": {"annotations": {DO_NOT_DISRUPT: null}}});
        let patch = Patch::Merge(json!({"spec": {"template": template}}));
        patching("Remove the annotation, which restarts the pods: ", workload, patch)
    } else {
        Fix::new("Remove the annotation from the pods once they may be stopped.")
    };
    fix.say(TOO_LATE)
}

fn allow_launch(context: &Context<'_>, hold: &NodeHold<'_>, obstacle: &LaunchObstacle<'_>) -> Fix {
    let pool = hold.pool;
    let nodes = || hold.nodes.iter().filter_map(|id| context.view.node(&id.name));
    match obstacle {
        LaunchObstacle::NotReady { class, .. } => {
            mending(class.map_or(&pool.id, |class| &class.id))
        }
        LaunchObstacle::OverLimit { resource, used, .. } => {
            let one_more = nodes().map(|node| share_of(node, resource)).max().unwrap_or_default();
            raise_limit(pool, resource, (*used + one_more).rounded_up())
        }
        LaunchObstacle::LacksLabel(key) => match nodes().find_map(|node| node.labels.get(key)) {
            Some(value) => {
                let template = json!({"metadata": {"labels": {key.as_str(): value}}});
                let words = "Stop selecting that label, or give it to all of the pool's nodes, \
                             which replaces them: ";
                patching(words, &pool.id, Patch::Merge(json!({"spec": {"template": template}})))
            }
            None => Fix::new("Stop selecting that label, or add it to the NodePool's template."),
        },
        LaunchObstacle::Taint(_) => Fix::new(
            "Have the pods tolerate that taint, or take it out of the NodePool's template.",
        ),
        LaunchObstacle::Excludes(_)
        | LaunchObstacle::AllowsOtherNodes(_)
        | LaunchObstacle::NearLimit => Fix::new(
            "Widen the NodePool's requirements, or change what the pods ask for, until it allows a \
             node that they fit.",
        ),
    }
}
