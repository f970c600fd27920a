//! The way from the release that a cluster runs to the one that it is judged against.

use crate::k8s::version::KubeVersion;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct UpgradePath {
    /// `None` offline.
    pub running: Option<KubeVersion>,
    pub target: Option<KubeVersion>,
}

/// Far more than any cluster is behind, so that a mistyped target costs no time.
const MOST_HOPS: usize = 100;

impl UpgradePath {
    /// An audit's, which without a target is to the next minor release.
    pub fn audited(running: Option<KubeVersion>, target: Option<KubeVersion>) -> Self {
        let next = running.map(|release| KubeVersion(release.0.saturating_add(1)));
        Self { running, target: target.or(next) }
    }

    /// Each release that an API server is upgraded to, in order. Offline that is the target, or
    /// without one every known release.
    pub fn hops(self) -> Vec<KubeVersion> {
        match (self.running, self.target) {
            (Some(running), Some(target)) => {
                (running.0..=target.0).skip(1).take(MOST_HOPS).map(KubeVersion).collect()
            }
            (Some(_), None) => Vec::new(),
            (None, Some(target)) => vec![target],
            (None, None) => KubeVersion::known().collect(),
        }
    }

    /// The running release, then the hops.
    pub fn releases(self) -> Vec<KubeVersion> {
        self.running.into_iter().chain(self.hops()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_minor_release_is_skipped_and_a_downgrade_has_no_hop() {
        let hops = |running, target| {
            UpgradePath { running: Some(KubeVersion(running)), target: Some(KubeVersion(target)) }
                .hops()
        };
        assert_eq!(hops(30, 33), [31, 32, 33].map(KubeVersion));
        assert_eq!([hops(34, 34), hops(34, 30)], [[]; 2]);
    }
}
