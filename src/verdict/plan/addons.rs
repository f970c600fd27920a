//! The add-ons' upgrades. Each add-on that the audit reports gets the route that its advice begins.

use super::{
    installer::Holes,
    planner::{Planner, ScheduledStep, Slot, Stage},
};
use crate::{
    analysis::addons::{InstalledAddon, managed},
    finding::{
        fix::Fix,
        plan::{AddonChange, Directions, Step, StepKind, Undo},
    },
    k8s::{component::KUBE_PROXY, identity::ObjectRef, version::KubeVersion},
    knowledge::{
        addons::route::{Route, Timing},
        procedures::Reversibility,
    },
    rules::releases::addon_unsupported,
    snapshot::cloud::ManagedAddon,
    text::printable,
};

pub fn steps(planner: &Planner<'_, '_>) -> Vec<ScheduledStep> {
    let mut steps = Vec::new();
    for addon in planner.context.installed_addons() {
        steps.extend(of_installed(planner, addon).unwrap_or_default());
    }
    // kube-proxy has a skew of its own to keep.
    let managed = planner.installer.cloud.into_iter().flat_map(|cloud| &cloud.addons);
    for addon in managed.filter(|addon| addon.name != KUBE_PROXY) {
        steps.extend(of_managed(planner, addon).unwrap_or_default());
    }
    steps
}

/// Empty if the user has exempted the add-on.
pub fn findings_about(planner: &Planner<'_, '_>, object: &ObjectRef) -> Vec<String> {
    planner.findings_of(addon_unsupported::RULE.name, |finding| finding.object == *object)
}

fn of_installed(planner: &Planner<'_, '_>, addon: &InstalledAddon) -> Option<Vec<ScheduledStep>> {
    let route = addon.route(planner.context)?;
    // The finding names the version that mends a break, even if no range is known for that.
    let is_left_to_its_fix = route.upgrades.is_empty() && addon.known_break.is_some();
    let settles = findings_about(planner, &addon.object);
    if settles.is_empty() || is_left_to_its_fix {
        return None;
    }
    let start = AddonChange {
        object: Some(addon.object.clone()),
        ..change_of(&addon.row.name, &addon.version.as_ref()?.to_string())
    };
    Some(along(planner, &route, start, settles, |change| of_deployed(planner, addon, change)))
}

fn of_managed(planner: &Planner<'_, '_>, addon: &ManagedAddon) -> Option<Vec<ScheduledStep>> {
    let route = managed::route(addon, planner.path)?;
    let settles = findings_about(planner, &addon.id());
    if settles.is_empty() {
        return None;
    }
    let start = change_of(&addon.name, &addon.version);
    Some(along(planner, &route, start, settles, |change| through_the_cloud(planner, change)))
}

/// One that goes nowhere yet.
pub fn change_of(addon: &str, from: &str) -> AddonChange {
    AddonChange {
        addon: printable(addon).into(),
        object: None,
        from: printable(from).into(),
        to: None,
        lasts_until: None,
        spans_hop: false,
    }
}

/// A step for each upgrade, and one more where the route ends before the target.
fn along(
    planner: &Planner<'_, '_>,
    route: &Route<impl ToString>,
    start: AddonChange,
    mut settles: Vec<String>,
    directions_for: impl Fn(&AddonChange) -> Directions,
) -> Vec<ScheduledStep> {
    let mut steps = Vec::new();
    let mut add = |slot: Slot, change: AddonChange| {
        let step = Step {
            hop: planner.hop_of(slot),
            directions: directions_for(&change),
            kind: StepKind::Addon(change),
            settles: std::mem::take(&mut settles),
        };
        steps.push(ScheduledStep { slot, step });
    };

    let mut from = start.from.clone();
    for upgrade in &route.upgrades {
        let slot = match upgrade.timing {
            Timing::Now => Slot { release: planner.running, stage: Stage::Addons },
            Timing::OnceOn(release) => Slot { release, stage: Stage::Addons },
            Timing::WithHop(release) => Slot { release, stage: Stage::AddonsWithHop },
        };
        let to: String = printable(&upgrade.version.to_string()).into();
        let change = AddonChange {
            from: std::mem::replace(&mut from, to.clone()),
            to: Some(to),
            lasts_until: Some(upgrade.lasts_until),
            spans_hop: slot.stage == Stage::Addons,
            ..start.clone()
        };
        add(slot, change);
    }
    if let Some(hop) = route.stuck_at {
        let release = planner.running.max(KubeVersion(hop.0.saturating_sub(1)));
        add(Slot { release, stage: Stage::Addons }, AddonChange { from, ..start });
    }
    steps
}

fn of_deployed(
    planner: &Planner<'_, '_>,
    addon: &InstalledAddon,
    change: &AddonChange,
) -> Directions {
    let source = addon.row.source.as_deref().unwrap_or("its makers' documentation");
    let Some(to) = &change.to else {
        return decision(match &addon.row.ended {
            Some(ended) => {
                format!("The project has ended. {}", addon_unsupported::replacement(ended))
            }
            None => format!("Try the hop on a test cluster, or look for a version in {source}"),
        });
    };
    let owner = planner.context.view.get(&addon.object).and_then(|object| object.owner.as_deref());
    let deployer = match owner {
        Some(owner) => owner.to_string(),
        None => format!("whatever deploys {}", addon.object),
    };
    let how = format!(
        "Set the newest {to} in {deployer}. Some makers let you skip no minor version, so read \
         their notes first: {source}"
    );
    let undo = format!(
        "Set {} again before the control plane goes on, unless the new version has migrated its \
         CRDs or its data.",
        change.from
    );
    Directions { how: Fix::new(how), undo: Undo::new(Reversibility::Partly, undo) }
}

pub fn through_the_cloud(planner: &Planner<'_, '_>, change: &AddonChange) -> Directions {
    let installer = &planner.installer;
    let instructions = installer.procedure.and_then(|procedure| procedure.addon.as_ref());
    let Some((instructions, version)) = instructions.zip(change.to.as_deref()) else {
        let provider = &installer.provider.name;
        return decision(format!("Ask {provider} which version it lists for that release."));
    };
    let holes = Holes {
        procedure: installer.procedure,
        name: &change.addon,
        version: Some(version),
        old_version: &change.from,
        ..Holes::default()
    };
    installer.directions(instructions, &holes)
}

fn decision(how: String) -> Directions {
    Directions { how: Fix::new(how), undo: Undo::new(Reversibility::Yes, "It changes nothing.") }
}
