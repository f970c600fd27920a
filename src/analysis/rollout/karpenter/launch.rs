//! Whether a NodePool can launch a node for a pod.
//!
//! The instance types that a provider offers are not in the cluster. But a pod's present node
//! proves that one type suits it, so a pool that allows such a node can launch another.
//!
//! See `addToNewNodeClaim` in `scheduling/scheduler.go` of
//! <https://github.com/kubernetes-sigs/karpenter/tree/main/pkg/controllers/provisioning>,
//! and `Compatible` in
//! <https://github.com/kubernetes-sigs/karpenter/blob/main/pkg/scheduling/requirements.go>.

use smol_str::{SmolStr, ToSmolStr};

use crate::{
    k8s::{
        karpenter::{KarpenterPool, NodeClass},
        node::Node,
        placement::{NodeRequirement, Placement, Taint},
        quantity::Quantity,
        quota::Footprint,
        version::KubeVersion,
        wire::Condition,
    },
    knowledge::{
        karpenter::{INSTANCE_TYPE, describes_instance_type, is_well_known, normalized},
        last_images::LastImage,
        upgrade_path::UpgradePath,
    },
    snapshot::karpenter::KarpenterState,
};

#[derive(Clone, Debug, PartialEq)]
pub enum LaunchObstacle<'a> {
    /// The condition is the NodeClass's if one is given, and else the pool's.
    NotReady {
        class: Option<&'a NodeClass>,
        condition: &'a Condition,
    },
    OverLimit {
        resource: &'a str,
        limit: Quantity,
        used: Quantity,
    },
    /// The pod needs a label that the pool knows nothing of.
    LacksLabel(SmolStr),
    /// The pod and the pool allow no value of this label in common.
    Excludes(SmolStr),
    Taint(&'a Taint),
    /// The pool no longer allows the value that the pod's node has for this label. What it allows
    /// instead may suit the pod or not.
    AllowsOtherNodes(SmolStr),
    /// The pool's limit has room for the pod, but perhaps not for a whole node.
    NearLimit,
}

impl LaunchObstacle<'_> {
    pub fn is_certain(&self) -> bool {
        match self {
            // After each edit, it is `Unknown` for a moment.
            Self::NotReady { condition, .. } => condition.status == "False",
            Self::AllowsOtherNodes(_) | Self::NearLimit => false,
            _ => true,
        }
    }

    /// Whether it is the same for every pod.
    pub fn is_of_pool(&self) -> bool {
        !matches!(self, Self::LacksLabel(_) | Self::Excludes(_) | Self::Taint(_))
    }
}

/// What a pod asks of a new node.
pub struct Demand<'p> {
    pub placement: &'p Placement,
    pub footprint: &'p Footprint,
    /// Any one of these will do.
    terms: Vec<Vec<NodeRequirement>>,
}

impl<'p> Demand<'p> {
    /// `of_volumes` says in which zones the pod's volumes are.
    pub fn new(
        placement: &'p Placement,
        footprint: &'p Footprint,
        of_volumes: &[NodeRequirement],
    ) -> Self {
        let mut terms = placement.node_terms();
        terms.iter_mut().for_each(|term| term.extend_from_slice(of_volumes));
        Self { placement, footprint, terms }
    }

    /// Whether it takes no instance type but that of this node.
    fn needs_type_of(&self, node: &Node) -> bool {
        let Some(name) = node.labels.get(INSTANCE_TYPE) else { return false };
        let names_it = |test: &NodeRequirement| {
            normalized(&test.key) == INSTANCE_TYPE && test.operator == "In" && test.values == [name]
        };
        self.terms.iter().all(|term| term.iter().any(names_it))
    }
}

/// The release on the path from which the class's family of images is no longer built.
pub fn end_of_image(class: &NodeClass, path: UpgradePath) -> Option<KubeVersion> {
    let gone_from = LastImage::of_class(&class.image)?.gone_from;
    (path.target.max(path.running) >= Some(gone_from)).then_some(gone_from)
}

/// Whether any pool might add a node for a Pending pod.
pub fn may_launch_for(state: &KarpenterState, placement: &Placement) -> bool {
    let footprint = Footprint::default();
    let demand = Demand::new(placement, &footprint, &[]);
    let mut dynamic = state.pools.values().filter(|pool| pool.replicas.is_none());
    dynamic.any(|pool| of_any_node(state, pool, &demand).is_none() && has_room(pool, &demand))
}

/// What keeps the pool from launching a node for a pod that is now on `node`.
pub fn obstacle<'a>(
    state: &'a KarpenterState,
    pool: &'a KarpenterPool,
    demand: &Demand<'_>,
    node: &Node,
) -> Option<LaunchObstacle<'a>> {
    if let Some(obstacle) = of_any_node(state, pool, demand) {
        return Some(obstacle);
    }
    // A node that is being replaced does not count towards its own pool's limit, so a pool that is
    // exactly at its limit still rolls.
    let is_own_pool = state.pool_of(node).is_some_and(|of_node| of_node.id == pool.id);
    if !is_own_pool && let Some(obstacle) = lack_of_room(pool, demand, node) {
        return Some(obstacle);
    }
    let unmet = pool.requirements.iter().filter(|test| {
        let key = normalized(&test.key);
        is_well_known(key, pool) && !test.holds_for(node.labels.get(key))
    });
    let unmet = Vec::from_iter(unmet.map(|test| &test.key));
    match unmet.iter().find(|key| describes_instance_type(key)) {
        Some(&key) if demand.needs_type_of(node) => Some(LaunchObstacle::Excludes(key.clone())),
        _ => unmet.first().map(|&key| LaunchObstacle::AllowsOtherNodes(key.clone())),
    }
}

