//! The add-ons that a cloud installs, against what that cloud lists.

use crate::{
    analysis::{context::Context, fault::Fault},
    finding::{Caveat, fix::Fix},
    k8s::{
        identity::{Kind, ObjectRef},
        version::KubeVersion,
    },
    snapshot::cloud::{CloudCondition, CloudState, ManagedAddon},
};

pub fn faults(context: &Context<'_>) -> Vec<Fault> {
    let Some(cloud) = context.view.consult::<CloudState>() else { return Vec::new() };
    let hops = context.path().hops();
    let fault_of = |addon| not_listed(cloud, addon, &hops).or_else(|| unhealthy(cloud, addon));
    cloud.addons.iter().filter_map(fault_of).collect()
}

fn id_of(addon: &ManagedAddon) -> ObjectRef {
    ObjectRef::global(Kind::new("", "AddOn"), &addon.name)
}

fn not_listed(cloud: &CloudState, addon: &ManagedAddon, hops: &[KubeVersion]) -> Option<Fault> {
    // A release for which the cloud lists no version at all says nothing of this one.
    let (hop, default_version) = hops.iter().find_map(|hop| {
        let default_version = addon.default_versions.get(hop)?;
        (!addon.listed_for.contains(hop)).then_some((*hop, default_version))
    })?;
    let ManagedAddon { name, version, .. } = addon;
    let provider = &cloud.provider;
    let message = format!(
        "{provider} does not list its add-on {name} {version} for {hop}, and does not upgrade it \
         with the cluster."
    );
    let fix = Fix::new(format!(
        "Update it through {provider} to a version that is listed for {hop}, such as \
         {default_version}."
    ));
    let fault = Fault::new(&id_of(addon), "is not listed for the target", message, fix);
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
    let fault = Fault::new(&id_of(addon), "is unhealthy", message, fix);
    Some(fault.only_a_warning(Caveat::tolerable("that stops no upgrade")))
}
