//! The releases of Kubernetes that an add-on's makers state for each of its versions.

use std::{collections::BTreeMap, fmt};

use serde::Deserialize;

use crate::k8s::version::{KubeVersion, Version, parse_version};

/// In order of version. Each range holds from its version up to the next one.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "BTreeMap<AddonVersion, ReleaseRange>")]
pub struct Ranges(Box<[(Version, ReleaseRange)]>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct AddonVersion(pub Version);

/// Such as `1.31-1.34`. Either end may be left open.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct ReleaseRange {
    pub oldest: Option<KubeVersion>,
    pub newest: Option<KubeVersion>,
}

/// Where a version of an add-on stands in its row.
#[derive(Clone, Debug, PartialEq)]
pub enum Stated {
    Range(ReleaseRange),
    /// The row starts at a later version.
    OlderThanTable {
        first: AddonVersion,
    },
    /// The row ends at an earlier version, which has this range.
    NewerThanTable {
        last: ReleaseRange,
    },
    /// The makers state no ranges.
    Nothing,
}

/// The newest release that a version supports.
#[derive(Clone, Debug, PartialEq)]
pub struct Ceiling {
    pub release: KubeVersion,
    /// Set if the version's own range has no end, and this later version's has. Makers who wrote
    /// "1.21 or later" did not mean releases that not even their next version supports.
    pub of_later_version: Option<AddonVersion>,
}

impl Ranges {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn versions(&self) -> impl Iterator<Item = &Version> {
        self.0.iter().map(|(version, _)| version)
    }

    pub fn stated_for(&self, version: &Version) -> Stated {
        let (Some((first, _)), Some((last, _))) = (self.0.first(), self.0.last()) else {
            return Stated::Nothing;
        };
        let Some(&(_, range)) = self.0.iter().rfind(|(from, _)| from <= version) else {
            return Stated::OlderThanTable { first: AddonVersion(first.clone()) };
        };
        // A range without an end holds for later versions too. One with an end moves on with them.
        let is_later_minor = (version.major, version.minor) > (last.major, last.minor);
        if is_later_minor && range.newest.is_some() {
            Stated::NewerThanTable { last: range }
        } else {
            Stated::Range(range)
        }
    }

    pub fn ceiling_of(&self, version: &Version) -> Option<Ceiling> {
        if let Some(release) = self.stated_for(version).range()?.newest {
            return Some(Ceiling { release, of_later_version: None });
        }
        let mut later = self.0.iter().filter(|(from, _)| from > version);
        later.find_map(|(from, range)| {
            let of_later_version = Some(AddonVersion(from.clone()));
            Some(Ceiling { release: range.newest?, of_later_version })
        })
    }

    /// False for a version that has no range.
    pub fn allow(&self, version: &Version, release: KubeVersion) -> bool {
        let Some(range) = self.stated_for(version).range() else { return false };
        range.oldest.is_none_or(|oldest| oldest <= release)
            && self.ceiling_of(version).is_none_or(|ceiling| release <= ceiling.release)
    }
}

impl Stated {
    pub fn range(&self) -> Option<ReleaseRange> {
        match self {
            Self::Range(range) => Some(*range),
            _ => None,
        }
    }
}

impl From<BTreeMap<AddonVersion, ReleaseRange>> for Ranges {
    fn from(ranges: BTreeMap<AddonVersion, ReleaseRange>) -> Self {
        Self(ranges.into_iter().map(|(version, range)| (version.0, range)).collect())
    }
}

impl TryFrom<String> for AddonVersion {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        parse_version(&text)
            .map(Self)
            .ok_or_else(|| format!("{text:?} is not a version such as 1.2"))
    }
}

/// `1.2` stands for every patch of that version.
impl fmt::Display for AddonVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Version { major, minor, patch: 0, .. } => write!(f, "{major}.{minor}"),
            version => write!(f, "{version}"),
        }
    }
}

impl TryFrom<String> for ReleaseRange {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let end = |end: &str| match end.trim() {
            "" => Ok(None),
            release => release.parse().map(Some),
        };
        let (oldest, newest) = text
            .split_once('-')
            .ok_or_else(|| format!("{text:?} is not a range such as 1.31-1.34, 1.31- or -1.34"))?;
        Ok(Self { oldest: end(oldest)?, newest: end(newest)? })
    }
}

impl fmt::Display for ReleaseRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.oldest, self.newest) {
            (Some(oldest), Some(newest)) if oldest == newest => write!(f, "{newest}"),
            (Some(oldest), Some(newest)) => write!(f, "{oldest} to {newest}"),
            (Some(oldest), None) => write!(f, "{oldest} or later"),
            (None, Some(newest)) => write!(f, "up to {newest}"),
            (None, None) => f.write_str("any release"),
        }
    }
}
