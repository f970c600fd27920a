//! The traces of clients. Each may have been mended since, so these are warnings.

use super::words::change;
use crate::{
    analysis::{
        fault::Fault,
        harm::Harm,
        releases::{
            clients::{Client, OutdatedWrites},
            judged::JudgedReleases,
        },
    },
    finding::{Caveat, fix::Fix},
    k8s::identity::{Kind, ObjectRef},
    knowledge::releases::kinds::RemovedApi,
    text::{counted, list},
};

const MOST_APIS_NAMED: usize = 5;
const MOST_OBJECTS_NAMED: usize = 3;

pub fn of_writes(writes: &OutdatedWrites<'_>, judged: JudgedReleases) -> Option<Fault> {
    let OutdatedWrites { client, objects } = writes;
    let all_objects = Vec::from_iter(objects.values().flatten().map(|&id| id.clone()));
    let (first, others) = all_objects.split_first()?;
    let (who, culprit) = match client {
        Client::Manager(name) => (format!("The client {name}"), "that client"),
        _ if others.is_empty() => ("`kubectl apply`".into(), "the manifest"),
        _ => ("`kubectl apply`".into(), "those manifests"),
    };

    let mut harms = Vec::new();
    let mut clauses = Vec::new();
    for (RemovedApi { api_version, kind, release }, ids) in objects {
        // Baselines know a manifest by its object, and any other client by the kind that it writes.
        let state = format!("was written in {api_version} by {who}");
        match client {
            Client::Manager(_) => {
                harms.push(Harm::Shared { first: (*ids.first()?).clone(), state: state.into() });
            }
            _ => harms.extend(ids.iter().map(|id| Harm::state(id, state.clone()))),
        }
        let names = list(ids.iter().map(|id| id.path()), MOST_OBJECTS_NAMED);
        clauses.push(format!("{kind} {names} in {api_version}, which {release} does not serve"));
    }
    let unnamed = clauses.split_off(clauses.len().min(MOST_APIS_NAMED));
    if !unnamed.is_empty() {
        clauses.push(format!("and objects in {}", counted(unnamed.len(), "more API")));
    }

    let message = format!("{who} last wrote {}.", clauses.join("; "));
    let changes = list(objects.keys().map(|&api| change(api, judged)), MOST_APIS_NAMED);
    let fix = Fix::new(format!("Have {culprit} {changes}."));
    let release = objects.keys().map(|api| api.release).min()?;
    let caveat = Caveat::tolerable(format!("{culprit} may have been mended since"));
    let fault = Fault::doing(first, harms, message, fix).hurting(others.iter().cloned());
    Some(fault.biting_in(release).only_a_warning(caveat))
}

pub fn of_requests(api: RemovedApi, judged: JudgedReleases) -> Fault {
    let RemovedApi { api_version, kind, release } = api;
    let message = format!(
        "Since this API server started, some client has asked it for {kind} in {api_version}, \
         which {release} does not serve."
    );
    let fix = Fix::new(format!(
        "Find the client in the audit log, by the annotation k8s.io/removed-release, and have it \
         {}.",
        change(api, judged)
    ));
    let id = ObjectRef::global(Kind::CLUSTER, "/metrics");
    let caveat = Caveat::tolerable("the garbage collector and other scanners are counted too");
    Fault::new(&id, format!("was asked for {kind} in {api_version}"), message, fix)
        .biting_in(release)
        .only_a_warning(caveat)
}
