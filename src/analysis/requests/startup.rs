//! What an upgraded API server writes through admission as it starts.

use super::{
    recorded::{STARTUP, StartupWrite},
    request::{Actor, Impact, KUBE_SYSTEM, Request, RequestNamespace},
    shapes::{self, CLUSTER_RBAC, LEASE, NAMESPACED_RBAC, create_and_update},
};
use crate::{
    k8s::{
        labels::{KnownLabels, Labels},
        request::Shape,
        version::KubeVersion,
    },
    knowledge::{releases::BuiltIn, upgrade_path::UpgradePath},
    snapshot::view::View,
};

const API_SERVICE: Shape = shapes::global("apiregistration.k8s.io", "apiservices", "APIService");

/// The writes of each release that `path` starts. Without a target, that is the next one.
///
/// Those whose refusal stops the server have `Impact::Startup`, and the rest `SystemObject`.
pub fn requests(view: &View, path: UpgradePath) -> Vec<Request> {
    let next = path.running.map(|running| KubeVersion(running.0 + 1));
    let mut requests = Vec::new();
    for release in (UpgradePath { target: path.target.or(next), ..path }).hops() {
        let mut rows = STARTUP.iter().filter(|row| row.release == release).peekable();
        let writes = match rows.peek() {
            Some(_) => rows.filter(|row| !is_identity(row)).map(|row| seen(view, row)).collect(),
            None => assumed(view, release),
        };
        requests
            .extend(writes.into_iter().map(|write| Request { release: Some(release), ..write }));
    }
    requests.extend(STARTUP.iter().rfind(|row| is_identity(row)).map(|row| {
        row.write.request(view, Impact::SystemObject, Actor::ApiServer, "the API server's identity")
    }));
    requests
}

/// Every release writes this Lease, and goes on doing so.
fn is_identity(row: &StartupWrite) -> bool {
    row.write.shape.resource == LEASE.resource && !row.is_vital
}

fn seen(view: &View, row: &'static StartupWrite) -> Request {
    let impact = if row.is_vital { Impact::Startup } else { Impact::SystemObject };
    row.write.request(view, impact, Actor::ApiServer, &purpose(row.write.name, row.release))
}

fn purpose(name: Option<&str>, release: KubeVersion) -> String {
    format!("{}as {release} starts", name.map(|name| format!("{name}, ")).unwrap_or_default())
}

/// Of the hops between the releases that upgate supports.
fn is_written_by_every_hop(shape: Shape) -> bool {
    let mut hops = KubeVersion::known()
        .skip(1)
        .map(|release| Vec::from_iter(STARTUP.iter().filter(|row| row.release == release)));
    hops.all(|rows| rows.is_empty() || rows.iter().any(|row| row.write.shape == shape))
}

/// Every release so far has written RBAC objects, and an APIService for each new API version.
fn assumed(view: &View, release: KubeVersion) -> Vec<Request> {
    let system = RequestNamespace::find(view, KUBE_SYSTEM);
    let request = |shape: Shape, key: &str, value: &str| Request {
        namespace: shape.namespaced.then(|| system.clone()),
        labels: KnownLabels::all(Labels::default().with(key, value)),
        doubt: (!is_written_by_every_hop(shape))
            .then(|| format!("upgate has not seen what an API server of {release} writes")),
        ..Request::new(Impact::Startup, shape, Actor::ApiServer, &purpose(None, release))
    };
    let rbac = CLUSTER_RBAC.into_iter().chain(NAMESPACED_RBAC).flat_map(create_and_update);
    let rbac = rbac.map(|shape| request(shape, "kubernetes.io/bootstrapping", "rbac-defaults"));
    let before = KubeVersion(release.0.saturating_sub(1));
    let has_new_api = release.built_in().any(|api @ (_, served)| {
        served == BuiltIn::Always && !before.built_in().any(|old| old == api)
    });
    let registration = has_new_api
        .then(|| request(API_SERVICE, "kube-aggregator.kubernetes.io/automanaged", "onstart"));
    rbac.chain(registration).collect()
}
