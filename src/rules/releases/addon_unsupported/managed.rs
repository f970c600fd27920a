//! The add-ons that a cloud installs, against what that cloud lists.

use crate::{
    analysis::{addons::managed, context::Context, fault::Fault},
    finding::{Caveat, fix::Fix},
    knowledge::upgrade_path::UpgradePath,
    snapshot::cloud::{CloudCondition, CloudState, ManagedAddon},
};

pub fn faults(context: &Context<'_>) -> Vec<Fault> {
    let Some(cloud) = context.view.consult::<CloudState>() else { return Vec::new() };
    let path = context.path();
    let fault_of = |addon| not_listed(cloud, addon, path).or_else(|| unhealthy(cloud, addon));
    cloud.addons.iter().filter_map(fault_of).collect()
}

fn not_listed(cloud: &CloudState, addon: &ManagedAddon, path: UpgradePath) -> Option<Fault> {
    let hops = &path.hops();
    let hop = managed::first_unlisted_hop(addon, hops)?;
    let route = managed::route(addon, path)?;
    let next_version = route.upgrades.first()?.version;
    let ManagedAddon { name, version, .. } = addon;
    let provider = &cloud.provider;
    let message = format!(
        "{provider} does not list its add-on {name} {version} for {hop}, and does not upgrade it \
         with the cluster."
    );
    let fix = Fix::new(format!(
        "Update it through {provider} to a version that is listed for {hop}, such as \
         {next_version}."
    ));
    let fault = Fault::new(&addon.id(), "is not listed for the target", message, fix);
    let caveat = if hops.first() == Some(&hop) {
        Caveat::risk(
            format!("it may or may not work on a release that {provider} has not tested it on"),
            "update it first, to a version that is listed for both releases",
        )
    } else {
        Caveat::tolerable("an earlier hop can update it")
    };
    Some(fault.biting_in(hop).only_a_warning(caveat))
}

fn unhealthy(cloud: &CloudState, addon: &ManagedAddon) -> Option<Fault> {
    let trouble = addon.trouble.as_ref()?;
    if trouble.condition == CloudCondition::Busy {
        return None;
    }
    let message = format!("{} says that its add-on {} is {trouble}.", cloud.provider, addon.name);
    let fix = Fix::new("Mend that first, so that it is not taken for the upgrade's doing.");
    let fault = Fault::new(&addon.id(), "is unhealthy", message, fix);
    Some(fault.only_a_warning(Caveat::tolerable("that stops no upgrade")))
}
