//! Signs that some client uses a removed API. It may have been mended since, so each is a warning.

use std::collections::BTreeSet;

use super::{
    judged::JudgedReleases,
    successors::{change, removed},
};
use crate::{
    analysis::{context::Context, fault::Fault, group},
    finding::{Caveat, fix::Fix},
    k8s::{
        identity::{Kind, ObjectRef},
        writers::{Trace, Writer, Writers},
    },
    knowledge::releases::kinds::{BuiltInKind, RemovedApi},
    snapshot::{
        helm::HelmReleases,
        metrics::{DeprecatedRequests, Sample},
    },
};

pub fn of_writers(context: &Context<'_>, rule: &str) -> Vec<Fault> {
    let Some(Writers(traces)) = context.view.consult() else { return Vec::new() };
    let horizon = JudgedReleases::of(context);
    let has_revisions = context.view.consult::<HelmReleases>().is_some_and(|all| all.is_whole);
    let matters = |Trace { api, writer, .. }: &&Trace| {
        let is_due = match writer {
            // The manifest may be applied again at any time.
            Writer::KubectlApply => horizon.reaches(api.release),
            // The revision says more, and knows when the release has been mended.
            Writer::Manager(name) if name == "helm" && has_revisions => false,
            Writer::Manager(_) => horizon.crosses(api.release),
        };
        is_due && removed(context, api.api_version, api.kind).is_some()
    };
    let causes = traces.iter().filter(matters).map(|Trace { object, api, writer }| {
        // Each applied object has a manifest of its own to mend.
        let own = (*writer == Writer::KubectlApply).then_some(object);
        ((*api, writer, own), object.clone())
    });
    let fault = |((api, writer, _), objects): ((RemovedApi, &Writer, _), group::Group)| {
        let RemovedApi { api_version, release, .. } = api;
        let (who, culprit) = match writer {
            Writer::KubectlApply => ("`kubectl apply`".into(), "the manifest"),
            Writer::Manager(name) => (format!("The client {name}"), "that client"),
        };
        let message =
            format!("{who} last wrote {objects} in {api_version}, which {release} does not serve.");
        let fix = Fix::new(format!("Have {culprit} {}.", change(api, horizon)));
        let state = format!("was written in {api_version} by {who}");
        let fault = match writer {
            Writer::KubectlApply => Fault::new(objects.first(), state, message, fix),
            Writer::Manager(_) => objects.fault(state, message, fix),
        };
        let caveat = Caveat::unproved(format!("{culprit} may have been mended since"));
        fault.biting_in(release).only_a_warning(caveat)
    };
    group::by_cause(context, rule, causes).map(fault).collect()
}

pub fn of_requests(context: &Context<'_>) -> Vec<Fault> {
    let Some(DeprecatedRequests(samples)) = context.view.consult() else { return Vec::new() };
    let horizon = JudgedReleases::of(context);
    let api_of = |sample: &Sample| {
        let labels = ["group", "version", "resource"].map(|name| sample.label(name));
        let mut rows = BuiltInKind::all();
        rows.find(|row| [row.group(), row.version(), row.resource] == labels)?.removal()
    };
    let requested = samples.iter().filter(|sample| sample.value > 0.0).filter_map(api_of);
    let apis: BTreeSet<RemovedApi> = requested.filter(|api| horizon.crosses(api.release)).collect();
    let fault = |api: RemovedApi| {
        let RemovedApi { api_version, kind, release } = api;
        let message = format!(
            "Since this API server started, some client has asked it for {kind} in {api_version}, \
             which {release} does not serve."
        );
        let fix = Fix::new(format!(
            "Find the client in the audit log, by the annotation k8s.io/removed-release, and have \
             it {}.",
            change(api, horizon)
        ));
        let id = ObjectRef::global(Kind::CLUSTER, "/metrics");
        let caveat = Caveat::unproved("the garbage collector and other scanners are counted too");
        Fault::new(&id, format!("was asked for {kind} in {api_version}"), message, fix)
            .biting_in(release)
            .only_a_warning(caveat)
    };
    apis.into_iter().map(fault).collect()
}
