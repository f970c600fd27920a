//! Versions as the upgrade tools write them.

use crate::k8s::version::{KubeVersion, Version, parse_version};

/// Takes `1.35`, `v1.35.2` and `v1.35.2+k3s1`.
pub fn of_kubernetes(text: &str) -> Option<Version> {
    parse_version(text).filter(|version| KubeVersion::of(version).is_some())
}

/// What an object asks for.
#[derive(Clone, Debug, PartialEq)]
pub enum WantedVersion {
    Version(Version),
    /// kubeadm does not say where it is going.
    NextRelease,
    Unreadable(String),
}

impl WantedVersion {
    pub fn read(text: &str, parse: fn(&str) -> Option<Version>) -> Option<Self> {
        let unreadable = || Self::Unreadable(text.into());
        (!text.is_empty()).then(|| parse(text).map_or_else(unreadable, Self::Version))
    }

    pub fn version(&self) -> Option<Version> {
        if let Self::Version(version) = self { Some(version.clone()) } else { None }
    }

    pub fn release(&self) -> Option<KubeVersion> {
        KubeVersion::of(&self.version()?)
    }
}

/// What a write means for a cluster.
#[derive(Debug, PartialEq)]
pub enum VersionChange {
    /// A rollback, or the rest of an upgrade that has begun. Holding it would strand the cluster.
    Free,
    Patch,
    Upgrade(KubeVersion),
}

impl VersionChange {
    /// `before` is what the object asked for until now, and `to` is `None` for the next release.
    pub fn of(before: Option<&Version>, to: Option<&Version>, running: KubeVersion) -> Self {
        let Some((to, release)) = to.zip(to.and_then(KubeVersion::of)) else {
            return Self::Upgrade(KubeVersion(running.0.saturating_add(1)));
        };
        match before {
            // What the object asked for before may never have been carried out.
            _ if release > running => Self::Upgrade(release),
            _ if release < running => Self::Free,
            Some(before) if to <= before || to.minor > before.minor => Self::Free,
            _ => Self::Patch,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_move_to_a_later_minor_than_runs_is_an_upgrade() {
        let upgrade = |minor| VersionChange::Upgrade(KubeVersion(minor));
        for (before, to, step) in [
            ("v1.33.4", "v1.34.0", upgrade(34)),
            ("", "v1.34.0+k3s1", upgrade(34)),
            ("v1.33.4", "1.36", upgrade(36)),
            ("v1.34.0", "v1.35.0", upgrade(35)),
            ("", "", upgrade(34)),
            ("v1.33.4", "v1.33.10", VersionChange::Patch),
            ("", "v1.33.5", VersionChange::Patch),
            ("v1.34.0", "v1.34.1", upgrade(34)),
            ("v1.33.10", "v1.33.4", VersionChange::Free),
            ("v1.35.0", "v1.34.0", upgrade(34)),
            ("", "V1.34.1", upgrade(34)),
            ("v1.34.0", "v1.33.4", VersionChange::Free),
            ("", "v1.32.0", VersionChange::Free),
            ("v1.32.3", "v1.33.4", VersionChange::Free),
        ] {
            let [before, wanted] = [before, to].map(of_kubernetes);
            assert_eq!(
                VersionChange::of(before.as_ref(), wanted.as_ref(), KubeVersion(33)),
                step,
                "{before:?} to {to}"
            );
        }
    }
}
