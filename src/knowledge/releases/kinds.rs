//! Every kind that has been built in since 1.15, in each of its API versions.

use std::{cmp::Reverse, sync::LazyLock};

use super::rows;
use crate::k8s::version::KubeVersion;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BuiltInKind {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub resource: &'static str,
    pub first: KubeVersion,
    /// The first release that cannot serve it.
    pub removed: Option<KubeVersion>,
}

/// A kind in an API version that some release no longer serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RemovedApi {
    pub release: KubeVersion,
    pub api_version: &'static str,
    pub kind: &'static str,
}

/// The group whose kinds all moved to other groups.
const EXTENSIONS: &str = "extensions";

static KINDS: LazyLock<Vec<BuiltInKind>> = LazyLock::new(|| {
    let kind = |words: Vec<&'static str>| {
        let [api_version, kind, resource, first, ref end @ ..] = words[..] else { return None };
        let removed = end.first().map(|release| release.parse()).transpose().ok()?;
        Some(BuiltInKind { api_version, kind, resource, first: first.parse().ok()?, removed })
    };
    rows(include_str!("builtin_kinds.txt")).filter_map(kind).collect()
});

fn split(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

impl BuiltInKind {
    pub fn all() -> impl Iterator<Item = &'static Self> + Clone {
        KINDS.iter()
    }

    pub fn group(&self) -> &'static str {
        split(self.api_version).0
    }

    pub fn version(&self) -> &'static str {
        split(self.api_version).1
    }

    /// Whether `release` serves it, or can be told to.
    pub fn is_in(&self, release: KubeVersion) -> bool {
        self.first <= release && self.removed.is_none_or(|removed| release < removed)
    }

    pub fn is_stable(&self) -> bool {
        !self.version().contains("alpha") && !self.version().contains("beta")
    }

    pub fn removal(&self) -> Option<RemovedApi> {
        Some(RemovedApi { release: self.removed?, api_version: self.api_version, kind: self.kind })
    }

    /// Stable before beta before alpha, and then the newest.
    fn preference(&self) -> impl Ord + use<> {
        (self.is_stable(), self.version().contains("beta"), self.version())
    }
}

/// The versions of the kind that `api_version` names `kind`.
fn versions_of(api_version: &str, kind: &str) -> impl Iterator<Item = &'static BuiltInKind> {
    let group = split(api_version).0;
    KINDS
        .iter()
        .filter(move |row| row.kind == kind && (group == EXTENSIONS || group == row.group()))
}

impl RemovedApi {
    pub fn find(api_version: &str, kind: &str) -> Option<Self> {
        let in_version = || KINDS.iter().filter(|row| row.api_version == api_version);
        if let Some(row) = in_version().find(|row| row.kind == kind) {
            return row.removal();
        }
        // Old manifests also name versions that their kind never had, such as an apps/v1beta1
        // ReplicaSet. Those go when the last kind of that version does.
        let last = in_version().min_by_key(|row| row.removed.map(Reverse))?;
        let kind = versions_of(api_version, kind).next()?.kind;
        Some(Self { kind, ..last.removal()? })
    }

    /// The version to move to for `target`, one that `running` has too if there is any.
    pub fn successor(
        self,
        running: Option<KubeVersion>,
        target: KubeVersion,
    ) -> Option<&'static BuiltInKind> {
        let target = target.max(self.release);
        let served = versions_of(self.api_version, self.kind).filter(|row| row.is_in(target));
        served.max_by_key(|row| (running.is_none_or(|now| row.is_in(now)), row.preference()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn removal(api_version: &str, kind: &str) -> Option<u32> {
        RemovedApi::find(api_version, kind).map(|api| api.release.0)
    }

    #[test]
    fn every_row_is_read() {
        assert_eq!(KINDS.len(), rows(include_str!("builtin_kinds.txt")).count());
    }

    /// The releases are those of Kubernetes' Deprecated API Migration Guide.
    #[test]
    fn removal_goes_by_kind() {
        for (api_version, kind, minor) in [
            ("extensions/v1beta1", "Deployment", 16),
            ("apps/v1beta2", "StatefulSet", 16),
            ("extensions/v1beta1", "Ingress", 22),
            ("networking.k8s.io/v1beta1", "Ingress", 22),
            ("storage.k8s.io/v1beta1", "StorageClass", 22),
            ("batch/v1beta1", "CronJob", 25),
            ("policy/v1beta1", "PodSecurityPolicy", 25),
            ("autoscaling/v2beta2", "HorizontalPodAutoscaler", 26),
            ("flowcontrol.apiserver.k8s.io/v1beta1", "FlowSchema", 26),
            ("storage.k8s.io/v1beta1", "CSIStorageCapacity", 27),
            ("flowcontrol.apiserver.k8s.io/v1beta2", "FlowSchema", 29),
            ("flowcontrol.apiserver.k8s.io/v1beta3", "FlowSchema", 32),
        ] {
            assert_eq!(removal(api_version, kind), Some(minor), "{api_version} {kind}");
        }
    }

    #[test]
    fn a_version_that_a_kind_never_had_goes_with_that_version() {
        assert_eq!(removal("apps/v1beta1", "ReplicaSet"), Some(16));
        assert_eq!(removal("extensions/v1beta1", "StatefulSet"), Some(22));
    }

    #[test]
    fn other_kinds_are_left_alone() {
        assert_eq!(removal("apps/v1", "Deployment"), None);
        assert_eq!(removal("autoscaling/v1", "HorizontalPodAutoscaler"), None);
        assert_eq!(removal("example.com/v1beta1", "Ingress"), None);
        assert_eq!(removal("networking.k8s.io/v1alpha1", "SomeCustomResource"), None);
    }

    #[test]
    fn no_stable_version_has_been_removed() {
        assert!(BuiltInKind::all().all(|row| !row.is_stable() || row.removed.is_none()));
    }

    #[test]
    fn the_successor_suits_both_releases_where_one_does() {
        let successor = |api_version, kind, running: Option<u32>, target| {
            let api = RemovedApi::find(api_version, kind).unwrap();
            api.successor(running.map(KubeVersion), KubeVersion(target)).map(|row| row.api_version)
        };
        let ingress = successor("extensions/v1beta1", "Ingress", None, 34);
        assert_eq!(ingress, Some("networking.k8s.io/v1"));
        let scaler = successor("autoscaling/v2beta2", "HorizontalPodAutoscaler", None, 30);
        assert_eq!(scaler, Some("autoscaling/v2"));
        assert_eq!(successor("events.k8s.io/v1beta1", "Event", None, 30), Some("events.k8s.io/v1"));
        assert_eq!(successor("extensions/v1beta1", "PodSecurityPolicy", None, 30), None);
        let claim = |running| successor("resource.k8s.io/v1alpha3", "ResourceClaim", running, 34);
        assert_eq!(claim(None), Some("resource.k8s.io/v1"));
        assert_eq!(claim(Some(33)), Some("resource.k8s.io/v1beta2"));
    }
}
