//! The pods under one budget, and whether a drain gets past them.
//!
//! The arithmetic is that of `getExpectedPodCount` and `countHealthyPods` in
//! <https://github.com/kubernetes/kubernetes/blob/v1.34.1/pkg/controller/disruption/disruption.go>.

use crate::k8s::{
    identity::{Kind, ObjectRef},
    pdb::{Amount, Terms},
};

/// Enough to open any budget that more replicas can open.
const MANY_MORE_REPLICAS: u32 = 1000;

#[derive(Clone, Debug, Default)]
pub struct BudgetPods {
    /// Healthy pods that a controller replaces.
    pub returning: u32,
    /// Healthy pods without a controller.
    pub leaving: u32,
    /// Healthy pods that no drain evicts: a DaemonSet's, static ones, and those that their
    /// platform passes over.
    pub staying: u32,
    /// Running pods that a drain evicts, and that are not ready.
    pub unready: u32,
    /// Pods that could be healthy, and that no eviction waits on: pending, or yet to be created.
    pub absent: u32,
    /// Of all those, the pods that their owner keeps for good, unlike a Job's.
    pub lasting: u32,
    /// The sum of their owners' replicas, selected or not.
    pub scale: u32,
    /// A workload that is down while its only pod moves.
    pub single_replica: Option<Box<ObjectRef>>,
    /// An owner that has no scale subresource.
    pub unscalable: Option<Box<ObjectRef>>,
    /// A custom resource owns some pod and may have none, or a CronJob's pod will come.
    pub may_lack_scale: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BudgetProblem {
    /// The budget needs its owners' scale, and one has none.
    NeverSyncs,
    /// The budget needs its owners' scale, and no pod has an owner.
    NoOwners,
    /// There would be no room even if every pod were healthy.
    NoRoom,
    /// There would be room if every pod were healthy.
    Unhealthy,
    /// The room is used up by pods that do not come back.
    RunsOut,
    /// The same, unless those pods are evicted last.
    MayRunOut,
}

impl BudgetProblem {
    /// Whether the budget is counted as it should be, and has no room at present.
    pub fn is_lack_of_room(self) -> bool {
        matches!(self, Self::NoRoom | Self::Unhealthy)
    }
}

/// Whether the disruption controller can ask this kind for its scale. `None` for custom kinds.
pub fn has_scale(kind: &Kind) -> Option<bool> {
    match (kind.group(), kind.name()) {
        ("apps", "Deployment" | "ReplicaSet" | "StatefulSet") | ("", "ReplicationController") => {
            Some(true)
        }
        ("apps" | "batch" | "", _) => Some(false),
        _ => None,
    }
}

impl BudgetPods {
    /// The healthy pods that a drain evicts.
    pub fn evictable(&self) -> u32 {
        self.returning.saturating_add(self.leaving)
    }

    pub fn healthy(&self) -> u32 {
        self.evictable().saturating_add(self.staying)
    }

    /// The same pods, once all that could be healthy are.
    fn recovered(&self) -> Self {
        let returning = self.returning.saturating_add(self.unready).saturating_add(self.absent);
        Self { returning, unready: 0, absent: 0, ..self.clone() }
    }

    /// Why a drain could not evict all of these pods in turn. `None` if it could.
    pub fn obstacle(&self, terms: Terms) -> Option<BudgetProblem> {
        let holds_unready_pods = self.unready > 0 && !terms.always_evicts_unready;
        if self.evictable() == 0 && !holds_unready_pods {
            return None;
        }
        if terms.needs_scale() && self.unscalable.is_some() {
            return Some(BudgetProblem::NeverSyncs);
        }
        if terms.needs_scale() && self.scale == 0 {
            return Some(BudgetProblem::NoOwners);
        }
        let Some(required) = terms.desired_healthy(self.scale) else {
            return Some(BudgetProblem::NoRoom);
        };
        if self.healthy() > required {
            self.obstacle_after_first_eviction(required)
        } else {
            self.obstacle_without_room(required)
        }
    }

    fn obstacle_without_room(&self, required: u32) -> Option<BudgetProblem> {
        // The eviction API lets an unready pod go while the healthy ones satisfy the budget.
        let is_satisfied = required > 0 && self.healthy() == required;
        if is_satisfied && self.evictable() == 0 {
            None
        } else if self.recovered().healthy() > required {
            Some(BudgetProblem::Unhealthy)
        } else {
            Some(BudgetProblem::NoRoom)
        }
    }

    /// Each pod that does not come back takes a unit of room with it.
    fn obstacle_after_first_eviction(&self, required: u32) -> Option<BudgetProblem> {
        let healthy_in_the_end = self.healthy() - self.leaving;
        if healthy_in_the_end < required {
            Some(BudgetProblem::RunsOut)
        } else if healthy_in_the_end == required && self.returning > 0 {
            Some(BudgetProblem::MayRunOut)
        } else {
            None
        }
    }

