//! Puts an upgrade into steps. It adds order and time to what the audit has found, and no opinion.
//!
//! The control plane goes one release at a time. Everything else waits for as long as its range or
//! the skew allows, since that takes the fewest upgrades. So each add-on and each pool is scheduled
//! by itself, as steps with a *slot*, and the plan is all of those in the order of their slots.

mod addons;
mod checks;
mod control_plane;
mod installer;
mod kube_proxy;
mod planner;
mod pools;
#[cfg(test)]
mod tests;

pub use self::planner::PlanQuestion;
use self::{installer::Installer, planner::Planner};
use crate::{
    analysis::rollout::node_pools::NodePools,
    finding::{Finding, plan::PlannedUpgrade},
    rules::rule_context::RuleContext,
};

/// It has no steps if the running release is not known, or is past the target.
pub fn of<'a>(
    context: &RuleContext<'a>,
    pools: &NodePools<'a>,
    findings: &[Finding],
    question: PlanQuestion,
) -> PlannedUpgrade {
    let mut plan =
        PlannedUpgrade { steps: Vec::new(), has_node_time: question.node_time.is_some() };
    let path = context.path();
    let Some(running) = path.running.filter(|_| path.running <= path.target) else { return plan };
    let planner = Planner {
        context,
        question,
        findings,
        installer: Installer::of(context, pools),
        path,
        running,
        target: path.hops().last().copied().unwrap_or(running),
    };

    let mut scheduled = control_plane::steps(&planner);
    scheduled.extend(addons::steps(&planner));
    scheduled.extend(pools::steps(&planner, pools));
    scheduled.extend(kube_proxy::steps(&planner));
    scheduled.sort_by_key(|scheduled| scheduled.slot);
    plan.steps = checks::between(&planner, scheduled);
    plan
}
