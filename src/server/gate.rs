//! Judges one change against a view that lags, and that other replicas do not share.

use std::{collections::BTreeSet, time::Duration};

use futures::future::join_all;

use super::standard::Standard;
use crate::{
    cluster::{
        api::{Api, ApiError, found},
        cache::WatchCache,
        path,
    },
    config::Mode,
    finding::{Caveat, Finding, report::Report},
    k8s::{
        identity::{Kind, ObjectRef},
        object::Object,
    },
    snapshot::Snapshot,
    verdict::Change,
};

/// Longer than a watch on large CRDs lags.
const WATCH_LAG: Duration = Duration::from_millis(500);
/// Two rounds of reads and the wait above fit into the webhook's 5 s.
const LIVE_READ: Duration = Duration::from_millis(1500);
const MOST_LIVE_READS: usize = 8;

pub struct Gate {
    pub api: Api,
    pub cache: WatchCache,
    pub standard: Standard,
    pub mode: Mode,
}

/// `None` while the view has not synced.
pub async fn judge(gate: &Gate, change: &Change) -> Option<Report> {
    if gains_a_service(change) {
        tokio::time::sleep(WATCH_LAG).await;
    }
    let mut snapshot = gate.cache.synced_snapshot()?;
    let racing = newly_served(change).filter(|api| !is_closed_to_services(gate, &snapshot, api));
    let racing = racing.map(|api| api.id).collect();
    let mut fresh = refresh(gate, &mut snapshot, racing).await;
    let report = admit(gate, &snapshot, change);

    // A denial must not rest on an object that has since been repaired or deleted.
    let rested_on = errors(&report).flat_map(|finding| evidence(finding, change));
    let unproved: BTreeSet<ObjectRef> =
        rested_on.filter(|id| !fresh.contains(id)).cloned().collect();
    if unproved.is_empty() {
        return Some(report);
    }
    fresh.extend(refresh(gate, &mut snapshot, unproved).await);
    let mut report = admit(gate, &snapshot, change);
    let is_confirmed =
        |error: &Finding| evidence(error, change).into_iter().all(|id| fresh.contains(id));
    if !errors(&report).any(is_confirmed) {
        for finding in report.findings.iter_mut().filter(|finding| finding.is_error()) {
            finding.lower(&Caveat::Unconfirmed);
        }
    }
    Some(report)
}

fn admit(gate: &Gate, snapshot: &Snapshot, change: &Change) -> Report {
    let admit = || gate.standard.judge().admit(snapshot, change);
    // Other kinds have webhooks judged again, whose match conditions can hold up other reviews.
    let is_quick = [Kind::CRD, Kind::API_SERVICE].contains(&change.object.id.kind);
    if is_quick { admit() } else { tokio::task::block_in_place(admit) }
}

fn errors(report: &Report) -> impl Iterator<Item = &Finding> {
    report.findings.iter().filter(|finding| finding.is_error())
}

/// The watched objects, other than the written one, on which a denial rests.
fn evidence<'a>(finding: &'a Finding, change: &Change) -> Vec<&'a ObjectRef> {
    let is_about_a_budget = finding.object.kind == Kind::PDB;
    let mut evidence = Vec::new();
    // An old webhook configuration that the change arms, or the other budget of an overlap.
    if is_about_a_budget || Kind::WEBHOOKS.contains(&finding.object.kind) {
        evidence.push(&finding.object);
    }
    for id in &finding.related {
        let is_other_half_of_a_clash = [Kind::CRD, Kind::API_SERVICE].contains(&id.kind);
        let is_budget_or_workload = id.kind == Kind::PDB || Kind::WORKLOADS.contains(&id.kind);
        if is_other_half_of_a_clash || (is_about_a_budget && is_budget_or_workload) {
            evidence.push(id);
        }
    }
    evidence.retain(|id| **id != change.object.id);
    evidence
}

fn gains_a_service(change: &Change) -> bool {
    let has_service =
        |object: &Object| object.api_service().is_some_and(|api| api.service.is_some());
    has_service(&change.object) && !change.old.as_ref().is_some_and(has_service)
}

/// For each version that a CRD begins to serve, the APIService that would clash with it.
fn newly_served(change: &Change) -> impl Iterator<Item = Object> {
    let old = change.old.as_ref().and_then(Object::crd);
    change.object.crd().into_iter().flat_map(move |crd| {
        crd.served()
            .filter(move |version| !old.is_some_and(|old| old.serves(&version.name)))
            .map(|version| Object::any_backend_for(&crd.group, &version.name))
    })
}

/// Whether the gate already refuses `api`, on account of another CRD. Then none can have arrived
/// unseen, which spares all but the first CRD of an API their live read.
fn is_closed_to_services(gate: &Gate, snapshot: &Snapshot, api: &Object) -> bool {
    let change = Change { object: api.clone(), old: None, user: String::new() };
    gate.mode == Mode::Enforce
        && gate.cache.read(|state| state.stale.is_empty())
        && errors(&admit(gate, snapshot, &change)).next().is_some()
}

/// Reads objects live into this review's copy of the snapshot. Returns those that were answered.
async fn refresh(
    gate: &Gate,
    snapshot: &mut Snapshot,
    ids: BTreeSet<ObjectRef>,
) -> BTreeSet<ObjectRef> {
    let api = gate.api.with_timeout(LIVE_READ).once();
    let ids = Vec::from_iter(ids.into_iter().take(MOST_LIVE_READS));
    let answers = join_all(ids.iter().map(|id| read_live(&api, id))).await;
    let mut fresh = BTreeSet::new();
    for (id, answer) in ids.into_iter().zip(answers) {
        match answer {
            Ok(Some(object)) => snapshot.apply(object),
            Ok(None) => snapshot.delete(&id),
            Err(error) => {
                tracing::warn!(%error, "a live read failed");
                continue;
            }
        };
        fresh.insert(id);
    }
    fresh
}

/// `None` if the object does not exist.
async fn read_live(api: &Api, id: &ObjectRef) -> Result<Option<Object>, ApiError> {
    found(api.get(&path::object(id)).decoded(|json| Object::from_json(&id.kind, json)).await)
}
