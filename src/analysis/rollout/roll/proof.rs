//! Whether a pod that stayed pending in the plays does so whatever the order of nodes and the
//! scheduler's choices.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    model::RollModel,
    play::{PendingPod, Plays},
    scenario::{OnDrain, Protection, Replicas, Scenario},
    scope::{Rivals, Scopes},
    search::can_finish,
};
use crate::{
    analysis::rollout::scheduler::work::{OutOfWork, Work},
    k8s::{identity::ObjectRef, quantity::Quantity},
    knowledge::platform_table::Strategy,
};

const STEPS_PER_SEARCH: usize = 3_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Certainty {
    /// No node that is left in the end could take the pod.
    Homeless,
    Proved(Rivals),
    /// Pods of a lower priority are in its way.
    MayPreempt,
    Unproved,
}

pub fn certainties<'a>(
    model: &RollModel<'_, 'a>,
    scopes: &Scopes<'_, 'a>,
    plays: &Plays<'a>,
    work: &Work,
) -> BTreeMap<&'a ObjectRef, Certainty> {
    let mut all = BTreeMap::new();
    for (&workload, PendingPod { pod, plays: own, .. }) in &plays.pending {
        let is_proved =
            |work: &Work| fails_alone(scopes.of(workload, Rivals::LeftOut, work)?, workload, work);
        let certainty = if model.is_homeless(pod.shape) {
            Certainty::Homeless
        } else if plays.are_all(*own) && work.lend(STEPS_PER_SEARCH, is_proved).unwrap_or(false) {
            Certainty::Proved(Rivals::LeftOut)
        } else {
            Certainty::Unproved
        };
        all.insert(workload, certainty);
    }
    // Where rivals fail only together, the one that fails most often stands for them.
    let mut open =
        Vec::from_iter(plays.pending.iter().filter(|(id, _)| all[*id] == Certainty::Unproved));
    open.sort_by_key(|(_, pending)| pending.plays.count_zeros());
    let mut searched = BTreeSet::new();
    for (&workload, pending) in open {
        let prove = |work: &Work| {
            let scenario = scopes.of(workload, Rivals::Included, work)?;
            let rivalry = Rivalry { plays, known: &all, work };
            rivalry.certainty(scenario, workload, model.group(pending.pod.shape), &mut searched)
        };
        let certainty = work.lend(STEPS_PER_SEARCH, prove).unwrap_or(Certainty::Unproved);
        all.insert(workload, certainty);
    }
    all
}

struct Rivalry<'r, 'a> {
    plays: &'r Plays<'a>,
    known: &'r BTreeMap<&'a ObjectRef, Certainty>,
    work: &'r Work,
}

impl<'a> Rivalry<'_, 'a> {
    /// `searched` has the workloads that an earlier search has covered.
    fn certainty(
        &self,
        mut scenario: Scenario<'a>,
        workload: &'a ObjectRef,
        own: &Replicas<'_>,
        searched: &mut BTreeSet<&'a ObjectRef>,
    ) -> Result<Certainty, OutOfWork> {
        let lowest = scenario.groups.iter().map(|group| group.priority).min();
        let may_preempt = |group: &Replicas<'_>| group.preempts && Some(group.priority) > lowest;
        if may_preempt(own) {
            return Ok(Certainty::MayPreempt);
        }
        // Their failures prove nothing about the others.
        let is_excused = |group: &Replicas<'_>| {
            let known = group.workload.and_then(|id| self.known.get(id));
            group.doubt.is_some()
                || may_preempt(group)
                || known.is_some_and(|it| *it != Certainty::Unproved)
        };
        scenario.groups.retain(|group| group.on_drain != OnDrain::MayReturn);
        let mut rivals = BTreeSet::new();
        for group in &mut scenario.groups {
            match is_excused(group) {
                true => group.protection = Protection::None,
                false => rivals.extend(group.workload),
            }
        }
        let model = RollModel::new(&scenario, self.work)?;
        let failed = |id: &ObjectRef| self.plays.pending.get(id).map_or(0, |it| it.plays);
        let mut is_proved = self.plays.are_all(failed(workload)) && is_too_full(&model, workload);
        let always_fails = self.plays.are_all(rivals.iter().fold(0, |any, id| any | failed(id)));
        if !is_proved && always_fails && own.doubt.is_none() && !searched.contains(workload) {
            searched.extend(rivals);
            is_proved = !can_finish(&model, Rivals::Included, |it| !is_excused(it), self.work)?;
        }
        Ok(if is_proved { Certainty::Proved(Rivals::Included) } else { Certainty::Unproved })
    }
}

fn fails_alone(
    mut scenario: Scenario<'_>,
    workload: &ObjectRef,
    work: &Work,
) -> Result<bool, OutOfWork> {
    let is_own = |group: &Replicas<'_>| group.workload == Some(workload);
    let own = BTreeSet::from_iter(
        scenario.groups.iter().filter(|it| is_own(it)).flat_map(|it| it.protection.budget()),
    );
    for group in &mut scenario.groups {
        if group.protection.budget().is_some_and(|budget| !own.contains(budget)) {
            group.protection = Protection::None;
        }
    }
    Ok(!can_finish(&RollModel::new(&scenario, work)?, Rivals::LeftOut, is_own, work)?)
}

/// Whether all free room together, however it is shuffled, takes too few of the workload's pods
/// for one of its nodes to be drained. It needs no search, so it holds for a cluster of any size.
fn is_too_full(model: &RollModel<'_, '_>, workload: &ObjectRef) -> bool {
    let RollModel { scenario, scheduler, start, roles, .. } = model;
    let gains_room = scenario.nodes.iter().any(|(_, pool)| pool.strategy != Strategy::InPlace)
        || scenario
            .groups
            .iter()
            .any(|it| it.on_drain == OnDrain::Leaves || it.replacement.is_some());
    let is_own =
        |&shape: &usize| model.group(shape).workload == Some(workload) && roles[shape].is_ready;
    let own = Vec::from_iter((0..roles.len()).filter(is_own));
    let budget = own.first().and_then(|&shape| roles[shape].budget);
    let Some(budget) =
        budget.filter(|_| !gains_room && own.iter().all(|&it| roles[it].budget == budget))
    else {
        return false;
    };
    let most_on_a_node =
        start.pods.iter().map(|pods| pods.iter().copied().filter(is_own).count()).max();
    let must_be_placed =
        most_on_a_node.unwrap_or(0).saturating_sub(model.room[budget] as usize) as u32;
    own.iter().all(|&shape| {
        let mut totals: BTreeMap<&str, (Quantity, Quantity)> = BTreeMap::new();
        for (name, asked, free) in
            (0..start.pods.len()).flat_map(|host| scheduler.resources.room(start, shape, host))
        {
            let total = totals.entry(name).or_insert((asked, Quantity::ZERO));
            total.1 = total.1 + free.max(Quantity::ZERO);
        }
        totals.values().any(|&(asked, free)| free < asked.times(must_be_placed))
    })
}
