//! Simulates the node rollout, to find the workloads whose pods would not come back.
//!
//! # What is indexed by what
//!
//! A [`Scenario`] is the cluster as plain data: its nodes, each with the pool that says how it is
//! rolled, and its pods in *groups* of like ones. A [`RollModel`] makes a scenario ready to run:
//!
//! - A *node* of the scenario becomes one or more *hosts*: the node itself, the replacement that
//!   will join if its pool replaces nodes, and any spares. An *extra* node, which a platform adds
//!   only for the roll, is a node of the scenario too, and is absent at the start.
//! - A *group* becomes one or more *shapes*: its ready pods, its unready ones, and its
//!   replacements if those differ. A pod is nothing but a shape on a host.
//! - Workloads and budgets are numbered too.
//!
//! Each of these ids is a position in a list of the model, and means nothing in another model.
//!
//! # A play
//!
//! A *play* is one whole roll, pool by pool. It *prepares* a pool as its platform does, which may
//! add extra nodes and cordon all the old ones. It then cordons a batch of nodes, evicts their pods
//! as the budgets allow, places each replacement on a host that passes the scheduler's filters, and
//! goes on. The extra nodes are drained last. A seeded chance decides what is left open: the order
//! of the nodes, the choice of extra nodes, and which of the fitting hosts a pod gets. A workload
//! *fails* in a play if it stalls a drain or ends with fewer pods.
//!
//! Nodes and pods that cannot affect each other form separate *regions*, which are played apart. A
//! small region is played 32 times and a large one twice. In a large one, each workload that has
//! few nodes to choose from is also played *alone*, on a sample of those nodes, so that its
//! neighbours' size does not hide its failures.
//!
//! # From failures to errors
//!
//! A failure in only some plays is a risk. One in every play is an error, unless a way through
//! turns up. `proof` takes these steps:
//!
//! 1. An argument by *counting* shows that, while one node is drained, too few of the workload's
//!    pods can run for its budget. That holds in every order, and for a cluster of any size.
//! 2. Without such an argument, the region is played four times as often.
//! 3. A *search* then tries orders and choices one by one. If it finds a way through, the failure
//!    is a risk. If it finds none, it is an error, whether or not the search came to its end.
//!
//! Something that upgate cannot know, such as an autoscaler, also makes an error a risk, but only
//! if it could apply to that pod. `doubt_finder` decides that.
//!
//! # Bounds
//!
//! Work is counted in steps and not in time, so one snapshot gives one report on every machine.
//! Plays always run to their end. Each search has its own allowance. Only two allowances are
//! shared, and neither can change another workload's verdict: the one for compiling placement
//! rules, past which the costliest workloads are listed as not judged, and the one for trying
//! fixes, past which a finding gets general advice.

mod alone;
mod counting;
pub mod doubt;
mod doubt_finder;
pub mod fit;
pub mod itinerary;
mod likeness;
mod model;
pub mod outage;
mod play;
mod plays;
pub mod proof;
mod reading;
mod regions;
pub mod remedy;
mod scenario;
mod search;
mod shortlist;
mod state;
mod stuck_pod;
#[cfg(test)]
pub mod testing;
pub mod unplaced;

use std::collections::BTreeSet;

use self::{
    doubt::RollDoubt,
    doubt_finder::DoubtFinder,
    model::RollModel,
    outage::Outage,
    plays::Plays,
    regions::Regions,
    scenario::{OnDrain, Scenario},
    unplaced::Unplaced,
};
use super::{
    budget_state::BudgetStates, node_pools::NodePools, pod_summary::PodSummary,
    scheduler::work::Work,
};
use crate::{analysis::context::Context, k8s::identity::ObjectRef};

/// What compiling the placement rules of all pods may cost, and how much more for each pod.
const STEPS_FOR_RULES: usize = 40_000_000;
const STEPS_PER_POD: usize = 200;

fn steps_for_rules(cluster: &Scenario<'_>) -> Work {
    Work::new(STEPS_FOR_RULES + STEPS_PER_POD * cluster.pod_count())
}

#[derive(Default)]
pub struct Roll {
    pub unplaced: Vec<Unplaced>,
    pub outages: Vec<Outage>,
    /// The workloads that the default scheduler's filters do not decide on.
    pub not_modelled: BTreeSet<ObjectRef>,
    /// The workloads whose placement rules are past upgate's bound. The roll goes on without them.
    pub too_costly: BTreeSet<ObjectRef>,
}

impl Roll {
    pub fn of(context: &Context<'_>, summary: &PodSummary, budgets: &BudgetStates) -> Self {
        let pools = NodePools::of(context);
        let mut cluster = reading::scenario(context, &pools, summary, budgets);
        let mut roll = Self::default();
        for group in &cluster.groups {
            if group.on_drain == OnDrain::Returns && group.doubt == Some(RollDoubt::NotModelled) {
                roll.not_modelled.extend(group.workload.cloned());
            }
        }

        let work = steps_for_rules(&cluster);
        let regions = {
            let whole = RollModel::within(&cluster, &work);
            roll.too_costly = whole.too_costly_workloads().cloned().collect();
            Regions::of(&whole)
        };

        let doubts = DoubtFinder::new(&context.view, &pools);
        for region in regions.take_from(&mut cluster) {
            let model = RollModel::new(&region);
            let plays = Plays::of(&model);
            roll.outages.extend(outage::all(&model, &plays));
            roll.unplaced.extend(unplaced::all(&model, plays, &cluster.nodes, &doubts));
        }
        roll
    }
}
