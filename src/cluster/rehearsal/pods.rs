//! One eviction and one replacement pod for each workload, as dry runs.

use serde::Deserialize;
use serde_json::Value;

use super::{
    dry_run::{DryRunAnswer, DryRunWrite, Impersonated},
    stage::{RehearsalStep, Rehearser},
    trial,
};
use crate::{
    analysis::rollout::{
        pod_summary::PodGroup,
        replacement::{BUILT_IN_CONTROLLERS, DryRun, PodDryRuns, Replacement},
    },
    cluster::path,
    k8s::{identity::Kind, pod_spec::PodSpec},
    snapshot::inputs::GapCause,
};

const CREATION: RehearsalStep = RehearsalStep {
    subject: "the rehearsal of replacement pods",
    permission: "`create` and `get` on pods",
};
const EVICTION: RehearsalStep = RehearsalStep {
    subject: "the rehearsal of evictions",
    permission: "`create` on pods/eviction",
};

pub struct RehearsedWorkload<'a> {
    pub replacement: &'a Replacement,
    pub group: Option<&'a PodGroup>,
    /// The trial pod, as JSON.
    pub from_template: Option<&'a str>,
    pub has_quota: bool,
}

pub async fn rehearse(stage: &Rehearser<'_>, subject: &RehearsedWorkload<'_>) -> PodDryRuns {
    let RehearsedWorkload { replacement, group, .. } = subject;
    let mut trials = PodDryRuns::default();
    if replacement.is_expected {
        match trial_pod(stage, subject).await {
            Ok(pod) => trials = create(stage, subject, pod).await,
            Err(answer) => trials.creation = stage.judge(&CREATION, answer, false).await,
        }
    }
    if let Some(group) = group.filter(|_| replacement.controller.kind != Kind::DAEMON_SET) {
        let write =
            DryRunWrite::Evict { namespace: group.sample.namespace(), pod: &group.sample.name };
        let (answer, _) = stage.dry_runs.ask_as(None, write).await;
        // Whoever drains evicts, and the caller is the nearest that there is to them.
        trials.eviction = stage.judge(&EVICTION, answer, true).await;
    }
    trials
}

async fn trial_pod(
    stage: &Rehearser<'_>,
    subject: &RehearsedWorkload<'_>,
) -> Result<Value, DryRunAnswer> {
    let pod = match (subject.from_template, subject.group) {
        (Some(json), _) => serde_json::from_str(json).ok(),
        (None, Some(group)) => {
            trial::from_pod(&stage.dry_runs.read(&path::object(&group.sample)).await?)
        }
        (None, None) => None,
    };
    pod.ok_or(DryRunAnswer::Gone)
}

async fn create(
    stage: &Rehearser<'_>,
    subject: &RehearsedWorkload<'_>,
    mut pod: Value,
) -> PodDryRuns {
    let RehearsedWorkload { replacement, has_quota, .. } = *subject;
    let account =
        BUILT_IN_CONTROLLERS.into_iter().find(|(kind, _)| *kind == replacement.controller.kind);
    let writer = account.map(|(_, account)| Impersonated {
        user: format!("system:serviceaccount:kube-system:{account}"),
        groups: &[],
    });
    let collection = &path::collection("v1", "pods", replacement.workload.namespace());
    let write = DryRunWrite::Create { collection, object: &pod };
    let (mut answer, as_writer) = stage.dry_runs.ask_as(writer.as_ref(), write).await;
    // A pod whose name is taken is not sent back, and quotas need to know how it would look.
    if has_quota && answer == DryRunAnswer::Admitted(None) {
        pod["metadata"]["generateName"] = "upgate-".into();
        pod["metadata"]["name"] = Value::Null;
        let write = DryRunWrite::Create { collection, object: &pod };
        if let (admitted @ DryRunAnswer::Admitted(_), _) =
            stage.dry_runs.ask_as(writer.as_ref(), write).await
        {
            answer = admitted;
        }
    }
    let footprint = match &answer {
        DryRunAnswer::Admitted(Some(pod)) if has_quota => {
            PodSpec::deserialize(&pod["spec"]).ok().map(|spec| spec.footprint())
        }
        _ => None,
    };
    let creation = stage.judge(&CREATION, answer, as_writer).await;
    if writer.is_some() && creation == (DryRun::Admitted { as_writer: false }) {
        let reason = "the pod was tried as you, and a policy may treat its controller otherwise. \
                      It takes `impersonate` on the controllers' serviceaccounts in kube-system";
        stage
            .add_gap("the rehearsal as the controllers", GapCause::NotGranted, reason.into())
            .await;
    }
    PodDryRuns { creation, footprint, eviction: DryRun::NotMade }
}
