//! The fix for each root cause.

use serde_json::json;

use crate::{
    analysis::{
        rollout::roll::remedy::RollRemedy,
        upgrade::chain::{Cause, PodProblem},
    },
    finding::fix::{Command, Effect, Fix, Patch},
    k8s::{identity::ObjectRef, object::Object},
    rules::{
        rollout::{
            budget_fix::{self, ShutBudget},
            refusal_fix, remedy_fix,
            volume_fix::retain_first,
        },
        rule_context::RuleContext,
    },
};

pub fn fix(context: &RuleContext<'_>, root: &Cause) -> Fix {
    match root {
        Cause::NodeNotReady { .. } | Cause::NodeStaysOff { .. } => Fix::new(
            "Read the kubelet's log on that node (journalctl -u kubelet), and mend what it names. \
             If the machine is gone, delete the Node.",
        ),
        Cause::PoolStandsStill { pool, .. } => {
            describing("Read Karpenter's log, and the Events of its nodes and of ", pool)
        }
        Cause::BudgetHasNoRoom { budget } => {
            open_budget(context, budget).unwrap_or_else(|| start_with(budget))
        }
        Cause::BudgetsOverlap { .. } => {
            Fix::new("Narrow a selector, or delete one of the two budgets.")
        }
        Cause::EvictionWebhookDown { configuration, backend, .. } => Fix::new(format!(
            "Restore the pods behind Service {backend}. If that add-on is gone, run "
        ))
        .run(Command::delete(configuration))
        .say("."),
        Cause::NothingEvicts { node, .. } => {
            let drain = ["kubectl", "drain", &node.name, "--ignore-daemonsets"];
            Fix::new(
                "The tool that drains has stopped or is refused. Its output says why, as does ",
            )
            .run(Command::new(Effect::NeedsDecision, drain))
            .say(".")
        }
        Cause::NoController { claims, .. } => {
            let force = Fix::new("Drain with --force, which deletes that pod for good.");
            retain_first(&context.view, claims.iter().cloned(), force)
        }
        Cause::HeldByFinalizers { pod, claims, .. } => {
            retain_first(&context.view, claims.iter().cloned(), remove_finalizers(pod))
        }
        Cause::KubeletCannotStop { pod } => {
            describing("Read the kubelet's log on its node, and ", pod)
        }
        Cause::PodNotReady { workload, problem: PodProblem::Unscheduled, message, .. } => {
            make_room(context, workload, message.as_deref().unwrap_or_default())
        }
        Cause::PodNotReady { pod, problem, .. } => mend_pod(pod, *problem),
        Cause::CreationRefused { workload, refuser, refusal } => {
            refusal_fix::of_workload(context, workload, refuser, refusal)
        }
        Cause::ApiUnavailable { backend, .. } | Cause::WebhookUnreachable { backend, .. } => {
            Fix::new(format!("Restore the pods behind Service {backend}."))
        }
        Cause::FewerReadyPods { workload, .. } => {
            describing("Find out why it makes no pod; start with ", workload)
        }
        Cause::DocumentNotServed { .. } => Fix::new("To find the objects that break it, run ")
            .run(Command::new(Effect::Reads, ["upgate", "audit"]))
            .say("."),
        Cause::JobFailed { .. } => Fix::new(
            "Run the Job again. So that it survives the next drain, give it a podFailurePolicy \
             that ignores the condition DisruptionTarget.",
        ),
        // These only lead to a deeper cause.
        Cause::DrainStalled { .. }
        | Cause::NodeSkipped { .. }
        | Cause::ControlPlaneBroken { .. }
        | Cause::NodeServiceDown { .. }
        | Cause::BudgetHoldsPod { .. }
        | Cause::BudgetCannotSync { .. }
        | Cause::EvictionFails { .. }
        | Cause::StillTerminating { .. }
        | Cause::PodWaits { .. }
        | Cause::NoReadyBackend { .. } => start_with(root.object()),
    }
}

fn describing(words: &str, object: &ObjectRef) -> Fix {
    Fix::new(words).run(Command::describe(object)).say(".")
}

fn start_with(object: &ObjectRef) -> Fix {
    describing("Start with ", object)
}

fn open_budget(context: &RuleContext<'_>, id: &ObjectRef) -> Option<Fix> {
    let states = context.budget_states()?;
    let state = states.get(id)?;
    if let Some(hold) = &state.operator {
        return Some(budget_fix::of_operator(hold));
    }
    let budget = context.view.get(id)?.pdb()?;
    let shut =
        ShutBudget { id, budget, pods: &state.pods, problem: state.problem?, unready_pod: None };
    Some(shut.fix(context))
}

fn remove_finalizers(pod: &ObjectRef) -> Fix {
    let removal = Patch::Merge(json!({"metadata": {"finalizers": null}}));
    Fix::new("Repair the controller of that finalizer. If it is gone for good, skip its clean-up: ")
        .run(Command::patch(pod, removal).having(Effect::Destroys))
        .say(".")
}

fn mend_pod(pod: &ObjectRef, problem: PodProblem) -> Fix {
    match problem {
        PodProblem::MissingData => {
            Fix::new("Restore what is missing, or take it out of the pod template.")
        }
        PodProblem::Image => {
            Fix::new("Make that image available to the node, or name one that is.")
        }
        PodProblem::CrashLoop => {
            let logs = ["kubectl", "logs", "--previous", &pod.name, "-n", pod.namespace()];
            Fix::new("Mend what its log names: ").run(Command::new(Effect::Reads, logs)).say(".")
        }
        PodProblem::VolumeAttachedElsewhere => describing(
            "Stop what still uses the volume on its old node, so that it detaches; see ",
            pod,
        ),
        PodProblem::SetUpFails => {
            describing("Mend what that message names; there is more in ", pod)
        }
        PodProblem::Unscheduled | PodProblem::Other => describing(
            "If the pod is only slow, raise --stall-after. Otherwise find the cause with ",
            pod,
        ),
    }
}

/// The smallest change under which the simulated roll finishes, if it finds one.
fn make_room(context: &RuleContext<'_>, workload: &ObjectRef, scheduler_says: &str) -> Fix {
    if let Some(roll) = context.roll()
        && let Some(unplaced) = roll.unplaced.iter().find(|unplaced| unplaced.workload == *workload)
    {
        return remedy_fix::of(&unplaced.remedy, workload, &context.view);
    }
    let object = context.view.get(workload);
    let counts_cordoned_nodes = object.and_then(Object::workload).is_some_and(|workload| {
        workload.template.placement.spread.iter().any(|spread| !spread.honours_taints())
    });
    if counts_cordoned_nodes && scheduler_says.contains("topology spread") {
        return remedy_fix::of(&RollRemedy::HonourTaints, workload, &context.view);
    }
    Fix::new("Add a node that it fits on, or loosen what the scheduler names.")
}
