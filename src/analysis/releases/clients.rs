//! Signs that some client uses a removed API.

use std::collections::{BTreeMap, BTreeSet};

use super::{judged::JudgedReleases, successors::removed};
use crate::{
    analysis::context::Context,
    k8s::{identity::ObjectRef, object::Object, writers::Writer},
    knowledge::releases::kinds::{BuiltInKind, RemovedApi},
    snapshot::{
        helm::HelmReleases,
        inputs::Input,
        releases::{DeprecatedRequests, RequestedApi},
    },
};

/// What has to be mended.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Client<'a> {
    /// The manifests that `kubectl apply` wrote, in APIs that this upgrade removes.
    Manifests,
    /// The same, in APIs that are gone already.
    StaleManifests,
    /// By its name in `managedFields`.
    Manager(&'a str),
}

/// The objects that one client last wrote in each removed API.
pub struct OutdatedWrites<'a> {
    pub client: Client<'a>,
    pub objects: BTreeMap<RemovedApi, BTreeSet<&'a ObjectRef>>,
}

/// The removed APIs that the object's writers still use, each with its manager.
fn traces(object: &Object) -> impl Iterator<Item = (RemovedApi, Option<&str>)> {
    let removed = |writer: &Writer| RemovedApi::find(&writer.api_version, object.id.kind.name());
    // An entry of `managedFields` outlives its writer's move to another version.
    let has_moved = move |manager: &str| {
        object.writers.iter().any(|other| match &other.manager {
            None => manager.starts_with("kubectl"),
            Some(same) => same == manager && removed(other).is_none(),
        })
    };
    let current = object
        .writers
        .iter()
        .filter(move |writer| !writer.manager.as_deref().is_some_and(has_moved));
    current.filter_map(move |writer| Some((removed(writer)?, writer.manager.as_deref())))
}

/// A finding is exempted by its first object, so those that `rule` exempts are kept apart.
pub fn outdated_writes<'a>(context: &Context<'a>, rule: &str) -> Vec<OutdatedWrites<'a>> {
    let judged = JudgedReleases::of(context);
    let has_revisions = context.view.consult::<HelmReleases>().is_some_and(|all| all.is_whole);
    let matters = |&(api, manager): &(RemovedApi, Option<&str>)| {
        let is_due = match manager {
            // The manifest may be applied again at any time.
            None => judged.reaches(api.release),
            // The revision says more, and knows when the release has been mended.
            Some("helm") if has_revisions => false,
            Some(_) => judged.crosses(api.release),
        };
        is_due && removed(context, api.api_version, api.kind).is_some()
    };
    let mut by_client = BTreeMap::new();
    for object in context.view.consult_objects(Input::Writers) {
        for (api, manager) in traces(object).filter(matters) {
            let client = match manager {
                Some(name) => Client::Manager(name),
                None if judged.crosses(api.release) => Client::Manifests,
                None => Client::StaleManifests,
            };
            let writes = by_client
                .entry((client, context.is_exempt(rule, &object.id)))
                .or_insert_with(|| OutdatedWrites { client, objects: BTreeMap::new() });
            writes.objects.entry(api).or_default().insert(&object.id);
        }
    }
    by_client.into_values().collect()
}

/// The APIs that this upgrade removes, and that some client has asked the API server for.
pub fn requested_apis(context: &Context<'_>) -> BTreeSet<RemovedApi> {
    let Some(DeprecatedRequests(requests)) = context.view.consult() else { return BTreeSet::new() };
    let judged = JudgedReleases::of(context);
    let api_of = |RequestedApi { group, version, resource }: &RequestedApi| {
        let is_it = |row: &&BuiltInKind| {
            row.group() == group && row.version() == version && row.resource == resource
        };
        BuiltInKind::all().find(is_it)?.removal()
    };
    let requested = requests.iter().filter_map(api_of);
    requested.filter(|api| judged.crosses(api.release)).collect()
}
