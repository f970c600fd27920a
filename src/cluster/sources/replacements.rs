//! What would refuse a replacement pod. Each list is made only if some controller needs it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{events, exemptions, kubevirt, longhorn};
use crate::{
    analysis::rollout::{
        node_drains::NodeDrains, pod_groups::pod_groups, pod_summary::PodSummary,
        replacement::replacements,
    },
    cluster::{api::ApiError, list::Paging, path, reader::Reader},
    k8s::{identity::ObjectRef, pod_template::Dependency, volume::claim_id, wire::Metadata},
    snapshot::{
        Snapshot,
        replacements::{
            ExemptControllers, FailedCreations, LostClaims, MissingObjects, OperatorState,
        },
        view::View,
    },
};

/// What the pods and controllers that were read leave open.
#[derive(Default)]
struct Questions {
    /// The controllers that have fewer pods than they want.
    short_of_pods: BTreeSet<ObjectRef>,
    /// The objects that templates name, and that may be gone.
    named: BTreeMap<Dependency, BTreeSet<ObjectRef>>,
}

impl Questions {
    fn of(snapshot: &Snapshot) -> Self {
        let view = View::new(snapshot);
        let mut questions = Self::default();
        let groups = pod_groups(&view, &PodSummary::of(&view, &NodeDrains::default()));
        for replacement in replacements(&view, &groups) {
            if replacement.is_short {
                questions.short_of_pods.insert(replacement.controller.clone());
            }
            for (reference, id) in replacement.references() {
                questions.named.entry(reference.dependency).or_default().insert(id);
            }
        }
        questions
    }
}

/// A list that fails leaves a gap, and counts as having found nothing wrong.
pub async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let Questions { short_of_pods, named } = Questions::of(reader.known);
    let events = events::latest(reader, "reason=FailedCreate", short_of_pods).await;
    reader.found.observe(FailedCreations(events.unwrap_or_default()));

    let missing = missing_objects(reader, named).await;
    reader.found.observe(missing);

    let lost = lost_claims(reader).await;
    reader.found.observe(LostClaims(lost.unwrap_or_default()));

    let exempt = exemptions::exempt_controllers(reader).await;
    reader.found.observe(ExemptControllers(exempt));

    let machines = kubevirt::machines(reader).await.unwrap_or_default();
    let state = OperatorState {
        unmovable_machines: machines.unmovable,
        migrating_machines: machines.migrating,
        last_replicas: longhorn::last_replicas(reader).await.unwrap_or_default(),
    };
    reader.found.observe(state);
    Ok(())
}

async fn missing_objects(
    reader: &mut Reader<'_>,
    named: BTreeMap<Dependency, BTreeSet<ObjectRef>>,
) -> MissingObjects {
    let mut missing = MissingObjects::default();
    for (dependency, ids) in named {
        let ids = Arc::new(ids);
        let wanted = ids.clone();
        let existing = reader.names(&dependency.kind(), move |id| wanted.contains(id)).await;
        if let Some(existing) = existing {
            missing.looked_for.insert(dependency);
            missing.ids.extend(
                ids.difference(&existing).filter(|id| reader.is_known_to_be_gone(id)).cloned(),
            );
        }
    }
    missing
}

/// The claims that pods use, and that are gone or being deleted.
async fn lost_claims(reader: &mut Reader<'_>) -> Option<BTreeSet<ObjectRef>> {
    let sets = View::new(reader.known).pod_sets().iter();
    let used = sets.flat_map(|set| set.claims.iter().map(|name| claim_id(&set.namespace, name)));
    let used = Arc::new(BTreeSet::from_iter(used));
    let kind = used.first()?.kind.clone();

    let wanted = used.clone();
    let add = move |intact: &mut BTreeSet<ObjectRef>, json: &str| {
        let metadata = Metadata::of_object(&mut serde_json::Deserializer::from_str(json))?;
        if metadata.deletion_timestamp.is_none() {
            let namespace = metadata.namespace.unwrap_or_default();
            let id = claim_id(&namespace, &metadata.name.unwrap_or_default());
            intact.extend(wanted.get(&id).cloned());
        }
        Ok(())
    };
    let intact = reader.fold(&kind, (&path::all(&kind), Paging::METADATA), add).await?;
    Some(used.difference(&intact).filter(|id| reader.is_known_to_be_gone(id)).cloned().collect())
}
