//! Which versions of an add-on to go to, so that it is within its range before and after each hop.

use super::{
    Addon,
    ranges::AddonVersion,
    route::{Route, fewest_upgrades},
};
use crate::{
    k8s::version::{KubeVersion, Version},
    knowledge::upgrade_path::UpgradePath,
};

impl Addon {
    /// Whether `version` is stated for `release`, and not known to break on it.
    fn supports(&self, version: &Version, release: KubeVersion) -> bool {
        let breaks =
            self.breaks.iter().any(|known| known.from <= release && known.affects(version));
        self.ranges.allow(version, release) && !breaks
    }

    /// Those at which a range starts, or a break is mended.
    fn versions_after<'a>(&'a self, installed: &'a Version) -> impl Iterator<Item = &'a Version> {
        let mended = self.breaks.iter().map(|known| &known.before.0);
        self.ranges.versions().chain(mended).filter(move |&version| version > installed)
    }

    /// The first version from `installed` on that supports `release`.
    pub fn first_for(&self, installed: &Version, release: KubeVersion) -> Option<Version> {
        let candidates = self.versions_after(installed).chain([installed]);
        candidates.filter(|version| self.supports(version, release)).min().cloned()
    }

    /// The upgrades that get `installed` to the target. `None` if it needs none.
    pub fn route_for(
        &self,
        installed: &Version,
        running: KubeVersion,
        target: KubeVersion,
    ) -> Option<Route<AddonVersion>> {
        let mut hops = UpgradePath { running: Some(running), target: Some(target) }.hops();
        // With no hop ahead, the add-on only has to suit the release that the cluster is on.
        if hops.is_empty() {
            hops.push(target);
        }
        // No upgrade helps for the releases that it is too new for.
        let oldest = self.ranges.stated_for(installed).range().and_then(|range| range.oldest);
        let is_past =
            |hop: &&KubeVersion| Some(**hop) >= oldest && !self.supports(installed, **hop);
        let first_hop = *hops.iter().find(is_past)?;

        let mut later = Vec::from_iter(self.versions_after(installed).cloned().map(AddonVersion));
        later.sort();
        later.dedup();
        let supports = |version: &AddonVersion, release| self.supports(&version.0, release);
        Some(fewest_upgrades(&later, supports, running, first_hop, *hops.last()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::knowledge::addons::{BUILT_IN, route::Timing};

    #[test]
    fn every_upgrade_of_every_row_keeps_the_add_on_in_its_range_across_the_hop() {
        let mut spanning = 0;
        for (row, installed) in
            BUILT_IN.iter().flat_map(|row| row.ranges.versions().map(move |version| (row, version)))
        {
            for running in (20..37).map(KubeVersion) {
                let hop = KubeVersion(running.0 + 1);
                let Some(route) = row.route_for(installed, running, hop) else { continue };
                let Some(upgrade) = route.upgrades.first() else { continue };
                let spans = |version| row.supports(version, running) && row.supports(version, hop);
                let any_spans = row.versions_after(installed).any(spans);
                assert!(row.supports(&upgrade.version.0, hop), "{} {installed}", row.name);
                assert_eq!(spans(&upgrade.version.0), any_spans, "{} {installed}", row.name);
                assert_eq!(upgrade.timing == Timing::Now, any_spans, "{} {installed}", row.name);
                spanning += usize::from(any_spans);
            }
        }
        assert!(spanning > 1000, "{spanning}");
    }
}
