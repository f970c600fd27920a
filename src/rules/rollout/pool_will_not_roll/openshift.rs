//! OpenShift's stopped pools and failing operators in words.

use jiff::SignedDuration;
use serde_json::json;

use super::condition_fix::mending;
use crate::{
    analysis::{
        context::{Context, Moment},
        fault::Fault,
        rollout::openshift::{PoolStop, StoppedPool, stopped_pools},
    },
    finding::{
        Caveat,
        fix::{Command, Effect, Fix, Patch},
    },
    k8s::openshift::FailingOperator,
    rules::rule_context::RuleContext,
    snapshot::{openshift::OpenShiftState, platform::PlatformState},
    text::{counted, list},
};

/// Operators fail for a while as their nodes reboot.
const LONG_FAILING: SignedDuration = SignedDuration::from_mins(30);

pub fn faults(context: &RuleContext<'_>) -> Vec<Fault> {
    let Some(state) = context.view.observed::<OpenShiftState>() else { return Vec::new() };
    let mut stopped = stopped_pools(&context.view, state);
    let is_degraded = |stopped: &StoppedPool<'_>| matches!(stopped.stop, PoolStop::Degraded(_));

    // This operator fails along with a pool, whose own finding says more.
    let has_degraded_pool = stopped.iter().any(is_degraded);
    let operators = state.failing_operators.iter();
    let operators =
        operators.filter(|operator| !(has_degraded_pool && &*operator.id.name == "machine-config"));
    let mut faults = Vec::from_iter(operators.map(|operator| of_operator(context, operator)));

    if is_refused_for_a_degraded_pool(context) {
        stopped.retain(|stopped| !is_degraded(stopped));
    }
    faults.extend(stopped.iter().map(of_pool));
    faults
}

/// Whether `platform-not-upgradeable` reports it. That rule does not run in `status`.
fn is_refused_for_a_degraded_pool(context: &Context<'_>) -> bool {
    let state = context.view.consult::<PlatformState>();
    let mut refusals = state.into_iter().flat_map(|state| &state.refusals);
    !matches!(context.moment, Moment::Status(_))
        && refusals.any(|refusal| refusal.condition.reason == "DegradedPool")
}

/// See `dev-guide/cluster-version-operator/dev/clusteroperator.md` in
/// <https://github.com/openshift/enhancements>.
fn of_operator(
    context: &Context<'_>,
    FailingOperator { id, condition }: &FailingOperator,
) -> Fault {
    let message =
        format!("OpenShift's upgrade cannot finish while {id} has {}.", condition.quoted());
    let since = condition.last_transition_time;
    let is_recent = since.is_some() && !context.view.is_older(since, LONG_FAILING);
    let may_recover =
        Caveat::risk("it has only just begun to fail, and may recover", "look again in an hour");
    Fault::new(id, "is failing", message, mending(id)).only_a_warning_if(is_recent, may_recover)
}

fn of_pool(StoppedPool { pool, stop, nodes }: &StoppedPool<'_>) -> Fault {
    let id = &pool.id;
    let start = format!("OpenShift will not update the {} of {id}", counted(nodes.len(), "node"));
    let fault = match stop {
        PoolStop::Paused => {
            let resume = Command::patch(id, Patch::Merge(json!({"spec": {"paused": false}})));
            let fix = Fix::new("Resume it, which applies any update that has been waiting: ")
                .run(resume.having(Effect::NeedsDecision))
                .say(". If it is to sit this upgrade out, exempt it from this rule.");
            Fault::new(id, "is paused", format!("{start}, which is paused."), fix)
        }
        PoolStop::Degraded(condition) => {
            let message = format!("{start}, which has {}.", condition.quoted());
            Fault::new(id, "is degraded", message, mending(id))
        }
        PoolStop::NoneMayGo(out) => {
            let message = format!(
                "{start}: its maxUnavailable is used up by what is cordoned or not Ready: {}.",
                list(out, 3)
            );
            let fix = Fix::new("Put those nodes back into service, or remove them.");
            let may_return = Caveat::risk("those nodes may be back by then", "apply the fix");
            Fault::new(id, "has no node to spare", message, fix).only_a_warning(may_return)
        }
    };
    fault.hurting(nodes.iter().map(|&node| node.clone()))
}