/// The obstacles that hold whatever the instance type.
fn of_any_node<'a>(
    state: &'a KarpenterState,
    pool: &'a KarpenterPool,
    demand: &Demand<'_>,
) -> Option<LaunchObstacle<'a>> {
    let class = state.class_of(pool);
    if let Some(condition) = class.and_then(|class| class.unready.as_ref()) {
        return Some(LaunchObstacle::NotReady { class, condition });
    }
    if let Some(condition) = &pool.unready {
        return Some(LaunchObstacle::NotReady { class: None, condition });
    }
    let is_barred =
        |taint: &&Taint| taint.effect != "PreferNoSchedule" && !demand.placement.tolerates(taint);
    if let Some(taint) = pool.taints.iter().find(is_barred) {
        return Some(LaunchObstacle::Taint(taint));
    }
    let mut conflicts = demand.terms.iter().map(|term| conflict(pool, term));
    let first = conflicts.next().flatten();
    if first.is_some() && conflicts.all(|other| other.is_some()) {
        return first;
    }
    limits(pool).find(|limit| limit.used > limit.limit).map(Limit::into_obstacle)
}

/// The first label on which the pool and one of a pod's terms cannot agree.
fn conflict<'a>(pool: &KarpenterPool, term: &[NodeRequirement]) -> Option<LaunchObstacle<'a>> {
    term.iter().find_map(|of_pod| {
        let key = normalized(&of_pod.key);
        let on_key = |test: &&NodeRequirement| normalized(&test.key) == key;
        let of_pool = Vec::from_iter(pool.requirements.iter().filter(on_key));
        let tests = Vec::from_iter(term.iter().filter(on_key).chain(of_pool.iter().copied()));
        let all_hold = |value: Option<&str>| tests.iter().all(|test| test.holds_for(value));

        let can_agree = match pool.labels.get(key) {
            Some(value) => all_hold(Some(value)),
            None if of_pool.is_empty() && !is_well_known(key, pool) => {
                return (!all_hold(None)).then(|| LaunchObstacle::LacksLabel(of_pod.key.clone()));
            }
            None => all_hold(None) || values_to_try(&tests).any(|value| all_hold(Some(&value))),
        };
        (!can_agree).then(|| LaunchObstacle::Excludes(of_pod.key.clone()))
    })
}

/// If any value meets all the tests, one of these does: a value that a test names, a number beside
/// one, or a value that no test names.
fn values_to_try(tests: &[&NodeRequirement]) -> impl Iterator<Item = SmolStr> {
    let named = || tests.iter().flat_map(|test| &test.values);
    let numbers = named().filter_map(|value| value.parse::<i64>().ok());
    let beside = numbers.flat_map(|number| [number.saturating_sub(1), number.saturating_add(1)]);
    named().cloned().chain(beside.map(|number| number.to_smolstr())).chain(["(any other)".into()])
}

struct Limit<'a> {
    resource: &'a str,
    limit: Quantity,
    used: Quantity,
}

impl<'a> Limit<'a> {
    fn has_room_for(&self, amount: Quantity) -> bool {
        self.used + amount <= self.limit
    }

    /// Every node has some CPU and memory, and counts as a node, whatever its pod asks for.
    fn has_room_for_pod(&self, demand: &Demand<'_>) -> bool {
        let is_on_every_node = matches!(self.resource, "cpu" | "memory" | "nodes");
        let request = demand.footprint.requests().find(|(name, _)| *name == self.resource);
        self.has_room_for(request.map_or(Quantity::ZERO, |(_, amount)| amount))
            && !(is_on_every_node && self.used >= self.limit)
    }

    fn into_obstacle(self) -> LaunchObstacle<'a> {
        LaunchObstacle::OverLimit { resource: self.resource, limit: self.limit, used: self.used }
    }
}

fn limits(pool: &KarpenterPool) -> impl Iterator<Item = Limit<'_>> {
    pool.limits.iter().map(|(resource, &limit)| Limit {
        resource,
        limit,
        used: pool.usage.get(resource).copied().unwrap_or_default(),
    })
}

fn has_room(pool: &KarpenterPool, demand: &Demand<'_>) -> bool {
    limits(pool).all(|limit| limit.has_room_for_pod(demand))
}

/// For one more node like `node`.
fn lack_of_room<'a>(
    pool: &'a KarpenterPool,
    demand: &Demand<'_>,
    node: &Node,
) -> Option<LaunchObstacle<'a>> {
    if let Some(limit) = limits(pool).find(|limit| !limit.has_room_for_pod(demand)) {
        return Some(limit.into_obstacle());
    }
    let fits = limits(pool).all(|limit| limit.has_room_for(share_of(node, limit.resource)));
    (!fits).then_some(LaunchObstacle::NearLimit)
}

/// The least that a node counts towards a limit. That goes by its capacity, which is a little more.
pub fn share_of(node: &Node, resource: &str) -> Quantity {
    match resource {
        "nodes" => Quantity::ONE,
        _ => node.allocatable.get(resource).copied().unwrap_or_default(),
    }
}
