//! Which version of an add-on to go to, so that it is within its range before and after a hop.

use std::cmp::Reverse;

use super::{Addon, ranges::AddonVersion};
use crate::k8s::version::{KubeVersion, Version};

#[derive(Clone, Debug, PartialEq)]
pub struct AddonUpgrade {
    pub version: AddonVersion,
    pub timing: Timing,
    /// The last release on the way to the target that this version supports.
    pub lasts_until: KubeVersion,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timing {
    /// The new version supports the running release too.
    Now,
    /// The installed version lasts until this release, and the new one starts there.
    OnceOn(KubeVersion),
    /// No version supports both this release and the one before it.
    WithHop(KubeVersion),
}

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

    /// The upgrade that gets `installed` over the first hop that it does not support. `None` if it
    /// supports them all, or if the table has no version for that hop.
    pub fn upgrade_for(
        &self,
        installed: &Version,
        running: KubeVersion,
        target: KubeVersion,
    ) -> Option<AddonUpgrade> {
        let releases_from = |first: u32| (first..=target.0).map(KubeVersion);
        // With no hop ahead, the add-on only has to suit the release that the cluster is on.
        let mut hops = releases_from(target.0.min(running.0 + 1));
        let hop = hops.find(|&hop| !self.supports(installed, hop))?;
        let before_hop = running.max(KubeVersion(hop.0.saturating_sub(1)));

        let upgrade_to = |version: &Version| {
            let supported = releases_from(hop.0).take_while(|&at| self.supports(version, at));
            let timing = if self.supports(version, running) {
                Timing::Now
            } else if self.supports(version, before_hop) {
                Timing::OnceOn(before_hop)
            } else {
                Timing::WithHop(hop)
            };
            let version = AddonVersion(version.clone());
            Some(AddonUpgrade { version, timing, lasts_until: supported.last()? })
        };
        // The earlier it can be done the better. Then the fewest upgrades, then the smallest step.
        let merit = |upgrade: &AddonUpgrade| {
            let earliness = match upgrade.timing {
                Timing::Now => 2,
                Timing::OnceOn(_) => 1,
                Timing::WithHop(_) => 0,
            };
            (earliness, upgrade.lasts_until, Reverse(upgrade.version.clone()))
        };
        self.versions_after(installed).filter_map(upgrade_to).max_by_key(merit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::knowledge::addons::BUILT_IN;

    #[test]
    fn every_upgrade_of_every_row_keeps_the_add_on_in_its_range_across_the_hop() {
        let mut spanning = 0;
        for (row, installed) in
            BUILT_IN.iter().flat_map(|row| row.ranges.versions().map(move |version| (row, version)))
        {
            for running in (20..37).map(KubeVersion) {
                let hop = KubeVersion(running.0 + 1);
                let Some(upgrade) = row.upgrade_for(installed, running, hop) else { continue };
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
