//! Which of the Secrets and ConfigMaps that pods need are gone, or lack a key. No value is kept.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, de::IgnoredAny};
use smol_str::SmolStr;

use crate::{
    analysis::rollout::{pod_summary::PodSummary, replacement::replacements},
    cluster::{api::ApiError, list::Paging, path, reader::Reader},
    k8s::{identity::ObjectRef, pod_template::DataStore, wire::Metadata},
    snapshot::{Snapshot, replacements::MissingData, view::View},
};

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

fn needed(snapshot: &Snapshot) -> BTreeMap<DataStore, Keys> {
    let (mut needed, view) = (BTreeMap::<_, Keys>::new(), View::new(snapshot));
    for replacement in replacements(&view, &PodSummary::of(&view)) {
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
        let (kind, needed) = (store.kind(), Arc::new(needed));
        let wanted = needed.clone();
        let Some(existing) = reader.names(&kind, move |id| wanted.contains_key(id)).await else {
            continue;
        };
        missing.objects.extend(needed.keys().filter(|id| !existing.contains(id)).cloned());
        if needed.values().all(BTreeSet::is_empty) {
            continue;
        }
        let add = move |lacking: &mut Keys, json: &str| {
            let Stored { metadata, data, binary_data } = serde_json::from_str(json)?;
            let id = metadata.id(&store.kind());
            let has =
                |key: &&SmolStr| data.iter().chain(&binary_data).any(|it| it.contains_key(*key));
            let absent = needed.get(&id).into_iter().flatten().filter(|key| !has(key));
            let absent = BTreeSet::from_iter(absent.cloned());
            lacking.extend((!absent.is_empty()).then_some((id, absent)));
            Ok(())
        };
        // Helm's revisions are most of the bytes, and no pod reads one.
        let collection = path::with_query(&path::all(&kind), "labelSelector", "owner!=helm");
        missing
            .keys
            .extend(reader.fold(&kind, (&collection, PAGING), add).await.into_iter().flatten());
    }
    reader.found.observe(missing);
    Ok(())
}
