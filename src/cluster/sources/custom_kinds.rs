//! Finds a custom kind among the cluster's CRDs, so that no request is made for one it lacks.

use crate::{cluster::reader::Reader, k8s::identity::Kind};

/// The kind in the version that the cluster stores, which needs no conversion to be read.
pub fn installed(reader: &Reader<'_>, group: &str, name: &str) -> Option<Kind> {
    // A dump may have a kind's objects without its CRD.
    let recorded = reader.api.recording().and_then(|recording| {
        recording.of_kind(&Kind::new(&format!("{group}/"), name))?.kind.clone()
    });
    if recorded.is_some() {
        return recorded;
    }
    let mut crds = reader.known.within(&Kind::CRD, group).filter_map(|object| object.crd());
    let crd = crds.find(|crd| crd.names.kind == name && crd.established_at.is_some())?;
    let version = crd.served().max_by_key(|version| version.storage)?;
    Some(Kind::new(&crd.api_version(&version.name), name))
}
