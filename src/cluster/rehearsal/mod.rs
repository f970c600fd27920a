//! Asks the API server, by dry runs, what it would make of an upgrade's writes.

mod dry_run;
mod pods;
mod stage;
mod trial;
mod writes;

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};

use self::{pods::RehearsedWorkload, stage::Rehearser};
use super::{
    kinds::{self, Part},
    reader::Reader,
};
use crate::{
    analysis::rollout::{
        pod_summary::PodSummary,
        replacement::{BUILT_IN_CONTROLLERS, DryRun, PodDryRuns, Rehearsal, Replacements},
    },
    k8s::{
        identity::{Kind, ObjectRef},
        refusal::{Refusal, RefusalCause},
    },
};

const REQUESTS_AT_ONCE: usize = 8;

pub async fn rehearse(reader: &mut Reader<'_>) -> Rehearsal {
    let (snapshot, stage) = (reader.snapshot.clone(), Rehearser::new(reader.api));
    let mut rehearsal = Rehearsal::default();
    // Without pods there is no verdict anyway.
    if let Some((census, replacements)) = snapshot.observed().zip(snapshot.observed()) {
        rehearsal.trials = workloads(reader, &stage, census, replacements).await;
    }
    (reader.progress)("the rehearsal of the API server's writes");
    rehearsal.refused_writes = writes::rehearse(&stage, &snapshot, reader.path()).await;
    for gap in stage.into_gaps() {
        reader.gap(gap.subject, gap.cause, gap.reason);
    }
    let has_met_a_limit = |trials: &PodDryRuns| {
        matches!(
            trials.creation,
            DryRun::Refused(Refusal { cause: RefusalCause::LimitRange, .. }, _)
        )
    };
    if rehearsal.trials.values().any(has_met_a_limit) {
        let names = kinds::names(reader, &Kind::new("v1", "LimitRange")).await;
        rehearsal.limit_ranges = names.unwrap_or_default();
    }
    rehearsal
}

async fn workloads(
    reader: &mut Reader<'_>,
    stage: &Rehearser<'_>,
    census: &PodSummary,
    replacements: &Replacements,
) -> BTreeMap<ObjectRef, PodDryRuns> {
    let trial_pods = trial_pods(reader, replacements).await;
    let with_quota: BTreeSet<&str> = replacements.quotas.keys().map(ObjectRef::namespace).collect();
    let subjects: Vec<RehearsedWorkload<'_>> = (replacements.all.iter())
        .map(|replacement| RehearsedWorkload {
            replacement,
            group: census.groups.get(&replacement.controller),
            from_template: trial_pods.get(&replacement.controller).map(|json| &**json),
            has_quota: with_quota.contains(replacement.workload.namespace()),
        })
        .collect();
    let subjects = &subjects;
    let mut answers = stream::iter(0..subjects.len())
        .map(|nth| async move { (nth, pods::rehearse(stage, &subjects[nth]).await) })
        .buffer_unordered(REQUESTS_AT_ONCE);
    let mut all = BTreeMap::new();
    while let Some((nth, trials)) = answers.next().await {
        all.insert(subjects[nth].replacement.controller.clone(), trials);
        (reader.progress)(&format!("the rehearsal: {} of {} workloads", all.len(), subjects.len()));
    }
    all
}

/// By controller, as JSON text, which is several times smaller than a tree.
async fn trial_pods(
    reader: &mut Reader<'_>,
    replacements: &Replacements,
) -> BTreeMap<ObjectRef, Box<str>> {
    let mut all = BTreeMap::new();
    for (kind, _) in BUILT_IN_CONTROLLERS {
        let wanted: BTreeSet<ObjectRef> = (replacements.all.iter())
            .filter(|it| it.has_template && it.controller.kind == kind)
            .map(|it| it.controller.clone())
            .collect();
        if wanted.is_empty() {
            continue;
        }
        let (snapshot, own_kind) = (reader.snapshot.clone(), kind.clone());
        let wanted = std::sync::Arc::new(wanted);
        let add = move |pods: &mut BTreeMap<ObjectRef, Box<str>>, json: &str| {
            let id = kinds::id_in(&own_kind, json)?;
            if wanted.contains(&id) {
                let group = snapshot.observed::<PodSummary>().and_then(|it| it.groups.get(&id));
                let replaced = group.map(|group| (&*group.sample.name, &group.added_labels));
                let pod = trial::from_template(&own_kind, &serde_json::from_str(json)?, replaced);
                pods.extend(pod.map(|pod| (id, pod.to_string().into())));
            }
            Ok(())
        };
        all.extend(kinds::fold(reader, &kind, Part::Whole, add).await.unwrap_or_default());
    }
    all
}
