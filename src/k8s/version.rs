//! Kubernetes' releases, and the versions of other programs.

use std::{fmt, str::FromStr};

/// A minor release: `KubeVersion(34)` is 1.34.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KubeVersion(pub u32);

impl FromStr for KubeVersion {
    type Err = String;

    /// Takes `1.34` as well as `v1.34.3-eks-1`.
    fn from_str(text: &str) -> Result<Self, String> {
        let minor = text.trim().trim_start_matches(['v', 'V']).strip_prefix("1.");
        let minor = minor.and_then(|rest| rest.split(['.', '+', '-']).next()?.parse().ok());
        minor
            .map(KubeVersion)
            .ok_or_else(|| format!("{text:?} is not a Kubernetes version such as 1.34"))
    }
}

impl fmt::Display for KubeVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

impl serde::Serialize for KubeVersion {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vendors_version_strings_parse() {
        for text in ["1.34", "v1.34.3", "v1.34.1-eks-113cf36", "v1.34.1+k3s1", "1.34+", "V1.34.1 "]
        {
            assert_eq!(text.parse(), Ok(KubeVersion(34)));
        }
        assert!("34".parse::<KubeVersion>().is_err());
    }
}
