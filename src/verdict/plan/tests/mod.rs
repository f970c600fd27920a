//! Plans for small clusters that are written out here.

mod generated;
mod order;
mod platforms;
mod windows;

use super::PlanQuestion;
use crate::{
    analysis::rollout::roll::testing::Cluster,
    finding::{
        plan::{Step, StepKind},
        report::Report,
        time_range::TimeRange,
    },
    k8s::version::KubeVersion,
    snapshot::Snapshot,
    testing::{saved, settings},
    verdict::Judge,
};

const NODE_SECONDS: u64 = 100;

/// The fields of a node with this kubelet and these labels.
fn node_on(minor: u32, labels: &str) -> String {
    format!(
        "metadata: {{labels: {{{labels}}}}}, status: {{nodeInfo: {{kubeletVersion: v1.{minor}.0}}}}"
    )
}

fn with_image(image: &str) -> String {
    format!("containers: [{{name: main, image: '{image}'}}]")
}

fn on_release(minor: u32, cluster: &Cluster) -> Snapshot {
    let mut snapshot = cluster.snapshot();
    snapshot.release = Some(KubeVersion(minor));
    snapshot
}

fn plan_to(target: u32, snapshot: &Snapshot, config: &str) -> Report {
    let config = settings(config);
    let judge = Judge { target: Some(KubeVersion(target)), ..Judge::new(&config) };
    let node_time = Some(TimeRange::exactly(NODE_SECONDS));
    judge.plan(&saved(snapshot), PlanQuestion { node_time, rollout: None })
}

fn steps(report: &Report) -> &[Step] {
    &report.plan.as_ref().unwrap().steps
}

/// Each step but the checks, as what it upgrades and to which version.
fn upgrades(report: &Report) -> Vec<String> {
    let in_short = |step: &Step| match &step.kind {
        StepKind::Addon(change) => {
            Some(format!("{} {}", change.addon, change.to.as_deref().unwrap_or("?")))
        }
        StepKind::ControlPlane { release, .. } => Some(release.to_string()),
        StepKind::Pool(roll) => Some(format!("{} {}", roll.pool.as_ref()?, roll.release)),
        StepKind::Verify(_) => None,
    };
    steps(report).iter().filter_map(in_short).collect()
}

fn commands(report: &Report) -> Vec<String> {
    let commands = steps(report).iter().flat_map(|step| step.directions.how.commands());
    commands.map(ToString::to_string).collect()
}
