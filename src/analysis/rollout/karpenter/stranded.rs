//! The pods for which Karpenter can launch no node, so that it skips the nodes that they are on.
//!
//! Karpenter can still move such a pod to a node that exists. If that one is old too, it only
//! passes the problem on, and the last of those nodes stays. A pool that is over its limit is the
//! exception: each node that goes brings it closer to launching again.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use super::{
    hold::{Ending, HoldCause, NodeHold},
    launch::{Demand, LaunchObstacle, end_of_image, obstacle, share_of},
    neighbours::{Neighbours, Places, Refuge},
    nodes::{OldNode, OldNodes, run_for_ever},
};
use crate::{
    analysis::{context::Context, workloads},
    k8s::{
        identity::{Kind, ObjectRef},
        karpenter::KarpenterPool,
        placement::NodeRequirement,
        pod::PodSet,
        quantity::Quantity,
        volume::Volume,
    },
    knowledge::karpenter::{ZONE, normalized},
    snapshot::karpenter::KarpenterState,
};

pub fn all<'a>(
    context: &Context<'a>,
    state: &'a KarpenterState,
    old: &OldNodes<'a>,
) -> Vec<NodeHold<'a>> {
    // A pool whose image ends is reported for that, and takes no other pool's pods.
    let has_image = |pool: &&KarpenterPool| {
        state.class_of(pool).is_none_or(|class| end_of_image(class, context.path()).is_none())
    };
    let finder = Finder {
        context,
        state,
        old,
        pools: state.pools.values().filter(has_image).map(|pool| (&*pool.id.name, pool)).collect(),
        neighbours: OnceCell::new(),
        volumes: OnceCell::new(),
    };
    let mut groups = Groups::new();
    for set in context.view.pod_sets() {
        // The simulated roll reports a pod that names its node.
        if !set.stays_on_node() && set.template.placement.only_node().is_none() {
            finder.add_pods_of(set, &mut groups);
        }
    }
    groups.into_values().map(|group| group.into_hold(context, old)).collect()
}

/// By pool, and by workload unless the obstacle is the same for all of the pool's pods.
type Groups<'a> = BTreeMap<(&'a str, Option<ObjectRef>), Group<'a>>;

struct Group<'a> {
    hold: NodeHold<'a>,
    /// The nodes with a pod that fits on no other node at all.
    locked: BTreeSet<&'a str>,
}

struct Finder<'a, 'c> {
    context: &'c Context<'a>,
    state: &'a KarpenterState,
    old: &'c OldNodes<'a>,
    pools: BTreeMap<&'a str, &'a KarpenterPool>,
    // Few clusters have such pods, so these are made on first use.
    neighbours: OnceCell<Neighbours<'a>>,
    volumes: OnceCell<HashMap<&'a ObjectRef, &'a Volume>>,
}

impl<'a> Finder<'a, '_> {
    fn add_pods_of(&self, set: &'a PodSet, groups: &mut Groups<'a>) {
        let view = &self.context.view;
        let demand = OnceCell::new();
        let places: OnceCell<Places<'a>> = OnceCell::new();
        for pod in set.active() {
            let Some(node) = self.old.under(pod).filter(|node| !node.is_leaving()) else {
                continue;
            };
            let Some(pool) = self.pools.get(&*node.pool.id.name) else { continue };
            let demand = demand.get_or_init(|| self.demand_of(set));
            let Some(in_own_pool) = obstacle(self.state, pool, demand, node.node) else { continue };
            let Some(is_certain_elsewhere) = self.fails_in_other_pools(demand, node) else {
                continue;
            };

            let neighbours = self.neighbours.get_or_init(|| Neighbours::of(view, self.old));
            let places = places.get_or_init(|| neighbours.with_room_for(demand));
            let refuge = places.apart_from(&node.id.name);
            let is_certain =
                in_own_pool.is_certain() && is_certain_elsewhere && refuge != Refuge::Lasting;
            let ending = match (is_certain, run_for_ever(set)) {
                (true, true) => Ending::Never,
                (true, false) => Ending::WithItsPods,
                (false, _) => Ending::Perhaps,
            };

            let workload = workloads::of_pod(view, set, pod);
            let key = (&*pool.id.name, (!in_own_pool.is_of_pool()).then(|| workload.clone()));
            let cause = HoldCause::Stranded { workload, obstacle: in_own_pool };
            let hold = NodeHold { pool, cause, nodes: Vec::new(), ending };
            let group = groups.entry(key).or_insert(Group { hold, locked: BTreeSet::new() });
            group.hold.add(node, ending);
            if ending == Ending::Never && refuge == Refuge::Nowhere {
                group.locked.insert(&node.id.name);
            }
        }
    }

    /// `None` if another pool can launch a node. Otherwise, whether it is certain that none can.
    fn fails_in_other_pools(&self, demand: &Demand<'_>, node: &OldNode<'_>) -> Option<bool> {
        let mut is_certain = true;
        for pool in self.pools.values() {
            if pool.id != node.pool.id && pool.replicas.is_none() {
                is_certain &= obstacle(self.state, pool, demand, node.node)?.is_certain();
            }
        }
        Some(is_certain)
    }

    fn demand_of(&self, set: &'a PodSet) -> Demand<'a> {
        let zones = set.claim_ids().filter_map(|claim| zones_of(self.volume_of(&claim)?));
        Demand::new(&set.template.placement, &set.template.footprint, &Vec::from_iter(zones))
    }

    fn volume_of(&self, claim: &ObjectRef) -> Option<&'a Volume> {
        let by_claim = self.volumes.get_or_init(|| {
            let volumes = self.context.view.bodies::<Volume>(&Kind::VOLUME);
            volumes.filter_map(|(_, volume)| Some((volume.claim.as_ref()?, volume))).collect()
        });
        by_claim.get(claim).copied()
    }
}

/// `None` for a volume that can be reached from every zone.
fn zones_of(volume: &Volume) -> Option<NodeRequirement> {
    let tests = volume.node_affinity.as_ref()?.label_tests();
    let on_zone = tests.filter(|test| normalized(&test.key) == ZONE && test.operator == "In");
    let values = Vec::from_iter(on_zone.flat_map(|test| test.values.iter().cloned()));
    (!values.is_empty()).then(|| NodeRequirement {
        key: ZONE.into(),
        operator: "In".into(),
        values,
    })
}

impl<'a> Group<'a> {
    fn into_hold(self, context: &Context<'a>, old: &OldNodes<'a>) -> NodeHold<'a> {
        let mut hold = self.hold.sorted();
        if let HoldCause::Stranded {
            obstacle: LaunchObstacle::OverLimit { resource, limit, .. },
            ..
        } = hold.cause
        {
            let share = |name: &str| old.named(name).map(|old| share_of(old.node, resource));
            let locked = self.locked.iter().filter_map(|name| share(name));
            let locked = locked.fold(Quantity::ZERO, |sum, share| sum + share);
            let smallest = hold.nodes.iter().filter_map(|id| share(&id.name)).min();
            // Those that stay when all the others have been emptied may be within the limit.
            if locked.max(smallest.unwrap_or_default()) <= limit {
                hold.ending = hold.ending.min(Ending::Perhaps);
            }
        }
        // Karpenter knows the instance types, so once it has tried, that is settled.
        if let HoldCause::Stranded { obstacle: LaunchObstacle::AllowsOtherNodes(_), .. } =
            hold.cause
            && hold.reported_reason(context).is_some()
        {
            hold.ending = Ending::Never;
        }
        hold
    }
}
