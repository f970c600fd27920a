//! One team's part of a plan: the hops and rolls, with only its own add-ons and workloads in them.

use crate::{
    finding::{
        fix::Fix,
        plan::{Directions, PlannedUpgrade, PoolRoll, Step, StepKind, Undo},
        window::{SlowDrain, Window},
    },
    k8s::identity::ObjectRef,
};

pub fn part_of(plan: &PlannedUpgrade, is_own: impl Fn(&ObjectRef) -> bool) -> PlannedUpgrade {
    let steps = plan.steps.iter().filter_map(|step| step_for(step, &is_own));
    PlannedUpgrade { steps: steps.collect(), has_node_time: plan.has_node_time }
}

fn step_for(step: &Step, is_own: &impl Fn(&ObjectRef) -> bool) -> Option<Step> {
    let kind = match &step.kind {
        StepKind::Addon(change) => {
            return change.object.as_ref().is_some_and(is_own).then(|| step.clone());
        }
        StepKind::Verify(_) => return None,
        StepKind::ControlPlane { .. } => step.kind.clone(),
        StepKind::Pool(roll) => {
            let window = roll.window.as_ref().map(|window| window_for(window, is_own));
            StepKind::Pool(PoolRoll { pool: None, window, ..**roll }.into())
        }
    };
    // The commands name pools and nodes, which are often named after teams.
    let directions = Directions {
        how: Fix::new("Whoever runs the upgrade does this."),
        undo: Undo::new(step.directions.undo.possible, "The whole cluster's plan says more."),
    };
    Some(Step { hop: step.hop, kind, directions, settles: step.settles.clone() })
}

fn window_for(window: &Window, is_own: &impl Fn(&ObjectRef) -> bool) -> Window {
    let slowest_drain = window.slowest_drain.as_ref().map(|drain| SlowDrain {
        time: drain.time,
        cause: drain.cause.clone().filter(|cause| is_own(cause.object())),
    });
    let faster = window.faster.iter();
    let faster =
        faster.filter(|faster| faster.budget.as_ref().is_some_and(|wider| is_own(&wider.budget)));
    let downtime = window.downtime.iter().filter(|downtime| is_own(&downtime.workload));
    // Each field is named, so that a new one cannot reach every team unnoticed.
    Window {
        time: window.time,
        batches: window.batches,
        node_time: window.node_time,
        node_waits: window.node_waits,
        drain_time: window.drain_time,
        pause_seconds: window.pause_seconds,
        slowest_drain,
        overrun: window.overrun,
        faster: faster.cloned().collect(),
        downtime: downtime.cloned().collect(),
    }
}
