//! What a report says of how each pool is rolled, and of where upgate has that from.

use std::collections::{BTreeMap, BTreeSet};

use super::coverage::entry;
use crate::{
    analysis::rollout::{
        node_pools::{NodePool, NodePools},
        pools::{RollPolicy, SettingOrigin},
    },
    finding::{
        Gravity,
        report::{AssumedRoll, RollSources, Unchecked},
    },
    knowledge::{pool_managers::PoolManager, pool_settings::DrainLimit},
    text::{list, printable},
};

const MOST_POOLS_NAMED: usize = 4;

/// `stalling` has, by a node's name, the gravest finding that holds up its drain.
pub fn assumptions(
    pools: &NodePools<'_>,
    stalling: &BTreeMap<String, Gravity>,
) -> Vec<AssumedRoll> {
    pools.all.iter().map(|pool| assumption(pool, stalling)).collect()
}

fn assumption(pool: &NodePool<'_>, stalling: &BTreeMap<String, Gravity>) -> AssumedRoll {
    let policy = &pool.policy;
    let nodes_with = |gravity: Gravity| {
        let held = pool.nodes.iter().filter(|named| stalling.get(named.name) == Some(&gravity));
        if policy.drains() {
            held.map(|named| printable(named.name).into()).collect()
        } else {
            Vec::new()
        }
    };
    AssumedRoll {
        pool: printable(policy.pool).into(),
        nodes: pool.nodes.len(),
        strategy: policy.strategy.value,
        surge: if policy.drains() { pool.most_extra_nodes() } else { 0 },
        unavailable: pool.pace.unavailable,
        at_once: pool.pace.at_once,
        cordons_first: pool.cordons_first(),
        drain_limit_seconds: match policy.drain_limit.value {
            DrainLimit::After { seconds, .. } if policy.drains() => Some(seconds),
            _ => None,
        },
        reason: printable(&reason(policy)).into(),
        sources: RollSources {
            strategy: source(policy.strategy.origin),
            surge: source(policy.surge.origin),
            unavailable: source(policy.unavailable.origin),
            drain_limit: source(policy.drain_limit.origin),
        },
        stalls_at: nodes_with(Gravity::Error),
        may_stall_at: nodes_with(Gravity::Risk),
    }
}

fn source(origin: SettingOrigin<'_>) -> String {
    match origin {
        SettingOrigin::User => "user".into(),
        SettingOrigin::Cluster(source) | SettingOrigin::Cloud(source) => printable(source).into(),
        SettingOrigin::Default => "default".into(),
    }
}

/// Whether nobody has said how many of its nodes go at once.
fn has_default_pace(policy: &RollPolicy<'_>) -> bool {
    policy.drains() && policy.surge.is_default() && policy.unavailable.is_default()
}

/// Where its strategy and its pace come from, as a clause.
fn reason(policy: &RollPolicy<'_>) -> String {
    let mut origins =
        BTreeSet::from([policy.strategy.origin, policy.surge.origin, policy.unavailable.origin]);
    let is_pace_the_platforms = has_default_pace(policy) && policy.follows_manager();
    if origins.len() > 1 && (!is_pace_the_platforms || policy.manager.leaves_roll_to_owner) {
        origins.remove(&SettingOrigin::Default);
    }
    let manager = policy.manager;
    let clause = |origin| match origin {
        SettingOrigin::User => "as you said".into(),
        SettingOrigin::Cluster(source) | SettingOrigin::Cloud(source) => {
            format!("as {source} says")
        }
        SettingOrigin::Default if manager.is_unknown() => {
            "as they show no platform; --rollout says otherwise".into()
        }
        SettingOrigin::Default if manager.leaves_roll_to_owner => {
            format!("as {manager} leaves that to their owner; --rollout says otherwise")
        }
        SettingOrigin::Default => format!("as {manager} does by default"),
    };
    Vec::from_iter(origins.into_iter().map(clause)).join(", and otherwise ")
}

/// For each platform, the pools whose own settings were not read.
pub fn unread_settings(pools: &NodePools<'_>) -> Vec<Unchecked> {
    let mut by_manager: BTreeMap<&PoolManager, Vec<&str>> = BTreeMap::new();
    for NodePool { policy, nodes, .. } in &pools.all {
        let is_the_platforms = policy.follows_manager() && !policy.manager.leaves_roll_to_owner;
        let has_settings = policy.manager.exception_for(nodes[0].node).is_none();
        if is_the_platforms && has_settings && has_default_pace(policy) {
            by_manager.entry(policy.manager).or_default().push(policy.pool);
        }
    }
    let unread = |(manager, pools): (&PoolManager, Vec<&str>)| {
        let reason = format!(
            "upgate took the defaults of {manager} for {}; give the real ones under rollout.pools \
             in the config",
            list(pools, MOST_POOLS_NAMED)
        );
        entry("the pools' settings", &reason, false)
    };
    by_manager.into_iter().map(unread).collect()
}
