//! Why the pods of a cordoned node do not leave.

use jiff::{SignedDuration, Timestamp};

use super::{
    budgets::Budgets,
    causes::CauseFinder,
    chain::{Cause, Chain, Obstacle},
    survey::{PodToDrain, Survey, SurveyedNode},
};
use crate::{
    analysis::{
        requests::pods::eviction, rollout::node_drains::NodeDrains, webhooks::matching::may_match,
    },
    k8s::{
        identity::{Kind, ObjectRef},
        pod::{Phase, PodSet},
        webhook::Webhook,
    },
    knowledge::{operators::OwningOperator, pool_managers::PoolManager},
};

/// Many clusters let their nodes lag. There, a node that has been cordoned for longer, with nothing
/// in its way, was left so for another reason. An audit must not hold the next upgrade for it.
const LONGEST_UNEXPLAINED_CORDON: SignedDuration = SignedDuration::from_hours(24);

pub struct Drains<'a, 'c> {
    survey: &'c Survey<'a>,
    finder: &'c CauseFinder<'a, 'c>,
    budgets: Budgets<'a, 'c>,
    node_drains: NodeDrains<'a>,
    /// When any node was last cordoned, or any budget or pod last changed.
    last_activity: Option<Timestamp>,
}

impl<'a, 'c> Drains<'a, 'c> {
    pub fn new(
        survey: &'c Survey<'a>,
        finder: &'c CauseFinder<'a, 'c>,
        budgets: Budgets<'a, 'c>,
    ) -> Self {
        let node_drains = NodeDrains::of(finder.context);
        Self { survey, finder, budgets, node_drains, last_activity: last_activity(finder) }
    }

    /// One chain for each pod that is stuck on the node.
    pub fn stalls_on(&self, surveyed: &SurveyedNode<'_>) -> Vec<Chain> {
        let cordoned_at = surveyed.node.tainted_at();
        if cordoned_at.is_some() && !self.finder.clock.has_stalled(cordoned_at) {
            return Vec::new();
        }
        let mut chains = Vec::new();
        let mut is_any_held = false;
        for &pod in &surveyed.pods_left {
            match self.hold_on(pod, cordoned_at) {
                Obstacle::Nothing => continue,
                Obstacle::Passing => {}
                Obstacle::Stuck(chain) => chains.push(*chain),
            }
            is_any_held = true;
        }
        if !is_any_held && self.should_be_draining(surveyed) {
            chains.extend(self.why_not_evicted(surveyed).map(Chain::from));
        }
        let stalled = || Cause::DrainStalled { node: surveyed.id.clone() };
        chains.into_iter().map(|chain| chain.causing(stalled())).collect()
    }

    /// In the order in which the API server checks an eviction: admission first, then budgets.
    fn hold_on(&self, to_drain: PodToDrain<'_>, cordoned_at: Option<Timestamp>) -> Obstacle {
        let PodToDrain { set, pod, .. } = to_drain;
        let id = set.id_of(pod);
        if pod.is_terminating() {
            return self.finder.of_terminating(set, pod).map_or(Obstacle::Passing, Obstacle::stuck);
        }
        if let Some(chain) = self.dead_eviction_webhook(set) {
            return Obstacle::stuck(chain.causing(Cause::EvictionFails { pod: id }));
        }
        // The eviction API asks no budget about a pod that does not run yet.
        if pod.phase != Phase::Running {
            return Obstacle::Nothing;
        }
        self.hold_by_budgets(to_drain, cordoned_at)
    }

    pub fn hold_by_budgets(
        &self,
        to_drain: PodToDrain<'_>,
        cordoned_at: Option<Timestamp>,
    ) -> Obstacle {
        if !self.node_drains.evicts(to_drain.set, to_drain.pod) {
            return Obstacle::Nothing;
        }
        let id = to_drain.set.id_of(to_drain.pod);
        match self.budgets.over(to_drain.set_index) {
            [] => Obstacle::Nothing,
            [budget] => {
                if self.budgets.states.get(budget).is_none_or(|state| !state.refuses_evictions_now)
                {
                    return Obstacle::Nothing;
                }
                let effect = Cause::BudgetHoldsPod { budget: budget.clone(), pod: id };
                match self.budgets.why_shut(budget, cordoned_at) {
                    Some(chain) => Obstacle::stuck(chain.causing(effect)),
                    None => Obstacle::Passing,
                }
            }
            [budget, other_budget, ..] => {
                let overlap = Cause::BudgetsOverlap {
                    budget: budget.clone(),
                    other_budget: other_budget.clone(),
                    pod: id,
                };
                Obstacle::stuck(overlap.into())
            }
        }
    }

