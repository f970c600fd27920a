//! Finds the workload clusters, and has each audited once per interval.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroup;
use kube::core::{DynamicObject, PartialObjectMeta};
use tokio::{task::JoinHandle, time::sleep};

use super::{
    audits::Audits,
    subject::{HeldCluster, WorkloadCluster},
    triggers::CLUSTER_GROUPS,
};
use crate::{
    cluster::{
        api::{Api, ApiError, found},
        list::{self, Paging},
        path,
        readiness::Readiness,
    },
    config::triggers::{TriggerRow, WhichCluster},
};

/// A resource whose objects each stand for a workload cluster.
struct ClusterResource<'a> {
    group: &'a str,
    name: &'a str,
    /// `None` unless the config names the resource.
    row: Option<&'a TriggerRow>,
}

pub async fn run(audits: Arc<Audits>, readiness: Arc<Readiness>) {
    let mut under_way: BTreeMap<HeldCluster, JoinHandle<()>> = BTreeMap::new();
    loop {
        readiness.wait().await;
        under_way.retain(|_, audit| !audit.is_finished());
        for (subject, uid) in discover(&audits).await {
            // A cluster that is still being audited sits this round out.
            under_way.entry(subject.clone()).or_insert_with(|| {
                let audits = audits.clone();
                tokio::spawn(async move { audits.audit_scheduled(&subject, uid).await })
            });
        }
        sleep(audits.interval).await;
    }
}

/// Each with its object's UID.
async fn discover(audits: &Audits) -> BTreeMap<HeldCluster, String> {
    let rows = audits.standard.config.triggers.iter();
    let rows = rows.filter(|row| row.cluster != Some(WhichCluster::This));
    let built_in =
        CLUSTER_GROUPS.map(|group| ClusterResource { group, name: "clusters", row: None });
    let configured =
        rows.map(|row| ClusterResource { group: &row.group, name: &row.resource, row: Some(row) });
    let resources = Vec::from_iter(built_in.into_iter().chain(configured));
    let mut subjects = BTreeMap::new();
    let mut is_complete = true;
    for resource in resources {
        match clusters_of(&audits.api, resource).await {
            Ok(clusters) => subjects.extend(clusters),
            Err(error) => {
                tracing::warn!(%error, "cannot list the workload clusters");
                is_complete = false;
            }
        }
    }
    if is_complete {
        audits.forget_all_but(&subjects);
    }
    subjects
}

async fn clusters_of(
    api: &Api,
    resource: ClusterResource<'_>,
) -> Result<Vec<(HeldCluster, String)>, ApiError> {
    let served =
        api.get(&format!("/apis/{}", path::escape(resource.group))).parsed::<APIGroup>().await;
    let Some(served) = found(served)? else { return Ok(Vec::new()) };
    let row = resource.row.cloned();
    let add = move |clusters: &mut Vec<(HeldCluster, String)>, json: &str| {
        let object: PartialObjectMeta<DynamicObject> =
            serde_json::from_str(json).map_err(|error| error.to_string())?;
        let namespace = object.metadata.namespace.as_deref();
        let name = object.metadata.name.as_deref().unwrap_or_default();
        let cluster = namespace.map(|within| WorkloadCluster::new(within, name, row.as_ref()));
        clusters.extend(cluster.map(HeldCluster::Workload).zip(object.metadata.uid));
        Ok(())
    };
    // The preferred version comes first, but need not have every resource of the group.
    for version in served.versions {
        let collection = path::collection(&version.group_version, &path::escape(resource.name), "");
        let listed =
            list::fold_pages(api, &collection, Paging::METADATA, Vec::new(), add.clone()).await;
        if let Some(listed) = found(listed)? {
            return Ok(listed.state);
        }
    }
    Ok(Vec::new())
}
