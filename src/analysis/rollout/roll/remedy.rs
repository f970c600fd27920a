//! The smallest change under which every play of the roll gets a workload through.

use super::{
    model::RollModel,
    play::{PendingPod, Plays},
    scenario::{Protection, Scenario},
};
use crate::{
    analysis::rollout::{
        scheduler::{
            inputs::Misfit,
            work::{OutOfWork, Work},
        },
        spread_fix,
    },
    finding::fix::Fix,
    k8s::{identity::ObjectRef, object::Object, placement::Spread},
    text::{counted, list},
};

const MOST_ADDED_NODES: usize = 6;

pub struct RollFixes<'r, 'a> {
    pub scenario: Scenario<'a>,
    pub workload: &'a ObjectRef,
    /// The same, if it was read.
    pub object: Option<&'a Object>,
    pub pending: &'r PendingPod<'a>,
    /// What to say before a fix that costs protection.
    pub advice: &'r str,
    pub work: &'r Work,
}

impl<'a> RollFixes<'_, 'a> {
    /// A change to the workload that costs nothing, then more nodes, then a loss of protection.
    pub fn best(&self) -> Result<Option<Fix>, OutOfWork> {
        let tries: [fn(&Self) -> _; 4] =
            [Self::honour_taints, Self::widen_skew, Self::add_nodes, Self::widen_budget];
        tries.iter().find_map(|remedy| remedy(self).transpose()).transpose()
    }

    /// The node at which the workload still has a pending pod.
    fn pending_in(&self, scenario: &Scenario<'a>) -> Result<Option<usize>, OutOfWork> {
        let plays = Plays::of(&RollModel::new(scenario, self.work)?, self.work)?;
        Ok(plays.pending.get(self.workload).map(|it| it.stalls.unwrap_or(it.pod.from)))
    }

    fn is_cured_by(&self, edit: impl Fn(&mut Spread)) -> Result<bool, OutOfWork> {
        if self.pending.misfits.iter().all(|(misfit, _)| *misfit != Misfit::Spread) {
            return Ok(false);
        }
        let mut scenario = self.scenario.clone();
        let own = scenario.groups.iter_mut().filter(|group| group.workload == Some(self.workload));
        for shape in own.flat_map(|group| group.replacement.iter_mut().chain([&mut group.running]))
        {
            let mut placement = (*shape.placement).clone();
            placement.spread.iter_mut().for_each(&edit);
            shape.placement = placement.into();
        }
        Ok(self.pending_in(&scenario)?.is_none())
    }

    fn honour_taints(&self) -> Result<Option<Fix>, OutOfWork> {
        let honour = |spread: &mut Spread| spread.node_taints_policy = "Honor".into();
        let fix = || spread_fix::honouring_taints(self.workload, self.object);
        Ok(self.is_cured_by(honour)?.then(fix))
    }

    fn widen_skew(&self) -> Result<Option<Fix>, OutOfWork> {
        for skew in 2..=4 {
            let widen = |spread: &mut Spread| spread.max_skew = spread.max_skew.max(skew);
            if self.is_cured_by(widen)? {
                return Ok(Some(spread_fix::with_skew(self.workload, self.object, skew)));
            }
        }
        Ok(None)
    }

    fn add_nodes(&self) -> Result<Option<Fix>, OutOfWork> {
        let (mut scenario, mut like) = (self.scenario.clone(), Vec::new());
        while let Some(node) = self.pending_in(&scenario)? {
            if like.len() == MOST_ADDED_NODES {
                return Ok(None);
            }
            scenario.spares.push(node);
            like.push(scenario.nodes[node].0.original);
        }
        like.sort_unstable();
        let nodes = like
            .chunk_by(PartialEq::eq)
            .map(|same| format!("{} like {}", counted(same.len(), "node"), same[0]));
        let or_free = self.pending.shortage.map_or(String::new(), |(resource, asked, free)| {
            format!(
                " The pod requests {resource}: {asked}, and the other nodes have at most {free} \
                 free."
            )
        });
        Ok((!like.is_empty()).then(|| {
            Fix::new(format!("Before the upgrade, add {}.{or_free}", list(nodes, MOST_ADDED_NODES)))
        }))
    }

    fn widen_budget(&self) -> Result<Option<Fix>, OutOfWork> {
        let own =
            || self.scenario.groups.iter().filter(|group| group.workload == Some(self.workload));
        let Some(budget) = own().find_map(|group| group.protection.budget()) else {
            return Ok(None);
        };
        let (mut scenario, pods) = (self.scenario.clone(), own().map(|it| it.pods.len()).sum());
        for more in 1..pods {
            let mut allowed = 0;
            for group in &mut scenario.groups {
                if let Protection::Budget { id, room, .. } = &mut group.protection
                    && *id == budget
                {
                    *room += 1;
                    allowed = *room as usize;
                }
            }
            if self.pending_in(&scenario)?.is_none() {
                let cost = if allowed >= pods { " That means downtime." } else { "" };
                let words = format!(
                    "{} Or let {budget} allow {} to be missing at once.{cost}",
                    self.advice,
                    counted(more, "more pod")
                );
                return Ok(Some(Fix::new(words)));
            }
        }
        Ok(None)
    }
}
