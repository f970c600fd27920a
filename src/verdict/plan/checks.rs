//! upgate's own commands in a plan: an audit before each hop, and `status` after each step that
//! touches the control plane or the nodes.

use super::planner::{Planner, ScheduledStep, Slot, Stage};
use crate::{
    finding::{
        fix::{Command, Effect, Fix},
        plan::{Directions, Step, StepKind, Undo, Verification},
    },
    k8s::version::KubeVersion,
    knowledge::procedures::Reversibility,
};

/// A plan is carried out days after it was made, on a cluster that has changed since.
pub fn audit_before(planner: &Planner<'_, '_>, hop: KubeVersion) -> Fix {
    let mut flags = Vec::new();
    if let Some(strategy) = planner.question.rollout {
        flags.extend(["--rollout".into(), strategy.to_string()]);
    }
    if hop.0 == planner.running.0 + 1 {
        flags.extend(["--save".into(), saved_file(planner)]);
    }
    Fix::new("Go on only if this passes: ").run(upgate(planner, &["audit"], hop, flags)).say(". ")
}

/// The steps, which are in order, with a check after each hop, after each pool and at the end.
pub fn between(planner: &Planner<'_, '_>, scheduled: Vec<ScheduledStep>) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut pools_awaited: Vec<String> = Vec::new();
    let mut scheduled = scheduled.into_iter().peekable();
    while let Some(ScheduledStep { slot, step }) = scheduled.next() {
        let pool = pool_of(&step).map(String::from);
        pools_awaited.extend(pool.clone());
        steps.push(step);

        let Some(next) = scheduled.peek() else {
            steps.push(of_everything(planner));
            break;
        };
        let end_of_hop = Slot { stage: Stage::VerifyHop, ..slot };
        // `status` cannot tell apart two pools of one name, which nodes that name none can form.
        let ends_pool = slot.stage == Stage::Pools
            && (next.slot != slot || pool_of(&next.step) != pool.as_deref());
        if slot < end_of_hop && next.slot > end_of_hop {
            let pools = std::mem::take(&mut pools_awaited);
            steps.push(of_part(planner, end_of_hop, Verification::ControlPlane, pools));
        } else if let Some(pool) = pool.filter(|_| ends_pool) {
            let pools = std::mem::take(&mut pools_awaited);
            steps.push(of_part(planner, slot, Verification::Pool { pool }, pools));
        }
    }
    steps
}

fn pool_of(step: &Step) -> Option<&str> {
    match &step.kind {
        StepKind::Pool(roll) => roll.pool.as_deref(),
        _ => None,
    }
}

fn of_part(
    planner: &Planner<'_, '_>,
    slot: Slot,
    subject: Verification,
    mut pools: Vec<String>,
) -> Step {
    pools.dedup();
    let mut scope = Vec::from_iter(pools.into_iter().flat_map(|pool| ["--pool".into(), pool]));
    if scope.is_empty() {
        scope.push("--control-plane".into());
    }
    step(planner, slot, subject, scope)
}

fn of_everything(planner: &Planner<'_, '_>) -> Step {
    let is_saved = planner.target > planner.running;
    let since = if is_saved { vec!["--since".into(), saved_file(planner)] } else { Vec::new() };
    let slot = Slot { release: planner.target, stage: Stage::VerifyEverything };
    step(planner, slot, Verification::Everything, since)
}

fn step(planner: &Planner<'_, '_>, slot: Slot, subject: Verification, flags: Vec<String>) -> Step {
    let status = upgate(planner, &["status", "--watch"], slot.release, flags);
    let directions = Directions {
        how: Fix::new("This waits, and exits with 0 once all is well: ").run(status).say("."),
        undo: Undo::new(Reversibility::Yes, "It only reads."),
    };
    Step {
        hop: planner.hop_of(slot),
        kind: StepKind::Verify(subject),
        directions,
        settles: Vec::new(),
    }
}

/// It judges by the same config as the plan did.
fn upgate(
    planner: &Planner<'_, '_>,
    subcommand: &[&str],
    target: KubeVersion,
    flags: Vec<String>,
) -> Command {
    let mut words = vec!["upgate".to_owned()];
    words.extend(subcommand.iter().map(|&word| word.into()));
    words.extend(["--target-version".into(), target.to_string()]);
    words.extend(flags);
    if let Some(file) = planner.context.config.file() {
        words.extend(["--config".into(), file.into()]);
    }
    Command::new(Effect::Reads, words)
}

/// Each cluster of a fleet gets a name of its own, so that none replaces another's file.
fn saved_file(planner: &Planner<'_, '_>) -> String {
    match planner.context.view.cluster_uid().and_then(|uid| uid.get(..8)) {
        Some(start) => format!("before-{start}.json.gz"),
        None => "before.json.gz".into(),
    }
}
