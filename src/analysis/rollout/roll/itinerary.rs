//! Which pods each drain of a roll has to move, for working out how long it takes.

use std::collections::{BTreeMap, HashMap};

use super::{
    model::RollModel,
    play::{self, PlayedBatch},
    plays::usual_count,
    reading,
    scenario::GroupId,
    steps_for_rules,
};
use crate::analysis::{
    context::Context,
    rollout::{
        budget_state::BudgetStates,
        node_pools::{NodePools, PoolId},
        pod_summary::PodSummary,
        pools::PodTreatment,
        scheduler::inputs::ShapeId,
    },
};

pub use super::reading::grouped_sets;

/// One pool's batches in one play, in their order.
pub type Itinerary = Vec<Batch>;

#[derive(Clone, Default)]
pub struct Batch {
    /// Only batches of one stage, such as one zone, could be drained together.
    pub stage: usize,
    /// Its nodes were added only for the roll, and nothing takes their place.
    pub is_of_extras: bool,
    pub pods: Vec<DrainedPod>,
}

#[derive(Clone, Copy)]
pub struct DrainedPod {
    /// The position of its set among [`grouped_sets`].
    pub group: GroupId,
    pub is_ready: bool,
    /// False if it is deleted, or ends with its machine.
    pub is_evicted: bool,
    /// Its replacement fits nowhere until the batch's nodes are back.
    pub waits_for_node: bool,
}

/// By pool, one itinerary for each play. The whole cluster is played as one, since a batch
/// takes as long as the slowest of its nodes in any region.
pub fn play_all(
    context: &Context<'_>,
    pools: &NodePools<'_>,
    summary: &PodSummary,
    budgets: &BudgetStates,
) -> BTreeMap<PoolId, Vec<Itinerary>> {
    let cluster = reading::scenario(context, pools, summary, budgets);
    let model = RollModel::within(&cluster, &steps_for_rules(&cluster));
    // A cluster that gets the fewest plays has so many drains that one play is a fair sample.
    let count = usual_count(&cluster).div_ceil(2);

    let order = Vec::from_iter(pools.control_plane_first().iter().map(|pool| pool.id));
    let mut by_pool: BTreeMap<PoolId, Vec<Itinerary>> = BTreeMap::new();
    for number in play::numbers_with_default_scoring().take(count) {
        let mut itineraries: BTreeMap<PoolId, Itinerary> = BTreeMap::new();
        play::play_in_order(&model, number, &order, &mut |played| {
            itineraries.entry(played.pool).or_default().push(batch_of(&model, &played));
        });
        for (pool, itinerary) in itineraries {
            by_pool.entry(pool).or_default().push(itinerary);
        }
    }
    by_pool
}

fn batch_of(model: &RollModel<'_, '_>, played: &PlayedBatch<'_>) -> Batch {
    let mut homeless: HashMap<GroupId, usize> = HashMap::new();
    for pod in played.waiting.iter().filter(|pod| played.nodes.contains(&pod.from)) {
        *homeless.entry(model.roles[pod.shape].group).or_default() += 1;
    }
    let mut drained = |shape: ShapeId, is_evicted: bool| {
        let role = model.roles[shape];
        let waiting = homeless.get_mut(&role.group).filter(|count| **count > 0);
        let waits_for_node = waiting.map(|count| *count -= 1).is_some();
        DrainedPod { group: role.group, is_ready: role.is_ready, is_evicted, waits_for_node }
    };

    let mut pods = Vec::with_capacity(played.leaving.len());
    for pod in played.leaving {
        let is_evicted = model.treatment(pod.shape, pod.from) == PodTreatment::Evicted;
        pods.push(drained(pod.shape, is_evicted));
    }
    pods.extend(played.ended.iter().map(|&shape| drained(shape, false)));
    let is_of_extras = played.nodes.iter().all(|&node| model.scenario.nodes[node].extra.is_some());
    Batch { stage: played.stage, is_of_extras, pods }
}
