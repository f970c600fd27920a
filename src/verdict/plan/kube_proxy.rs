//! kube-proxy, where no other step upgrades it. It may lag as far as a kubelet.

use super::{
    addons,
    planner::{Planner, ScheduledStep, Slot, Stage},
};
use crate::{
    analysis::{
        addons::managed,
        releases::components::{Component, components},
    },
    finding::{
        Finding,
        fix::Fix,
        plan::{AddonChange, Directions, Step, StepKind, Undo},
    },
    k8s::{component::KUBE_PROXY, version::KubeVersion},
    knowledge::{procedures::Reversibility, releases::skew, upgrade_path::UpgradePath},
    rules::releases::version_skew,
    snapshot::cloud::ManagedAddon,
};

pub fn steps(planner: &Planner<'_, '_>) -> Vec<ScheduledStep> {
    if !planner.installer.control_plane.leaves_kube_proxy {
        return Vec::new();
    }
    let Some(oldest) = instances(planner).filter_map(|instance| instance.release).min() else {
        return Vec::new();
    };
    let mut of_cloud = planner.installer.cloud.into_iter().flat_map(|cloud| &cloud.addons);
    let managed = of_cloud.find(|addon| addon.name == KUBE_PROXY);

    let mut settles = skew_findings(planner, |_| true);
    if let Some(addon) = managed {
        settles.extend(addons::findings_about(planner, &addon.id()));
    }
    let mut from = managed.map_or_else(|| oldest.to_string(), |addon| addon.version.clone());
    let mut steps = Vec::new();
    for release in upgrades(planner, oldest, managed) {
        let of_cloud = managed.and_then(|addon| addon.default_versions.get(&release));
        let to = of_cloud.cloned().unwrap_or_else(|| release.to_string());
        let change = AddonChange {
            to: Some(to.clone()),
            spans_hop: true,
            ..addons::change_of(KUBE_PROXY, &from)
        };
        from = to;
        let directions = match of_cloud {
            Some(_) => addons::through_the_cloud(planner, &change),
            None => by_hand(&change, release),
        };
        let slot = Slot { release, stage: Stage::KubeProxy };
        let step = Step {
            hop: planner.hop_of(slot),
            kind: StepKind::Addon(change),
            directions,
            settles: std::mem::take(&mut settles),
        };
        steps.push(ScheduledStep { slot, step });
    }
    steps
}

/// The identities of those findings that kube-proxy lags for which `is_settled` holds.
pub fn skew_findings(
    planner: &Planner<'_, '_>,
    is_settled: impl Fn(&Finding) -> bool,
) -> Vec<String> {
    let lagging = instances(planner).filter(|instance| instance.release <= Some(planner.running));
    let pods = Vec::from_iter(lagging.map(|instance| instance.pod));
    planner.findings_of(version_skew::RULE.name, |finding| {
        pods.contains(&finding.object) && is_settled(finding)
    })
}

fn instances<'a>(planner: &Planner<'_, 'a>) -> impl Iterator<Item = Component<'a>> + use<'a> {
    components(&planner.context.view).filter(|component| component.name == KUBE_PROXY)
}

/// A cloud may list the installed version for fewer releases than the skew allows.
fn upgrades(
    planner: &Planner<'_, '_>,
    oldest: KubeVersion,
    managed: Option<&ManagedAddon>,
) -> Vec<KubeVersion> {
    let provider = planner.installer.provider;
    let by_skew = skew::upgrades_on_the_way(oldest, planner.path, provider);
    let hops = planner.path.hops();
    let unlisted = managed.and_then(|addon| managed::first_unlisted_hop(addon, &hops));
    let Some(unlisted) = unlisted else { return by_skew };

    // If it has the release before that hop already, only the hop's own version is of any help.
    let last_listed = KubeVersion(unlisted.0 - 1);
    let due = if oldest < last_listed { last_listed } else { unlisted };
    if by_skew.first().is_none_or(|&first| first <= due) {
        return by_skew;
    }
    let rest = UpgradePath { running: Some(due), ..planner.path };
    [vec![due], skew::upgrades_on_the_way(due, rest, provider)].concat()
}

fn by_hand(change: &AddonChange, release: KubeVersion) -> Directions {
    let how = format!("Set an image of {release} in whatever deploys kube-proxy.");
    let undo = format!("Set {} again, for as long as the API server supports that.", change.from);
    Directions { how: Fix::new(how), undo: Undo::new(Reversibility::Partly, undo) }
}
