//! For `platform-not-upgradeable`: what a cloud checks before it upgrades the control plane.

use crate::{
    analysis::{
        context::Context, fault::Fault, provider, releases::clients::requested_apis,
        rollout::cloud_pools,
    },
    finding::{Caveat, fix::Fix},
    k8s::{
        identity::{Kind, ObjectRef},
        version::KubeVersion,
    },
    knowledge::releases::skew::newest_server_for,
    rules::cloud_trouble,
    snapshot::cloud::{CloudOpinion, CloudState, ControlPlaneAddresses},
    text::list,
};

pub fn faults(context: &Context<'_>) -> Vec<Fault> {
    let mut faults = Vec::from_iter(removed_apis_in_use(context));
    let Some(cloud) = context.view.consult::<CloudState>() else { return faults };
    if let Some(trouble) = &cloud.trouble {
        let fault = cloud_trouble::fault(cloud, &cloud.id(), trouble);
        faults.push(cloud_trouble::weighed(fault, trouble));
    }
    faults.extend(short_of_addresses(cloud));

    let hops = context.path().hops();
    if let Some(&next) = hops.first() {
        faults.extend(not_offered(cloud, &hops));
        faults.extend(empty_pools_left_behind(context, cloud, next));
    }
    let opinions = cloud.opinions.iter().filter(|opinion| hops.contains(&opinion.release));
    faults.extend(opinions.map(|opinion| of_opinion(cloud, opinion)));
    faults
}

fn removed_apis_in_use(context: &Context<'_>) -> Option<Fault> {
    let apis = requested_apis(context);
    let first_removal = apis.iter().map(|api| api.release).min()?;
    let provider = provider::of(&context.view);
    let hours = provider.refuses_hours_after_removed_api_write?;
    if context.view.consult::<CloudState>().is_some_and(|cloud| cloud.skips_validation) {
        return None;
    }
    let names = list(apis.iter().map(|api| format!("{} in {}", api.kind, api.api_version)), 3);
    let message = format!(
        "{} refuses an upgrade for {hours} hours after a write to an API that it removes. Some \
         client has used {names}.",
        provider.name
    );
    let fix = Fix::new(format!("Mend that client, and wait for {hours} hours."));
    let caveat = Caveat::risk(
        "the API server's metric shows neither when that was, nor whether it only read",
        "search the audit log for the annotation k8s.io/removed-release",
    );
    let id = ObjectRef::global(Kind::CLUSTER, "/metrics");
    let fault = Fault::new(&id, "may be refused for a removed API", message, fix);
    Some(fault.biting_in(first_removal).only_a_warning(caveat))
}

fn short_of_addresses(cloud: &CloudState) -> Option<Fault> {
    let ControlPlaneAddresses { free, most_needed } = cloud.control_plane_addresses?;
    if free >= most_needed {
        return None;
    }
    let message = format!(
        "To upgrade the control plane, {} takes up to {most_needed} addresses in the cluster's \
         subnets, and {free} are free.",
        cloud.provider
    );
    let fix = Fix::new("Free some addresses there, or add a subnet to the cluster.");
    let may_suffice = Caveat::risk("it may take fewer", format!("free {most_needed} addresses"));
    let fault = Fault::new(&cloud.id(), "lacks addresses for its control plane", message, fix);
    Some(fault.only_a_warning_if(free > 0, may_suffice))
}

/// A cloud may offer to skip a release, so any hop will do.
fn not_offered(cloud: &CloudState, hops: &[KubeVersion]) -> Option<Fault> {
    let offered = cloud.offered.as_ref()?;
    if hops.iter().any(|hop| offered.contains(hop)) {
        return None;
    }
    let next = *hops.first()?;
    let message = format!("{} does not offer {next} for {}.", cloud.provider, cloud.id());
    let fix = Fix::new("Wait until it does, or name a release that it offers as the target.");
    let caveat = Caveat::risk(
        "it may be offered by the time that you upgrade",
        "audit again before you start",
    );
    let fault = Fault::new(&cloud.id(), "is not offered the target", message, fix);
    Some(fault.biting_in(next).only_a_warning(caveat))
}

/// `version-skew` has the pools that have nodes.
fn empty_pools_left_behind(
    context: &Context<'_>,
    cloud: &CloudState,
    next: KubeVersion,
) -> Vec<Fault> {
    let provider = provider::of(&context.view);
    let mut faults = Vec::new();
    for staffed in cloud_pools::all(&context.view, cloud) {
        let Some(release) = staffed.pool.release else { continue };
        if !staffed.nodes.is_empty() || next <= newest_server_for("kubelet", release, provider) {
            continue;
        }
        let pool = staffed.pool.id();
        let message = format!(
            "{pool} has no nodes now, and would start them with {release}, which is too far \
             behind {next}."
        );
        let caveat = Caveat::risk(
            format!("{} may check such a pool too", cloud.provider),
            "upgrade it, which moves no pod",
        );
        let fix = Fix::new("Upgrade that pool first, or delete it.");
        let fault = Fault::new(&pool, "is too far behind", message, fix);
        faults.push(fault.biting_in(next).only_a_warning(caveat));
    }
    faults
}

fn of_opinion(cloud: &CloudState, opinion: &CloudOpinion) -> Fault {
    let CloudOpinion { check, release, status, reason } = opinion;
    let provider = &cloud.provider;
    let message = format!("{provider}'s check \"{check}\" is {status} for {release}: \"{reason}\"");
    let fix = Fix::new(format!("Read the details of that check in {provider}'s console."));
    let caveat = Caveat::tolerable(format!("that is {provider}'s opinion, and stops no upgrade"));
    let fault = Fault::new(&cloud.id(), format!("fails the check {check}"), message, fix);
    fault.biting_in(*release).only_a_warning(caveat)
}
