//! Which of the Secrets and ConfigMaps that pods need are gone, or lack a key. No value is kept.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, de::IgnoredAny};
use smol_str::SmolStr;

use crate::{
    analysis::rollout::{
        node_drains::NodeDrains, pod_groups::pod_groups, pod_summary::PodSummary,
        replacement::replacements,
    },
    cluster::{api::ApiError, list::Paging, path, reader::Reader},
    k8s::{identity::ObjectRef, pod_template::DataStore, wire::Metadata},
    snapshot::{Snapshot, replacements::MissingData, view::View},
};

/// Some keys of each of some Secrets or ConfigMaps.
type Keys = BTreeMap<ObjectRef, BTreeSet<SmolStr>>;

/// An object can take 1 MiB.
const PAGING: Paging = Paging { size: 100, metadata_only: false };

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    metadata: Metadata,
    data: Option<BTreeMap<SmolStr, IgnoredAny>>,
    binary_data: Option<BTreeMap<SmolStr, IgnoredAny>>,
}

impl Stored {
    fn has_key(&self, key: &SmolStr) -> bool {
        self.data.iter().chain(&self.binary_data).any(|entries| entries.contains_key(key))
    }
}

/// The objects that some replacement needs, each with the keys that are asked for by name.
fn needed(snapshot: &Snapshot) -> BTreeMap<DataStore, Keys> {
    let view = View::new(snapshot);
    let mut needed: BTreeMap<DataStore, Keys> = BTreeMap::new();
    let groups = pod_groups(&view, &PodSummary::of(&view, &NodeDrains::default()));
    for replacement in replacements(&view, &groups) {
        for reference in replacement.template.iter().flat_map(|template| &template.data) {
            let of_store = needed.entry(reference.store).or_default();
            let keys = of_store.entry(reference.id(replacement.controller.namespace()));
            keys.or_default().extend(reference.keys.iter().cloned());
        }
    }
    needed
}

pub async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let mut missing = MissingData::default();
    for (store, needed) in needed(reader.known) {
        let needed = Arc::new(needed);
        let wanted = needed.clone();
        let existing = reader.names(&store.kind(), move |id| wanted.contains_key(id)).await;
        let Some(existing) = existing else { continue };
        let unlisted = needed.keys().filter(|id| !existing.contains(id));
        missing.objects.extend(unlisted.filter(|id| reader.is_known_to_be_gone(id)).cloned());

        // Keys take a list of the whole objects, so that is made only if some key is needed.
        if needed.values().any(|keys| !keys.is_empty()) {
            missing.keys.extend(missing_keys(reader, store, needed).await.unwrap_or_default());
        }
    }
    reader.found.observe(missing);
    Ok(())
}

async fn missing_keys(
    reader: &mut Reader<'_>,
    store: DataStore,
    needed: Arc<Keys>,
) -> Option<Keys> {
    let is_dump = reader.api.recording().is_some();
    let add = move |missing: &mut Keys, json: &str| {
        let mut stored: Stored = serde_json::from_str(json)?;
        // People take the data out of a dump before they share it.
        if is_dump && stored.data.iter().chain(&stored.binary_data).all(BTreeMap::is_empty) {
            return Ok(());
        }
        let id = std::mem::take(&mut stored.metadata).id(&store.kind());
        for key in needed.get(&id).into_iter().flatten().filter(|key| !stored.has_key(key)) {
            missing.entry(id.clone()).or_default().insert(key.clone());
        }
        Ok(())
    };
    // Helm's revisions are most of the bytes, and no pod reads one.
    let kind = store.kind();
    let collection = path::with_query(&path::all(&kind), "labelSelector", "owner!=helm");
    reader.fold(&kind, (&collection, PAGING), add).await
}
