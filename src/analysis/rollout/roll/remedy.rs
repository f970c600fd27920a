//! The smallest change under which every play of the roll gets a workload through.

use std::collections::BTreeMap;

use super::{
    model::RollModel,
    play::play,
    plays::usual_count,
    scenario::{NodeId, Protection, Scenario},
    stuck_pod::{LostLabel, StuckPod},
};
use crate::{
    analysis::rollout::scheduler::{
        eligibility::only_node,
        failure::FilterFailure,
        work::{OutOfWork, Work},
    },
    k8s::{identity::ObjectRef, placement::Spread, quantity::Quantity, shared::SharedText},
};

const WIDEST_SKEW: u32 = 4;
const MOST_ADDED_NODES: usize = 6;

#[derive(Clone, Debug)]
pub enum RollRemedy {
    /// `nodeTaintsPolicy: Honor`, so that a cordoned node no longer counts for a spread.
    HonourTaints,
    MaxSkew(u32),
    KeepLabel(LostLabel),
    AddNodes {
        /// How many, by the name of the node that they are to be like.
        like: BTreeMap<String, usize>,
        shortage: Option<MissingResource>,
    },
    /// Only a loss of protection got it through, so general advice comes first.
    WidenBudget {
        advice: Advice,
        budget: ObjectRef,
        more_pods: usize,
        means_downtime: bool,
    },
    /// No change that upgate tried got it through.
    Untried(Advice),
}

#[derive(Clone, Debug)]
pub struct MissingResource {
    pub resource: String,
    pub requested: Quantity,
    /// On any one of the other nodes.
    pub most_free: Quantity,
}

/// What to look at, going by the filter that fails.
#[derive(Clone, Copy, Debug)]
pub enum Advice {
    SelectSeveralNodes,
    MoveData,
    KeepNodeOfVolume,
    LoosenSpread,
    AddFittingNodes,
    AllowSurge,
    ReachVolumes,
    MatchLabels,
    TolerateTaint,
}

impl Advice {
    pub fn for_pod(pod: &StuckPod<'_>) -> Self {
        let has_local_volume = only_node(&pod.shape).is_some();
        if pod.shape.placement.only_node().is_some() {
            Self::SelectSeveralNodes
        } else if !pod.has_no_lasting_node {
            if has_local_volume {
                Self::MoveData
            } else if pod.node.pool.cordons_first() && pod.node.pool.pace.surge == 0 {
                Self::AllowSurge
            } else if pod.fails_on(FilterFailure::Spread) {
                Self::LoosenSpread
            } else {
                Self::AddFittingNodes
            }
        } else if has_local_volume {
            Self::KeepNodeOfVolume
        } else if pod.fails_on(FilterFailure::VolumeNode) || pod.fails_on(FilterFailure::VolumeZone)
        {
            Self::ReachVolumes
        } else if pod.fails_on(FilterFailure::NodeAffinity) {
            Self::MatchLabels
        } else {
            Self::TolerateTaint
        }
    }
}

/// Plays changed copies of a scenario.
pub struct RemedyTrials<'r, 'a> {
    pub scenario: &'r Scenario<'a>,
    pub workload: &'a ObjectRef,
    pub pod: &'r StuckPod<'a>,
    /// A step is one pod or one node in one play.
    pub work: &'r Work,
}

type Trial = Result<Option<RollRemedy>, OutOfWork>;

impl<'a> RemedyTrials<'_, 'a> {
    /// A change to the workload that costs nothing, then more nodes, then a loss of protection.
    pub fn best(&self) -> Trial {
        for trial in [Self::change_spread, Self::add_nodes, Self::widen_budget] {
            if let Some(remedy) = trial(self)? {
                return Ok(Some(remedy));
            }
        }
        Ok(None)
    }

    /// The node at which the workload first fails in any play.
    fn failing_node(&self, scenario: &Scenario<'a>) -> Result<Option<NodeId>, OutOfWork> {
        let size = scenario.nodes.len() + scenario.pod_count();
        self.work.spend(size)?;
        let model = RollModel::new(scenario);
        let mut failing_node = None;
        for number in 0..usual_count(scenario) {
            self.work.spend(size)?;
            play(&model, number, &mut |setback| {
                if model.group(setback.pod.shape).workload == Some(self.workload) {
                    failing_node.get_or_insert(setback.stalled_node.unwrap_or(setback.pod.from));
                }
            });
            if failing_node.is_some() {
                break;
            }
        }
        Ok(failing_node)
    }

    fn change_spread(&self) -> Trial {
        if !self.pod.fails_on(FilterFailure::Spread) {
            return Ok(None);
        }
        if self.is_cured_by(|spread| spread.node_taints_policy = SharedText::new("Honor"))? {
            return Ok(Some(RollRemedy::HonourTaints));
        }
        for skew in 2..=WIDEST_SKEW {
            if self.is_cured_by(|spread| spread.max_skew = spread.max_skew.max(skew))? {
                return Ok(Some(RollRemedy::MaxSkew(skew)));
            }
        }
        Ok(None)
    }

    fn is_cured_by(&self, edit: impl Fn(&mut Spread)) -> Result<bool, OutOfWork> {
        let mut scenario = self.scenario.clone();
        for group in
            scenario.groups.iter_mut().filter(|group| group.workload == Some(self.workload))
        {
            for shape in group.replacement.as_deref_mut().into_iter().chain([&mut group.running]) {
                let mut placement = (*shape.placement).clone();
                let mut constraints = placement.spread.to_vec();
                constraints.iter_mut().for_each(&edit);
                placement.spread = constraints.into_iter().collect();
                shape.placement = placement.into();
            }
        }
        Ok(self.failing_node(&scenario)?.is_none())
    }

    fn add_nodes(&self) -> Trial {
        let mut scenario = self.scenario.clone();
        let mut like: BTreeMap<String, usize> = BTreeMap::new();
        while let Some(node) = self.failing_node(&scenario)? {
            if like.values().sum::<usize>() == MOST_ADDED_NODES {
                return Ok(None);
            }
            scenario.spares.push(node);
            *like.entry(scenario.nodes[node].host.original.into()).or_default() += 1;
        }
        let shortage = self.pod.smallest_shortage.map(|shortage| MissingResource {
            resource: shortage.resource.into(),
            requested: shortage.requested,
            most_free: shortage.free,
        });
        Ok((!like.is_empty()).then_some(RollRemedy::AddNodes { like, shortage }))
    }

    fn widen_budget(&self) -> Trial {
        let Some(budget) = self.pod.stalling_budget else { return Ok(None) };
        let groups =
            self.scenario.groups.iter().filter(|group| group.workload == Some(self.workload));
        let pods: usize = groups.map(|group| group.pods.len()).sum();
        let mut scenario = self.scenario.clone();
        for more_pods in 1..pods {
            let mut may_be_missing = 0;
            for group in &mut scenario.groups {
                if let Protection::Budget { id, room, .. } = &mut group.protection
                    && *id == budget
                {
                    *room += 1;
                    may_be_missing = *room as usize;
                }
            }
            if self.failing_node(&scenario)?.is_none() {
                return Ok(Some(RollRemedy::WidenBudget {
                    advice: Advice::for_pod(self.pod),
                    budget: budget.clone(),
                    more_pods,
                    means_downtime: may_be_missing >= pods,
                }));
            }
        }
        Ok(None)
    }
}
