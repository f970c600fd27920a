//! One step for each hop.

use super::{
    checks,
    installer::Holes,
    kube_proxy,
    planner::{Planner, ScheduledStep, Slot, Stage},
};
use crate::{
    finding::plan::{Step, StepKind},
    k8s::version::KubeVersion,
};

pub fn steps(planner: &Planner<'_, '_>) -> Vec<ScheduledStep> {
    let releases = planner.path.releases();
    releases.array_windows().map(|&[from, release]| step(planner, from, release)).collect()
}

fn step(planner: &Planner<'_, '_>, from: KubeVersion, release: KubeVersion) -> ScheduledStep {
    let installer = &planner.installer;
    let own_number = installer.procedure.and_then(|procedure| procedure.versions.get(&release));
    let holes = Holes {
        procedure: installer.procedure,
        release: Some(release),
        previous: Some(from),
        version: own_number.map(String::as_str),
        ..Holes::default()
    };
    let mut directions = installer.directions(&installer.control_plane.upgrade, &holes);
    directions.how = checks::audit_before(planner, release).then(directions.how);

    let mut settles = Vec::new();
    if from == planner.running && !installer.control_plane.leaves_kube_proxy {
        // A kube-proxy that is too old for this very hop has to be upgraded before it.
        settles = kube_proxy::skew_findings(planner, |finding| !finding.is_error());
    }
    let step =
        Step { hop: release, kind: StepKind::ControlPlane { from, release }, directions, settles };
    ScheduledStep { slot: Slot { release, stage: Stage::ControlPlane }, step }
}
