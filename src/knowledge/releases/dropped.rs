//! What each release has dropped besides APIs: volume types, flags, feature gates and platforms.

use std::sync::LazyLock;

use super::rows;
use crate::k8s::version::{KubeVersion, Version, parse_version};

/// `release_notes.txt` says what each means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dropped {
    Volume(&'static str),
    Flag {
        component: &'static str,
        name: &'static str,
    },
    /// With a value, the gate is locked to the other one.
    Gate {
        name: &'static str,
        value: Option<bool>,
    },
    Dockershim,
    CgroupV1,
    Runtime {
        name: &'static str,
        least: &'static Version,
    },
    Etcd {
        least: &'static Version,
        next: &'static str,
    },
    SelinuxMount,
}

const TABLES: [&str; 2] = [include_str!("dropped_options.txt"), include_str!("release_notes.txt")];

static DROPPED: LazyLock<Vec<(KubeVersion, Dropped)>> = LazyLock::new(|| {
    let row = |words: Vec<&'static str>| {
        let (release, rest) = words.split_first()?;
        Some((release.parse().ok()?, Dropped::parse(rest)?))
    };
    let mut all: Vec<_> = TABLES.into_iter().flat_map(rows).filter_map(row).collect();
    all.sort();
    all
});

impl Dropped {
    fn parse(words: &[&'static str]) -> Option<Self> {
        let version = |text| parse_version(text).map(|version| &*Box::leak(Box::new(version)));
        Some(match *words {
            ["volume", field] => Self::Volume(field),
            ["flag", component, name] => Self::Flag { component, name },
            ["gate", setting] => match setting.split_once('=') {
                Some((name, value)) => Self::Gate { name, value: Some(value.parse().ok()?) },
                None => Self::Gate { name: setting, value: None },
            },
            ["dockershim"] => Self::Dockershim,
            ["cgroup-v1"] => Self::CgroupV1,
            ["runtime", name, least] => Self::Runtime { name, least: version(least)? },
            ["etcd", least, next] => Self::Etcd { least: version(least)?, next },
            ["selinux-mount"] => Self::SelinuxMount,
            _ => return None,
        })
    }

    pub fn refuses_gate(self, gate: &str, is_on: bool) -> bool {
        matches!(self, Self::Gate { name, value } if name == gate && value != Some(!is_on))
    }

    /// Each with the release that drops it, oldest first.
    pub fn all() -> impl Iterator<Item = (KubeVersion, Self)> {
        DROPPED.iter().copied()
    }

    /// The releases that drop a volume type, oldest first. It may be turned off before it is gone.
    pub fn releases_without(volume_type: &str) -> impl Iterator<Item = KubeVersion> {
        let is_that_type = move |lost| matches!(lost, Self::Volume(field) if field == volume_type);
        Self::all().filter_map(move |(release, lost)| is_that_type(lost).then_some(release))
    }

    /// What a component loses on its way from one release to another.
    pub fn between(
        from: KubeVersion,
        to: KubeVersion,
    ) -> impl Iterator<Item = (KubeVersion, Self)> {
        Self::all().filter(move |&(release, _)| from < release && release <= to)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_read() {
        assert_eq!(DROPPED.len(), TABLES.into_iter().flat_map(rows).count());
    }

    #[test]
    fn every_fact_that_was_read_names_its_source() {
        let facts = TABLES[1].lines().filter(|line| line.starts_with("1."));
        assert_eq!(Vec::from_iter(facts.filter(|line| !line.contains(" # "))), [""; 0]);
    }

    #[test]
    fn a_gate_is_refused_from_the_release_that_removes_or_locks_it() {
        let first_refusing = |gate, is_on| {
            let mut refusing = Dropped::all().filter(|(_, lost)| lost.refuses_gate(gate, is_on));
            refusing.next().map(|(release, _)| release.0)
        };
        // From when it is refused if off, and if on.
        for (gate, expected) in [
            ("InPlacePodVerticalScaling", [Some(35), None]),
            ("UserNamespacesSupport", [Some(36), None]),
            ("AnonymousAuthConfigurableEndpoints", [Some(34), Some(37)]),
            ("AuthorizeWithSelectors", [Some(34), Some(37)]),
            ("StructuredAuthenticationConfiguration", [Some(34), Some(37)]),
            ("WatchCacheInitializationPostStartHook", [Some(37), None]),
            ("DeclarativeValidationTakeover", [None, Some(37)]),
            ("EnvFiles", [Some(38), None]),
            ("KubeletTracing", [Some(34), Some(38)]),
            // Both were due to go by 1.37, and are still there.
            ("NodeSwap", [Some(34), None]),
            ("SystemdWatchdog", [Some(35), None]),
        ] {
            assert_eq!([false, true].map(|is_on| first_refusing(gate, is_on)), expected, "{gate}");
        }
    }

    #[test]
    fn a_hop_loses_what_its_target_drops() {
        let flag = Dropped::Flag { component: "kube-apiserver", name: "--cloud-provider" };
        let loses = |from, to| {
            Dropped::between(KubeVersion(from), KubeVersion(to)).any(|(_, lost)| lost == flag)
        };
        assert_eq!([loses(31, 32), loses(32, 33), loses(33, 34)], [false, true, false]);
    }
}
