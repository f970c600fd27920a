//! Cases from seeds, and what each calls for if its nodes stay.

use fastrand::Rng;

use super::case::{Case, Change, Limit, Mark, PodBudget, PoolBudget, Selects};

/// `usual` with this chance in ten, and else any of the others.
fn pick<T: Copy>(rng: &mut Rng, usual: T, chance: u32, others: &[T]) -> T {
    if rng.u32(..10) < chance { usual } else { others[rng.usize(..others.len())] }
}

pub fn case(seed: u64) -> Case {
    let rng = &mut Rng::with_seed(seed);
    Case {
        name: format!("case{seed:03}"),
        replicas: rng.u32(1..=3),
        cpu: pick(rng, "500m", 4, &["1500m", "3"]),
        is_spread: rng.u32(..4) == 0,
        selects: {
            use Selects::*;
            pick(rng, AnyNode, 4, &[LabelOfPool, LabelSetByHand, InstanceType, InstanceType, Zone])
        },
        mark: {
            use Mark::*;
            pick(rng, None, 7, &[Node, Pod, PodOfDaemonSet, PodOfJob, PodForADay, PodForASecond])
        },
        pod_budget: {
            use PodBudget::*;
            pick(rng, None, 6, &[Open, Open, Shut, ShutOverDaemonSet, ShutOverTolerantPods])
        },
        pool_budget: {
            use PoolBudget::*;
            let others =
                [All, Zero, ZeroForDrift, ZeroForOtherReasons, ZeroAllDay, ZeroNow, ZeroLater];
            pick(rng, Default, 7, &others)
        },
        limit: {
            use Limit::*;
            pick(rng, None, 6, &[Ample, Reached, Reached, NodesReached, Exceeded, Zero])
        },
        change: {
            use Change::*;
            let others = [ClassDeleted, LabelDropped, Tainted, OnlyLarger, OnlySmaller, OtherZone];
            pick(rng, None, 7, &others)
        },
        expires: rng.u32(..4) == 0,
        has_drain_limit: rng.u32(..4) == 0,
        has_spare_pool: rng.u32(..7) == 0,
    }
}

/// Something about a case that can keep its nodes.
pub struct Obstacle {
    /// What a finding that names it says.
    pub words: &'static str,
    /// False if it ends by itself, or if the instance types or the packing of pods decide.
    pub is_certain: bool,
}

impl Case {
    pub fn obstacles(&self) -> Vec<Obstacle> {
        let mut obstacles = Vec::new();
        let mut add = |is_there: bool, words, is_certain| {
            obstacles.extend(is_there.then_some(Obstacle { words, is_certain }));
        };
        let is_shut = [PoolBudget::Zero, PoolBudget::ZeroForDrift, PoolBudget::ZeroAllDay];
        add(is_shut.contains(&self.pool_budget), "has a budget of 0", !self.expires);
        add(self.pool_budget == PoolBudget::ZeroNow, "has a budget of 0", false);
        add(self.mark == Mark::Node, "each has the annotation", !self.expires);
        if !self.has_drain_limit {
            let words = "runs there with the annotation";
            add([Mark::Pod, Mark::PodOfDaemonSet].contains(&self.mark), words, true);
            add([Mark::PodOfJob, Mark::PodForADay].contains(&self.mark), words, false);
            let is_shut =
                [PodBudget::Shut, PodBudget::ShutOverDaemonSet].contains(&self.pod_budget);
            add(is_shut, "PodDisruptionBudget", true);
        }

        let is_alone = !self.has_spare_pool;
        let is_by_hand = self.selects == Selects::LabelSetByHand;
        add(is_by_hand, "the label by-hand", true);
        add(self.limit == Limit::Zero, "over its limit", is_alone);
        add(self.limit == Limit::Exceeded, "over its limit", false);
        match (self.change, self.selects) {
            (Change::None, _) => {}
            (Change::ClassDeleted, _) => add(true, "NodeClassReady=False", is_alone),
            (Change::Tainted, _) => add(true, "the taint gpu", is_alone),
            (Change::LabelDropped, selects) => {
                add(selects == Selects::LabelOfPool, "the label tier", is_alone);
            }
            (Change::OnlyLarger | Change::OnlySmaller, Selects::InstanceType)
            | (Change::OtherZone, Selects::Zone) => add(true, "allows no", is_alone),
            _ => add(true, "no longer allows", false),
        }
        obstacles
    }
}
