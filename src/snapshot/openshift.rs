//! What OpenShift's own objects say of its pools and operators.

use serde::{Deserialize, Serialize};

use crate::{
    k8s::{
        node::Node,
        openshift::{FailingOperator, MachineConfigPool},
        pdb::Amount,
    },
    knowledge::pool_settings::{NodeCount, PoolSettings},
};

/// Any other cluster has none.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OpenShiftState {
    /// In the order in which they claim a node that several select.
    pub pools: Vec<ConfiguredPool>,
    pub failing_operators: Vec<FailingOperator>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ConfiguredPool {
    pub pool: MachineConfigPool,
    pub settings: PoolSettings,
}

impl OpenShiftState {
    pub fn new(mut pools: Vec<MachineConfigPool>, failing_operators: Vec<FailingOperator>) -> Self {
        // See `GetPoolsForNode` in
        // <https://github.com/openshift/machine-config-operator/tree/main/pkg/helpers>.
        pools.sort_by_key(|pool| match &*pool.id.name {
            "master" => 0,
            "worker" => 2,
            _ => 1,
        });
        Self { pools: pools.into_iter().map(ConfiguredPool::of).collect(), failing_operators }
    }

    pub fn pool_of(&self, node: &Node) -> Option<&ConfiguredPool> {
        self.pools.iter().find(|configured| {
            configured.pool.nodes.as_ref().is_some_and(|selector| selector.matches(&node.labels))
        })
    }
}

impl ConfiguredPool {
    fn of(pool: MachineConfigPool) -> Self {
        let unavailable = match pool.max_unavailable {
            Some(Amount::Pods(count)) => NodeCount::Nodes(count),
            Some(Amount::Percent(percent)) => NodeCount::PercentRoundedDown(percent),
            None => NodeCount::Nodes(1),
        };
        let settings = PoolSettings {
            source: pool.id.to_string(),
            pool: Some(pool.id.name.to_string()),
            unavailable: Some(unavailable),
            ..PoolSettings::default()
        };
        Self { pool, settings }
    }

    /// How many of its `size` nodes may be out of service at once. That is never fewer than one.
    pub fn nodes_at_once(&self, size: usize) -> usize {
        self.settings.unavailable.map_or(1, |count| count.of(size).max(1))
    }
}