    /// The nearest terms under which healthy pods can all be evicted, one at a time.
    pub fn workable_terms(&self, present: Terms) -> Terms {
        let recovered = self.recovered();
        let works = |terms: Terms| recovered.obstacle(terms).is_none();

        let always_evicts_unready = present.always_evicts_unready || self.unready > 0;
        let same_amount = Terms { always_evicts_unready, ..present };
        if works(same_amount) {
            return same_amount;
        }
        // This one also holds when the workload is scaled, but needs every owner to have a scale.
        let one_at_a_time =
            Terms { min_available: None, max_unavailable: Some(Amount::Pods(1)), ..same_amount };
        if !self.may_lack_scale && works(one_at_a_time) {
            return one_at_a_time;
        }
        let all_but_one = Amount::Pods(self.lasting.saturating_sub(1));
        Terms { min_available: Some(all_but_one), max_unavailable: None, ..same_amount }
    }

    pub fn is_helped_by_more_replicas(&self, terms: Terms) -> bool {
        // If the budget selects only some of a workload's pods, it may not select the new ones.
        let selects_whole_workloads = self.lasting > 0 && self.lasting == self.scale;
        let grown = Self {
            returning: self.returning.saturating_add(MANY_MORE_REPLICAS),
            scale: self.scale.saturating_add(MANY_MORE_REPLICAS),
            ..self.recovered()
        };
        selects_whole_workloads && grown.obstacle(terms).is_none()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::analysis::rollout::budget_pods::BudgetProblem::*;

    fn terms(yaml: &str) -> Terms {
        let budget: crate::k8s::pdb::Pdb = serde_saphyr::from_str(yaml).unwrap();
        budget.terms()
    }

    fn replicas(returning: u32, unready: u32) -> BudgetPods {
        let scale = returning + unready;
        BudgetPods { returning, unready, scale, lasting: scale, ..BudgetPods::default() }
    }

    #[test]
    fn obstacles_follow_the_controller_and_the_eviction_api() {
        let bare = |leaving, pods| BudgetPods { leaving, ..pods };
        let unscalable = Some(ObjectRef::namespaced(Kind::DAEMON_SET, "n", "agent").into());
        let beside_daemon = BudgetPods { staying: 1, unscalable, ..replicas(2, 0) };
        let always = "{minAvailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow}";
        for (yaml, pods, expected) in [
            ("maxUnavailable: 1", replicas(2, 0), None),
            ("minAvailable: 70%", replicas(3, 0), Some(NoRoom)),
            ("{}", replicas(3, 0), Some(NoRoom)),
            ("maxUnavailable: 1", replicas(2, 1), Some(Unhealthy)),
            ("maxUnavailable: 1", replicas(0, 1), Some(Unhealthy)),
            (always, replicas(0, 1), None),
            ("minAvailable: 1", BudgetPods { staying: 1, ..replicas(0, 1) }, None),
            ("maxUnavailable: 1", beside_daemon.clone(), Some(NeverSyncs)),
            ("minAvailable: 2", beside_daemon, None),
            ("maxUnavailable: 1", BudgetPods { scale: 3, ..replicas(1, 0) }, Some(NoRoom)),
            ("maxUnavailable: 1", bare(2, replicas(0, 0)), Some(NoOwners)),
            ("minAvailable: 1", bare(2, replicas(0, 0)), Some(RunsOut)),
            ("minAvailable: 0", bare(2, replicas(0, 0)), None),
            ("minAvailable: 2", bare(1, replicas(2, 0)), Some(MayRunOut)),
        ] {
            assert_eq!(pods.obstacle(terms(yaml)), expected, "{yaml} over {pods:?}");
        }
    }

    #[test]
    fn workable_terms_always_let_healthy_pods_go() {
        let inputs = (any::<[u8; 5]>(), any::<[bool; 2]>(), 0..5_u32);
        crate::testing::for_all(inputs, |(counts, [is_minimum, is_percent], amount)| {
            let [lasting, jobs, leaving, staying, unselected] = counts.map(|n| u32::from(n % 3));
            let owner = ObjectRef::namespaced(Kind::DAEMON_SET, "n", "a");
            let pods = BudgetPods {
                returning: lasting + jobs,
                leaving,
                staying,
                lasting,
                scale: if lasting > 0 { lasting + unselected } else { 0 },
                unscalable: (jobs + staying > 0).then_some(owner.into()),
                ..BudgetPods::default()
            };
            let field = if is_minimum { "minAvailable" } else { "maxUnavailable" };
            let amount = if is_percent { format!("{}%", amount * 25) } else { amount.to_string() };
            let mended = pods.workable_terms(terms(&format!("{field}: {amount}")));
            assert_eq!(pods.obstacle(mended), None);
        });
    }
}
