//! When a dump was taken, and of which release, as its objects show it.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use memchr::memmem;

use crate::{
    cluster::recording::Recording,
    k8s::{
        component::{self, API_SERVER},
        identity::Kind,
        image::Image,
        version::{KubeVersion, parse_version},
    },
    lazy_json::LazyJson,
};

/// The resources in which Kubernetes itself notes the present time, with those fields.
const CLOCKS: [(&str, &[&str]); 4] = [
    ("nodes", &["creationTimestamp", "lastHeartbeatTime", "lastTransitionTime"]),
    ("pods", &["creationTimestamp", "lastTransitionTime", "startedAt", "finishedAt"]),
    ("events", &["lastTimestamp"]),
    ("leases.coordination.k8s.io", &["renewTime"]),
];

/// The latest time in the dump. A kubelet reports at least every five minutes, so that is about
/// when the dump was taken.
pub fn latest_time(recording: &Recording) -> Option<Timestamp> {
    let mut latest = None;
    for (resource, fields) in CLOCKS {
        let Some(recorded) = recording.kinds.get(resource) else { continue };
        for field in fields {
            let key = format!("\"{field}\":");
            let finder = memmem::Finder::new(&key);
            for json in recorded.objects.values() {
                let values = finder.find_iter(json.as_bytes()).map(|at| &json[at + key.len()..]);
                latest = latest.max(values.filter_map(time_at_start_of).max());
            }
        }
    }
    latest
}

fn time_at_start_of(json: &str) -> Option<Timestamp> {
    let (text, _) = json.trim_start().strip_prefix('"')?.split_once('"')?;
    text.parse().ok()
}

pub struct InferredVersion {
    pub git_version: String,
    /// True if only the kubelets told, which may be older than the control plane.
    pub is_from_kubelets: bool,
}

/// For a dump that does not state the API server's version.
pub fn inferred_version(recording: &Recording) -> Option<InferredVersion> {
    let kubelet = newest(
        recording
            .all(&Kind::NODE)
            .filter_map(|json| LazyJson::parse(json).at("status.nodeInfo.kubeletVersion").text()),
    );
    let Some(server) = newest(api_server_tags(recording)) else {
        return Some(InferredVersion { git_version: kubelet?, is_from_kubelets: true });
    };
    // A kubelet's version has the vendor's suffix as the API server gives it, and a tag cannot.
    let same = kubelet.filter(|kubelet| parse_version(kubelet) == parse_version(&server));
    Some(InferredVersion { git_version: same.unwrap_or(server), is_from_kubelets: false })
}

fn newest(versions: impl Iterator<Item = String>) -> Option<String> {
    let readable = versions.filter(|version| version.parse::<KubeVersion>().is_ok());
    readable.max_by_key(|version| parse_version(version))
}

fn api_server_tags(recording: &Recording) -> impl Iterator<Item = String> {
    let pods =
        recording.of_kind(&Kind::POD).into_iter().flat_map(|pods| pods.within("kube-system"));
    let pods = pods.filter(|(key, _)| key.name.starts_with(API_SERVER));
    let specs = pods.filter_map(|(_, json)| serde_json::from_str::<Pod>(json).ok()?.spec);
    specs.flat_map(|spec| spec.containers).filter_map(|container| {
        let image = container.image?;
        component::named(&container.name, &image).filter(|name| *name == API_SERVER)?;
        Image::parse(&image).tag.map(String::from)
    })
}
