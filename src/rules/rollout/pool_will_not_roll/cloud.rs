//! The pools that a cloud rolls: their health, their addresses, their size and their images.

use crate::{
    analysis::{
        context::Moment,
        fault::Fault,
        rollout::cloud_pools::{self, AddressShortage, OversizedPool, ShortageExtent, StaffedPool},
    },
    finding::{Caveat, fix::Fix},
    knowledge::last_images::LastImage,
    rules::{cloud_trouble, rule_context::RuleContext},
    snapshot::cloud::{CloudCondition, CloudState, CloudTrouble, pool_id},
    text::list,
};

pub fn faults(context: &RuleContext<'_>) -> Vec<Fault> {
    let is_under_way = matches!(context.moment, Moment::Status(_));
    let mut faults = Vec::new();
    if !is_under_way {
        faults.extend(cloud_pools::oversized(context).iter().map(too_large));
    }
    let Some(cloud) = context.view.consult::<CloudState>() else { return faults };
    for staffed in cloud_pools::all(&context.view, cloud) {
        if is_under_way {
            faults.extend(stopped(cloud, &staffed));
            continue;
        }
        faults.extend(unhealthy(cloud, &staffed));
        let shortage = staffed.address_shortage(context);
        faults.extend(shortage.map(|shortage| short_of_addresses(cloud, &staffed, &shortage)));
        faults.extend(without_an_image(context, cloud, &staffed));
    }
    faults
}

fn in_trouble(cloud: &CloudState, staffed: &StaffedPool<'_>, trouble: &CloudTrouble) -> Fault {
    cloud_trouble::fault(cloud, &staffed.pool.id(), trouble).hurting(staffed.node_ids())
}

fn unhealthy(cloud: &CloudState, staffed: &StaffedPool<'_>) -> Option<Fault> {
    let trouble = staffed.pool.trouble.as_ref()?;
    let fault = cloud_trouble::weighed(in_trouble(cloud, staffed, trouble), trouble);
    Some(fault.only_a_warning_if(staffed.nodes.is_empty(), has_no_nodes()))
}

fn has_no_nodes() -> Caveat {
    Caveat::tolerable("the pool has no nodes now")
}

/// For `status`, to which a pool that is busy is one that is being upgraded.
fn stopped(cloud: &CloudState, staffed: &StaffedPool<'_>) -> Option<Fault> {
    let is_busy = |trouble: &CloudTrouble| trouble.condition == CloudCondition::Busy;
    let trouble = staffed.pool.trouble.as_ref()?;
    if is_busy(trouble) || staffed.nodes.is_empty() {
        return None;
    }
    let fault = in_trouble(cloud, staffed, trouble);
    // While the cluster's operation runs, the pool's turn may yet come.
    if cloud.trouble.as_ref().is_some_and(is_busy) {
        return Some(cloud_trouble::weighed(fault, trouble));
    }
    Some(fault)
}

fn short_of_addresses(
    cloud: &CloudState,
    staffed: &StaffedPool<'_>,
    shortage: &AddressShortage<'_>,
) -> Fault {
    let AddressShortage { ranges, free, needed, extent } = shortage;
    let pool = staffed.pool.id();
    let names = list(ranges.iter().map(|range| &range.name), 3);
    let takers = if *extent == ShortageExtent::Pods { "nodes and their pods" } else { "nodes" };
    let message = format!(
        "To roll {pool}, {} first adds nodes. Of the addresses in {names}, the new {takers} take \
         {needed}, and {free} are free.",
        cloud.provider
    );
    let fix = Fix::new(
        "Free some addresses there, or give the pool another range. Or lower its surge, which at \
         zero drains a node before its replacement joins.",
    );
    let fault = Fault::new(&pool, "lacks addresses for its surge", message, fix);
    let fault = fault.hurting(staffed.node_ids());
    match extent {
        ShortageExtent::NoNode => fault,
        ShortageExtent::PartOfSurge => fault.only_a_warning(Caveat::risk(
            format!("{} may go on with fewer new nodes, or may refuse", cloud.provider),
            "set a surge that fits",
        )),
        ShortageExtent::Pods => fault.only_a_warning(Caveat::risk(
            "the network plugin may give pods their addresses from another range",
            "see whether the pods' addresses lie in that subnet",
        )),
    }
}

/// `node-unsupported` has the pools that have nodes and whose image ends.
fn without_an_image(
    context: &RuleContext<'_>,
    cloud: &CloudState,
    staffed: &StaffedPool<'_>,
) -> Option<Fault> {
    let pool = staffed.pool;
    let target = context.path().target?;
    if pool.has_custom_image {
        let message = format!(
            "{} has an image of your own, so {} has none of {target} to roll it to.",
            pool.id(),
            cloud.provider
        );
        let fix =
            Fix::new(format!("Build an image for {target}, and name it in the pool's update."));
        let fault = Fault::new(&pool.id(), "has a custom image", message, fix);
        return Some(fault.only_a_warning(Caveat::tolerable("you may have one ready")));
    }
    let last = LastImage::of_pool(pool.image.as_deref()?)?;
    if !staffed.nodes.is_empty() || !last.ends_between(pool.release?, target) {
        return None;
    }
    let message =
        format!("There is no {} image of {}, to roll {} to.", last.name, last.gone_from, pool.id());
    let fix = Fix::new(format!("Move that pool to {}, or delete it.", last.successor));
    let fault = Fault::new(&pool.id(), "has an image that ends", message, fix);
    Some(fault.biting_in(last.gone_from).only_a_warning(has_no_nodes()))
}

fn too_large(oversized: &OversizedPool<'_>) -> Fault {
    let OversizedPool { name, manager, size, surge, is_surge_assumed, most_nodes } = oversized;
    let pool = pool_id(name);
    let message = format!(
        "{pool} has {size} nodes and a surge of {surge}. {manager} refuses an upgrade that takes \
         a pool past {most_nodes} nodes."
    );
    let room = most_nodes.saturating_sub(*size);
    let fix = Fix::new(format!("Lower its surge to {room}, or move some nodes to another pool."));
    let assumed = Caveat::risk(
        format!("that surge is only {manager}'s default"),
        "state the pool's surge in the config's `rollout`",
    );
    Fault::new(&pool, "is too large for its surge", message, fix)
        .only_a_warning_if(*is_surge_assumed, assumed)
}