    fn eviction_webhooks(&self, set: &PodSet) -> Vec<(&'a ObjectRef, &'a Webhook)> {
        let context = self.finder.context;
        let request = eviction(&context.view, &set.namespace);
        let mut matching = Vec::new();
        for configuration in context.view.webhook_configurations() {
            for webhook in configuration.webhooks() {
                if may_match(context, webhook, &request) {
                    matching.push((&configuration.id, webhook));
                }
            }
        }
        matching
    }

    fn dead_eviction_webhook(&self, set: &PodSet) -> Option<Chain> {
        let finder = self.finder;
        for (configuration, webhook) in self.eviction_webhooks(set) {
            let Some(backend) = &webhook.backend.service else { continue };
            let is_dead = webhook.fails_closed()
                && finder.pods_behind(backend).is_some_and(|pods| {
                    pods.iter().all(|(set, pod)| finder.startups.is_stuck(set, pod))
                });
            if is_dead {
                let down = Cause::EvictionWebhookDown {
                    configuration: configuration.clone(),
                    webhook: webhook.name.clone(),
                    backend: backend.clone(),
                };
                return Some(down.caused_by(finder.of_backend(backend)));
            }
        }
        None
    }

    /// Whether a node on which nothing holds a pod should have lost its pods by now.
    fn should_be_draining(&self, surveyed: &SurveyedNode<'_>) -> bool {
        let clock = self.finder.clock;
        let cordoned_at = surveyed.node.tainted_at();
        // Platforms cordon nodes long before they drain them, and some never drain.
        let is_drained_by_hand =
            PoolManager::of(surveyed.node).is_unknown() && cordoned_at.is_some();
        let is_audit = self.survey.question.is_none();
        let is_forgotten = is_audit && clock.is_older(cordoned_at, LONGEST_UNEXPLAINED_CORDON);
        if !is_drained_by_hand || is_forgotten || !self.survey.awaits_upgrade(surveyed) {
            return false;
        }
        if surveyed.pods_left.iter().any(|&pod| self.is_moved_by_operator(pod)) {
            clock.is_older(self.last_activity, clock.unseen_work_time())
        } else {
            clock.has_stalled(self.last_activity)
        }
    }

    /// Some operators deny the eviction in a webhook, and then move the pod themselves.
    fn is_moved_by_operator(&self, pod: PodToDrain<'_>) -> bool {
        let mut states =
            self.budgets.over(pod.set_index).iter().filter_map(|id| self.budgets.states.get(id));
        let webhooks = self.eviction_webhooks(pod.set);
        states.any(|state| state.is_lifted_by_operator())
            || webhooks.iter().any(|(_, webhook)| OwningOperator::moves_pods_through(&webhook.name))
    }

    /// `None` if the node has no pods left.
    fn why_not_evicted(&self, surveyed: &SurveyedNode<'_>) -> Option<Cause> {
        let pods = &surveyed.pods_left;
        if let Some(bare) = pods.iter().find(|pod| !pod.set.comes_back()) {
            let claims = pods.iter().flat_map(|pod| pod.set.claim_ids()).collect();
            return Some(Cause::NoController { pod: bare.set.id_of(bare.pod), claims });
        }
        let first = pods.first()?;
        let mut webhooks = pods.iter().flat_map(|pod| self.eviction_webhooks(pod.set));
        Some(Cause::NothingEvicts {
            node: surveyed.id.clone(),
            pod: first.set.id_of(first.pod),
            suspect: webhooks.next().map(|(_, webhook)| webhook.name.clone()),
        })
    }
}

fn last_activity(finder: &CauseFinder<'_, '_>) -> Option<Timestamp> {
    let view = &finder.context.view;
    let of_budgets = view.all(&Kind::PDB).filter_map(|budget| budget.pdb()?.changed_at);
    let of_nodes = view.nodes().filter_map(|(_, node)| node.tainted_at());
    let mut latest = of_budgets.chain(of_nodes).max();
    for set in view.pod_sets() {
        for pod in &set.pods {
            // A script may be waiting for a slow pod before it drains the next node.
            if pod.last_progress().is_some() && finder.startups.is_starting(set, pod) {
                return Some(finder.clock.now);
            }
            latest = latest.max(pod.deletion_deadline()).max(pod.last_progress());
        }
    }
    latest
}
