//! Asks the API server, by dry runs, what it would make of an upgrade's writes.

mod dry_run;
mod installer;
mod new_pod;
mod plan_job;
mod pods;
mod rehearser;
mod writes;

use std::{collections::BTreeMap, sync::Arc};

use futures::{StreamExt, stream};

use self::{new_pod::ReplacedPod, rehearser::Rehearser};
use super::{
    api::ApiError,
    list::Paging,
    path,
    reader::{AT_ONCE, Reader},
};
use crate::{
    analysis::rollout::{
        node_drains::NodeDrains,
        pod_groups::pod_groups,
        pod_summary::PodSummary,
        replacement::{BUILT_IN_CONTROLLERS, Replacement, replacements},
    },
    k8s::{
        identity::{Kind, ObjectRef},
        refusal::RefusalCause,
        wire::id_in,
    },
    snapshot::{
        pods::Pods,
        rehearsal::{DryRun, PodDryRuns, Rehearsal},
        view::View,
    },
};

pub async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let known = reader.known;
    let path = reader.path();
    let rehearser = Rehearser::new(reader.api);
    let mut rehearsal = Rehearsal { target: path.target, ..Rehearsal::default() };
    // Without pods there is no verdict anyway.
    if known.observed::<Pods>().is_some() {
        let groups = pod_groups(
            &View::new(known),
            &PodSummary::of(&View::new(known), &NodeDrains::default()),
        );
        let all = replacements(&View::new(known), &groups);
        rehearsal.pods = workloads(reader, &rehearser, &all).await;
    }
    (reader.progress)("the rehearsal of the API server's writes");
    rehearsal.refused_writes = writes::rehearse(&rehearser, known, path).await;
    rehearsal.installer = installer::rehearse(&rehearser, known).await;
    for gap in rehearser.into_gaps() {
        reader.gap(gap.subject, gap.cause, gap.reason);
    }
    // Such a refusal does not name its LimitRange, so the finding takes the name from a list.
    if is_refused_by_limit_range(&rehearsal) {
        let names = reader.names(&Kind::new("v1", "LimitRange"), |_| true).await;
        rehearsal.limit_ranges = names.unwrap_or_default();
    }
    reader.found.observe(rehearsal);
    Ok(())
}

fn is_refused_by_limit_range(rehearsal: &Rehearsal) -> bool {
    let of_pods = rehearsal.pods.values().filter_map(|dry_runs| match &dry_runs.creation {
        DryRun::Refused(refusal, _) => Some(refusal),
        _ => None,
    });
    let of_installer = rehearsal.installer.refused.iter().map(|step| &step.refusal);
    of_pods.chain(of_installer).any(|refusal| refusal.cause == RefusalCause::LimitRange)
}

async fn workloads(
    reader: &mut Reader<'_>,
    rehearser: &Rehearser<'_>,
    all: &[Replacement<'_>],
) -> BTreeMap<ObjectRef, PodDryRuns> {
    let new_pods = &new_pods(reader, all).await;
    let rehearse = |nth: usize| async move {
        let new_pod = new_pods.get(all[nth].controller).map(|json| &**json);
        (nth, pods::rehearse(rehearser, &all[nth], new_pod).await)
    };
    let mut answers = stream::iter(0..all.len()).map(rehearse).buffer_unordered(AT_ONCE);
    let mut done = BTreeMap::new();
    while let Some((nth, runs)) = answers.next().await {
        done.insert(all[nth].controller.clone(), runs);
        (reader.progress)(&format!("the rehearsal: {} of {} workloads", done.len(), all.len()));
    }
    done
}

/// By controller, as JSON text, which is several times smaller than a tree. A snapshot keeps no
/// whole template, so the controllers are listed again.
async fn new_pods(
    reader: &mut Reader<'_>,
    replacements: &[Replacement<'_>],
) -> BTreeMap<ObjectRef, Box<str>> {
    let mut all = BTreeMap::new();
    for (kind, _) in BUILT_IN_CONTROLLERS {
        let wanted: BTreeMap<ObjectRef, Option<ReplacedPod>> = replacements
            .iter()
            .filter(|replacement| replacement.has_own_template)
            .filter(|replacement| replacement.controller.kind == kind)
            .map(|replacement| {
                (replacement.controller.clone(), replacement.group.map(ReplacedPod::of))
            })
            .collect();
        if wanted.is_empty() {
            continue;
        }
        let wanted = Arc::new(wanted);
        let listed_kind = kind.clone();
        let add = move |pods: &mut BTreeMap<ObjectRef, Box<str>>, json: &str| {
            let id = id_in(&listed_kind, json)?;
            let Some(replaced) = wanted.get(&id) else { return Ok(()) };
            let controller = serde_json::from_str(json)?;
            if let Some(pod) = new_pod::from_template(&listed_kind, &controller, replaced.as_ref())
            {
                pods.insert(id, pod.to_string().into());
            }
            Ok(())
        };
        let pods = reader.fold(&kind, (&path::all(&kind), Paging::WHOLE), add).await;
        all.extend(pods.unwrap_or_default());
    }
    all
}
