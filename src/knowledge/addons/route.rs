//! The fewest upgrades that keep an add-on within its range all the way to the target.
//!
//! A version supports an unbroken run of releases. So nothing is gained by leaving a version before
//! its last release, and the only choice at that point is which version to go to.

use std::{cmp::Reverse, collections::HashMap};

use crate::k8s::version::KubeVersion;

#[derive(Clone, Debug, PartialEq)]
pub struct Route<V> {
    pub upgrades: Vec<AddonUpgrade<V>>,
    /// The first hop that none of the versions within reach supports.
    pub stuck_at: Option<KubeVersion>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AddonUpgrade<V> {
    pub version: V,
    pub timing: Timing,
    /// The last release on the way to the target that this version supports.
    pub lasts_until: KubeVersion,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timing {
    /// The new version supports the running release too.
    Now,
    /// The version before lasts until this release, and the new one supports it too.
    OnceOn(KubeVersion),
    /// No version supports both this release and the one before it.
    WithHop(KubeVersion),
}

/// `later` has the versions after the installed one, oldest first, and `first_hop` is the first
/// release that the installed one does not support.
pub fn fewest_upgrades<V: Clone>(
    later: &[V],
    supports: impl Fn(&V, KubeVersion) -> bool,
    running: KubeVersion,
    first_hop: KubeVersion,
    target: KubeVersion,
) -> Route<V> {
    let mut search = Search { later, supports, running, target, known: HashMap::new() };
    search.best_from(0, first_hop)
}

struct Search<'a, V, F> {
    later: &'a [V],
    supports: F,
    running: KubeVersion,
    target: KubeVersion,
    /// By the arguments of `best_from`.
    known: HashMap<(usize, u32), Route<V>>,
}

/// The least is the best, and an earlier field counts before a later one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    releases_not_reached: u32,
    hops_out_of_range: usize,
    upgrades: usize,
    has_to_wait: bool,
    first_lasts_until: Reverse<Option<KubeVersion>>,
}

impl<V: Clone, F: Fn(&V, KubeVersion) -> bool> Search<'_, V, F> {
    /// Among the versions from position `first` on, when `hop` needs one of them.
    fn best_from(&mut self, first: usize, hop: KubeVersion) -> Route<V> {
        if hop > self.target {
            return Route { upgrades: Vec::new(), stuck_at: None };
        }
        if let Some(known) = self.known.get(&(first, hop.0)) {
            return known.clone();
        }
        let mut best = Route { upgrades: Vec::new(), stuck_at: Some(hop) };
        for position in first..self.later.len() {
            let Some(upgrade) = self.upgrade_to(position, hop, first == 0) else { continue };
            let mut route = self.best_from(position + 1, KubeVersion(upgrade.lasts_until.0 + 1));
            route.upgrades.insert(0, upgrade);
            // Of equals the first stays, which is the smallest step.
            if self.cost(&route) < self.cost(&best) {
                best = route;
            }
        }
        self.known.insert((first, hop.0), best.clone());
        best
    }

    /// `None` if the version at this position does not support the hop.
    fn upgrade_to(
        &self,
        position: usize,
        hop: KubeVersion,
        is_first: bool,
    ) -> Option<AddonUpgrade<V>> {
        let version = &self.later[position];
        let supports = |release: &KubeVersion| (self.supports)(version, *release);
        let releases = (hop.0..=self.target.0).map(KubeVersion);
        let lasts_until = releases.take_while(supports).last()?;
        let before_hop = self.running.max(KubeVersion(hop.0.saturating_sub(1)));
        let timing = if is_first && supports(&self.running) {
            Timing::Now
        } else if supports(&before_hop) {
            Timing::OnceOn(before_hop)
        } else {
            Timing::WithHop(hop)
        };
        Some(AddonUpgrade { version: version.clone(), timing, lasts_until })
    }

    fn cost(&self, Route { upgrades, stuck_at }: &Route<V>) -> Cost {
        let is_with_hop = |upgrade: &&AddonUpgrade<V>| matches!(upgrade.timing, Timing::WithHop(_));
        Cost {
            releases_not_reached: stuck_at.map_or(0, |hop| self.target.0 - hop.0 + 1),
            hops_out_of_range: upgrades.iter().filter(is_with_hop).count(),
            upgrades: upgrades.len(),
            has_to_wait: upgrades.first().is_none_or(|first| first.timing != Timing::Now),
            first_lasts_until: Reverse(upgrades.first().map(|first| first.lasts_until)),
        }
    }
}
