//! What `status` reads, and when.
//!
//! It reads everything once. After that, watches keep the nodes, pods and their like current. The
//! other inputs are read again only while the outcome may turn on them.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio::time::sleep;

use super::outage::{ReadFailure, ReadOutage, check_readiness};
use crate::{
    cli::{outcome::CliError, session::Session, ticker::Ticker},
    cluster::{
        api::{Api, ApiError},
        cloud::CloudDepth,
        gather::{Needs, gather},
        live,
    },
    k8s::identity::Kind,
    snapshot::{
        Snapshot,
        cloud::CloudState,
        inputs::{GapCause, Input},
        replacements::FailedCreations,
    },
};

pub const TICK: Duration = Duration::from_secs(1);
/// Each look at the cloud starts a program for each pool, and counts against the account's limits.
const CLOUD_INTERVAL: SignedDuration = SignedDuration::from_mins(1);
/// No watch shows a pool that stops, and the list of NodeClaims is as long as that of the nodes.
const POOLS_INTERVAL: SignedDuration = SignedDuration::from_secs(30);

/// What `--since` compares, and no watch reports.
const COMPARED: [Input; 4] =
    [Input::Endpoints, Input::OpenApiV2, Input::OpenApiV3, Input::Objects(Kind::JOB)];
/// What shows whether a refused pod would still be refused, whether an operator could move a pod,
/// and whether a fix that ends a pod would destroy its volume.
const BEHIND_A_STALL: [Input; 5] = [
    Input::Objects(Kind::VOLUME),
    Input::Objects(Kind::RESOURCE_QUOTA),
    Input::Objects(Kind::POLICY_BINDING),
    Input::Objects(Kind::MUTATING_BINDING),
    Input::Replacements,
];

fn only(inputs: Vec<Input>) -> Needs {
    let mut needs = Needs::only(inputs);
    needs.wants_failed_jobs = true;
    needs
}

/// What the end of an upgrade is judged by.
fn of_the_end(session: &Session, compares: bool) -> Vec<Input> {
    let mut inputs = vec![Input::Platform];
    inputs.extend(session.config_input());
    if compares {
        inputs.extend(COMPARED);
    }
    inputs
}

pub fn everything(session: &Session, compares: bool) -> Needs {
    let mut inputs = of_the_end(session, compares);
    inputs.extend(live::KINDS.iter().cloned().map(Input::Objects));
    inputs.extend([Input::Version, Input::PODS, Input::PodEvents, Input::Objects(Kind::CRD)]);
    inputs.push(Input::Pools);
    inputs.extend(BEHIND_A_STALL);
    only(inputs)
}

pub struct Reread {
    /// No node has yet to be upgraded, or the watch is about to end.
    pub is_near_the_end: bool,
    pub is_stalled: bool,
    pub compares: bool,
}

impl Reread {
    pub fn needs(&self, session: &Session, snapshot: &Snapshot) -> Needs {
        let mut inputs = Vec::from_iter(unread(snapshot).cloned());
        if self.is_stalled || is_older(snapshot, &Input::Pools, POOLS_INTERVAL) {
            inputs.push(Input::Pools);
        }
        if self.is_near_the_end {
            inputs.extend(of_the_end(session, self.compares));
        }
        if self.is_stalled || has_refused_pods(snapshot) {
            inputs.extend(BEHIND_A_STALL);
        }
        if is_cloud_due(snapshot) {
            return only(inputs).asking_cloud(&session.connection, CloudDepth::Pools, true);
        }
        only(inputs)
    }
}

/// A cloud that was skipped, or has never answered, is left alone.
fn is_cloud_due(snapshot: &Snapshot) -> bool {
    snapshot.observed::<CloudState>().is_some() && is_older(snapshot, &Input::Cloud, CLOUD_INTERVAL)
}

fn is_older(snapshot: &Snapshot, input: &Input, age: SignedDuration) -> bool {
    snapshot.read_at(input).is_some_and(|read_at| Timestamp::now().duration_since(read_at) >= age)
}

/// The inputs whose last read failed, and might not fail again.
pub fn unread(snapshot: &Snapshot) -> impl Iterator<Item = &Input> {
    let gaps = snapshot.gaps();
    let failed = gaps.filter(|(_, gap)| matches!(gap.cause, GapCause::Failed | GapCause::Refused));
    failed.map(|(input, _)| input)
}

fn has_refused_pods(snapshot: &Snapshot) -> bool {
    let mut replica_sets = snapshot.all(&Kind::REPLICA_SET).filter_map(|object| object.workload());
    replica_sets.any(|replica_set| replica_set.failed_creation.is_some())
        || snapshot.observed::<FailedCreations>().is_some_and(|events| !events.0.is_empty())
}

pub async fn first(api: &Api, needs: &Needs, ticker: &Ticker<'_>) -> Result<Snapshot, ApiError> {
    gather(api, needs, &*ticker.spinner(), Snapshot::default()).await
}

/// The same for a watch, which may be started while the API server restarts.
pub async fn first_when_ready(
    api: &Api,
    needs: &Needs,
    ticker: &mut Ticker<'_>,
) -> Result<Snapshot, CliError> {
    let mut outage = ReadOutage::default();
    loop {
        match try_first(api, needs, ticker).await {
            Ok(snapshot) => return Ok(snapshot),
            Err(failure) => {
                ticker.show_outage(&failure.reason);
                outage.note(&failure)?;
            }
        }
        sleep(TICK).await;
    }
}

async fn try_first(api: &Api, needs: &Needs, ticker: &Ticker<'_>) -> Result<Snapshot, ReadFailure> {
    check_readiness(api).await?;
    // The Namespaces say which cluster this is, which `--since` must know from the start. Any other
    // read that fails is made up for later.
    let mut rest = needs.clone();
    let namespaces = Input::Objects(Kind::NAMESPACE);
    let identity = rest.split_off(|input| *input == Input::Version || *input == namespaces);
    let snapshot =
        first(api, &identity, ticker).await.map_err(|error| ReadFailure::from(&error))?;
    if let Some((_, gap)) = snapshot.gaps().find(|(_, gap)| gap.cause == GapCause::Failed) {
        return Err(ReadFailure::passing(&gap.reason));
    }
    gather(api, &rest, &*ticker.spinner(), snapshot).await.map_err(|error| (&error).into())
}
