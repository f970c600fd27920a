//! What lists alone tell of the replacement pods.

mod controllers;
mod operators;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use self::controllers::{Candidate, FailedCreate};
use super::{
    kinds::{Part, fold, id_in, id_of, names},
    reader::Reader,
};
use crate::{
    analysis::rollout::{
        pod_summary::PodSummary,
        replacement::{BUILT_IN_CONTROLLERS, Replacement, Replacements},
    },
    k8s::{
        identity::{Kind, ObjectRef},
        metered,
        pod_spec::NodeSelector,
        quota::Quota,
        refusal::{Dependency, Refusal, RefusalCause},
        wire::{Metadata, Wire},
    },
    text::shorten,
};

/// A controller that is refused tries again within 1,000 s, and then writes another Event.
const EVENT_IS_CURRENT: SignedDuration = SignedDuration::from_mins(20);
const LONGEST_EVENT: usize = 2048;

pub async fn read(reader: &mut Reader<'_>, census: &PodSummary) -> Replacements {
    let mut candidates = candidates(reader, census).await;
    find_failed_creations(reader, &mut candidates).await;
    find_missing(reader, &mut candidates).await;
    let all: Vec<Replacement> = candidates.into_iter().map(|it| it.replacement).collect();
    let quotas = if all.is_empty() { BTreeMap::new() } else { quotas(reader).await };
    Replacements {
        all,
        quotas,
        local_claims: local_claims(reader, census).await,
        unmovable_machines: operators::unmovable_machines(reader).await.unwrap_or_default(),
        last_replicas: operators::last_replicas(reader).await.unwrap_or_default(),
    }
}

/// One for each controller that wants pods, and for each other group of pods.
async fn candidates(reader: &mut Reader<'_>, census: &PodSummary) -> Vec<Candidate> {
    let (mut all, mut listed_kinds) = (Vec::new(), Vec::new());
    for (kind, _) in BUILT_IN_CONTROLLERS {
        let (snapshot, own_kind) = (reader.snapshot.clone(), kind.clone());
        let add = move |all: &mut Vec<Candidate>, json: &str| {
            if let Some(census) = snapshot.observed() {
                all.extend(Candidate::of_controller(&own_kind, json, census)?);
            }
            Ok(())
        };
        if let Some(found) = fold(reader, &kind, Part::Whole, add).await {
            all.extend(found);
            listed_kinds.push(kind);
        }
    }
    let found: BTreeSet<_> = all.iter().map(|it| it.replacement.controller.clone()).collect();
    for (key, group) in census.groups.iter().filter(|(key, _)| !found.contains(key)) {
        let is_expected = key.kind != Kind::NAMESPACE && !listed_kinds.contains(&key.kind);
        all.push(Candidate {
            replacement: Replacement { is_expected, ..Replacement::new(key, &group.workload) },
            dependencies: if is_expected { group.dependencies.clone() } else { Vec::new() },
            is_short: false,
        });
    }
    all
}

async fn find_missing(reader: &mut Reader<'_>, candidates: &mut [Candidate]) {
    for dependency in Dependency::ALL {
        let names_one = |it: &Candidate| it.dependencies.iter().any(|own| own.0 == dependency);
        if !candidates.iter().any(names_one) {
            continue;
        }
        let Some(existing) = names(reader, &dependency.kind()).await else { continue };
        for Candidate { replacement, dependencies, .. } in candidates.iter_mut() {
            let namespace = replacement.workload.namespace();
            let is_missing = |name: &str| !existing.contains(&dependency.named(namespace, name));
            let named = dependencies.iter().filter(|(own, _)| *own == dependency);
            replacement.missing.extend(named.filter(|(_, name)| is_missing(name)).cloned());
            // The list is newer than the controller's last attempt.
            replacement.reported.take_if(
                |refusal| matches!(refusal.cause, RefusalCause::Missing(own, _) if own == dependency),
            );
        }
    }
}

async fn find_failed_creations(reader: &mut Reader<'_>, candidates: &mut [Candidate]) {
    if !candidates.iter().any(|candidate| candidate.is_short) {
        return;
    }
    let since = Timestamp::now().checked_sub(EVENT_IS_CURRENT).ok();
    let short = candidates.iter().filter(|it| it.is_short).map(|it| &it.replacement.controller);
    let short: Arc<BTreeSet<ObjectRef>> = Arc::new(short.cloned().collect());
    let add = move |latest: &mut BTreeMap<ObjectRef, (_, String)>, json: &str| {
        let event: FailedCreate = serde_json::from_str(json)?;
        if !short.contains(&event.controller()) {
            return Ok(());
        }
        let entry = latest.entry(event.controller()).or_insert((since, String::new()));
        if event.last_timestamp >= entry.0 {
            *entry = (event.last_timestamp, shorten(&event.message, LONGEST_EVENT).into());
        }
        Ok(())
    };
    let failures = Part::WithField("reason=FailedCreate");
    let latest = fold(reader, &Kind::new("v1", "Event"), failures, add).await.unwrap_or_default();
    for Candidate { replacement, .. } in candidates.iter_mut().filter(|it| it.is_short) {
        let event = latest.get(&replacement.controller).filter(|event| !event.1.is_empty());
        replacement.reported = event.map(|(_, message)| Refusal::read(message));
    }
}

async fn quotas(reader: &mut Reader<'_>) -> BTreeMap<ObjectRef, Quota> {
    let add = |quotas: &mut BTreeMap<ObjectRef, Quota>, json: &str| {
        quotas.insert(
            id_in(&Kind::RESOURCE_QUOTA, json)?,
            metered::from_str(json, metered::NAMESPACED)?,
        );
        Ok(())
    };
    fold(reader, &Kind::RESOURCE_QUOTA, Part::Whole, add).await.unwrap_or_default()
}

async fn local_claims(reader: &mut Reader<'_>, census: &PodSummary) -> Vec<ObjectRef> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Volume {
        claim_ref: Metadata,
        node_affinity: NodeAffinity,
    }

    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct NodeAffinity {
        required: NodeSelector,
    }

    if census.guarded_claims.is_empty() {
        return Vec::new();
    }
    let add = |claims: &mut Vec<ObjectRef>, json: &str| {
        let volume = serde_json::from_str::<Wire<Volume>>(json)?.spec;
        if volume.node_affinity.required.only_node().is_some() {
            claims.push(id_of(&Kind::new("v1", "PersistentVolumeClaim"), volume.claim_ref));
        }
        Ok(())
    };
    fold(reader, &Kind::new("v1", "PersistentVolume"), Part::Whole, add).await.unwrap_or_default()
}
