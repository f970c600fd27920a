//! OpenShift's ClusterVersion.

use super::tool::Tool;
use crate::{
    k8s::{
        image::Image,
        version::{KubeVersion, Version, parse_version},
    },
    lazy_json::LazyJson,
    server::hold::{subject::HeldCluster, version::WantedVersion, write::word},
};

/// For each major version of OpenShift, the minor release of Kubernetes that its x.0 has.
const OPENSHIFT_STARTS: [(u64, u64); 2] = [(4, 13), (5, 36)];

pub const CLUSTER_VERSION: Tool = Tool {
    group: "config.openshift.io",
    resource: "clusterversions",
    wanted: desired_version,
    subject: |_| Some(HeldCluster::This),
};

/// The version of Kubernetes in a version of OpenShift.
fn of_openshift(text: &str) -> Option<Version> {
    let Version { major, minor, patch, .. } = parse_version(text)?;
    let (_, start) = OPENSHIFT_STARTS.into_iter().find(|&(known, _)| known == major)?;
    let version = Version::new(1, minor.checked_add(start)?, patch);
    KubeVersion::of(&version).is_some().then_some(version)
}

/// An update may name only an image. Without any update, the cluster wants what it has.
fn desired_version(cluster_version: LazyJson<'_>) -> Option<WantedVersion> {
    let update = cluster_version.at("spec.desiredUpdate");
    let status = cluster_version.get("status");
    version_of_release(update)
        .or_else(|| version_of_image(update, status))
        .or_else(|| version_of_release(status.get("desired")))
}

fn version_of_release(release: LazyJson<'_>) -> Option<WantedVersion> {
    WantedVersion::read(&word(release.get("version"))?, of_openshift)
}

/// The status may list the update's image with its version. Failing that, its tag may tell.
fn version_of_image(update: LazyJson<'_>, status: LazyJson<'_>) -> Option<WantedVersion> {
    let image = update.get("image").text().filter(|image| !image.is_empty())?;
    let has_that_image =
        |release: LazyJson<'_>| release.get("image").text().as_ref() == Some(&image);
    let conditional =
        status.get("conditionalUpdates").find(|update| has_that_image(update.get("release")));
    let releases = [
        status.get("availableUpdates").find(has_that_image),
        status.get("history").find(has_that_image),
        conditional.get("release"),
        status.get("desired"),
    ];
    let listed = releases.into_iter().find(|&release| has_that_image(release));
    listed
        .and_then(version_of_release)
        .or_else(|| of_openshift(Image::parse(&image).tag?).map(WantedVersion::Version))
        .or_else(|| word(update.get("image")).map(WantedVersion::Unreadable))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::hold::version::of_kubernetes;

    #[test]
    fn openshifts_versions_are_translated() {
        assert_eq!(of_openshift("4.17.3-x86_64"), of_kubernetes("1.30.3"));
        assert_eq!(of_openshift("5.0.1"), of_kubernetes("1.36.1"));
        assert_eq!(of_openshift("5.0.1"), of_openshift("4.23.1"));
        for unknown in ["6.0.0", "4.", "4.4294967295.0", "latest"] {
            assert_eq!(of_openshift(unknown), None, "{unknown}");
        }
    }
}
