//! The pools' rolls, each with its window.

use std::collections::BTreeMap;

use super::{
    installer::Holes,
    planner::{Planner, ScheduledStep, Slot, Stage},
};
use crate::{
    analysis::rollout::{
        node_pools::{NodePool, NodePools, PoolId},
        window::{self, PodAnalyses},
    },
    finding::{
        fix::Fix,
        plan::{Directions, PoolRoll, Step, StepKind, Undo},
        window::Window,
    },
    k8s::{identity::Kind, version::KubeVersion},
    knowledge::{
        procedures::{self, Instructions, NodesTakenAlong, Procedure, Reversibility},
        releases::skew,
    },
    rules::releases::version_skew,
    text::{list, printable},
};

const MOST_NODES_NAMED: usize = 6;

pub fn steps(planner: &Planner<'_, '_>, pools: &NodePools<'_>) -> Vec<ScheduledStep> {
    let windows = windows(planner, pools).unwrap_or_default();
    let mut steps = Vec::new();
    for pool in pools.control_plane_first() {
        let procedure = Procedure::named(pool.policy.manager.procedure.as_deref());
        let window = windows.get(&pool.id);
        steps.extend(PoolPlanner { planner, pool, procedure, window }.steps());
    }
    steps
}

/// `None` if the pods were not read, and so nothing is known of the drains.
fn windows(planner: &Planner<'_, '_>, pools: &NodePools<'_>) -> Option<BTreeMap<PoolId, Window>> {
    let context = planner.context;
    let pods = PodAnalyses {
        summary: context.pod_summary()?,
        budgets: context.budget_states()?,
        roll: context.roll()?,
    };
    Some(window::all(context, &pods, pools, planner.question.node_time))
}

struct PoolPlanner<'p, 'a> {
    planner: &'p Planner<'p, 'a>,
    pool: &'p NodePool<'p>,
    procedure: Option<&'static Procedure>,
    window: Option<&'p Window>,
}

impl PoolPlanner<'_, '_> {
    fn steps(&self) -> Vec<ScheduledStep> {
        // Virtual nodes have no kubelet to upgrade.
        let kubelets = self.pool.nodes.iter().filter_map(|named| named.node.kubelet());
        let Some(oldest) = kubelets.min() else { return Vec::new() };
        let mut settles = self.skew_findings();
        let mut from = oldest;
        let mut steps = Vec::new();
        for slot in self.slots(oldest) {
            let step = self.step(from, slot, std::mem::take(&mut settles));
            steps.push(ScheduledStep { slot, step });
            from = slot.release;
        }
        steps
    }

    fn is_taken_along(&self) -> bool {
        match self.procedure.map(|procedure| procedure.nodes_taken_along).unwrap_or_default() {
            NodesTakenAlong::None => false,
            NodesTakenAlong::ControlPlane => self.pool.has_control_plane_nodes(),
            NodesTakenAlong::All => true,
        }
    }

    fn slots(&self, oldest: KubeVersion) -> Vec<Slot> {
        let Planner { path, running, installer, .. } = self.planner;
        let mut by_skew = skew::upgrades_on_the_way(oldest, *path, installer.provider);
        let mut taken_along = Vec::new();
        if self.is_taken_along() {
            // It may already be too far behind for the first hop.
            by_skew.retain(|release| release == running);
            taken_along = path.hops();
        }
        let asked = by_skew.into_iter().map(|release| Slot { release, stage: Stage::Pools });
        let taken_along =
            taken_along.into_iter().map(|release| Slot { release, stage: Stage::PoolsTakenAlong });
        asked.chain(taken_along).collect()
    }

    fn step(&self, from: KubeVersion, slot: Slot, settles: Vec<String>) -> Step {
        let pool = self.pool;
        let is_taken_along = slot.stage == Stage::PoolsTakenAlong;
        let directions = if self.is_taken_along() {
            self.left_to_its_manager(is_taken_along)
        } else {
            self.asked_for(from, slot.release)
        };
        let roll = PoolRoll {
            pool: Some(printable(pool.policy.pool).into()),
            nodes: pool.nodes.len(),
            from,
            release: slot.release,
            strategy: pool.policy.strategy.value,
            at_once: pool.pace.at_once,
            is_side_by_side: is_taken_along
                && self.procedure.is_some_and(|procedure| procedure.rolls_pools_side_by_side),
            window: self.window.cloned(),
        };
        Step {
            hop: self.planner.hop_of(slot),
            kind: StepKind::Pool(roll.into()),
            directions,
            settles,
        }
    }

    fn left_to_its_manager(&self, follows_a_hop: bool) -> Directions {
        let manager = self.pool.policy.manager;
        let how = if follows_a_hop {
            Fix::new(format!("Wait: {manager} does this once the control plane is upgraded."))
        } else {
            Fix::new(format!(
                "{manager} has left these nodes behind in the last upgrade. Mend what has stopped \
                 it, and let it finish."
            ))
        };
        let undo =
            Undo::new(Reversibility::No, "Its nodes go back only if the control plane does.");
        Directions { how, undo }
    }

    fn asked_for(&self, from: KubeVersion, release: KubeVersion) -> Directions {
        let nodes = list(self.pool.nodes.iter().map(|named| named.name), MOST_NODES_NAMED);
        let holes = Holes {
            procedure: self.procedure,
            release: Some(release),
            previous: Some(from),
            name: self.pool.policy.pool,
            nodes: &nodes,
            ..Holes::default()
        };
        self.planner.installer.directions(self.instructions(), &holes)
    }

    fn instructions(&self) -> &'static Instructions {
        let in_cloud =
            self.planner.installer.cloud.and_then(|cloud| cloud.pool_of(self.pool.nodes[0].node));
        let of_platform = self.procedure.and_then(|procedure| {
            if in_cloud.is_some_and(|pool| pool.has_custom_image) {
                procedure.pool_with_custom_image.as_ref()
            } else {
                procedure.pool.as_ref()
            }
        });
        of_platform.unwrap_or_else(|| procedures::pool_by_hand(self.pool.policy.strategy.value))
    }

    /// The findings that its kubelets lag. One that is ahead of the API server is another matter.
    fn skew_findings(&self) -> Vec<String> {
        let running = Some(self.planner.running);
        self.planner.findings_of(version_skew::RULE.name, |finding| {
            let mut nodes = self.pool.nodes.iter();
            finding.object.kind == Kind::NODE
                && nodes.any(|named| {
                    named.name == &*finding.object.name && named.node.kubelet() <= running
                })
        })
    }
}
