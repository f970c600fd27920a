//! Helm builds the objects of the current revision before it compares them with the next.

use std::collections::BTreeSet;

use super::{
    judged::JudgedReleases,
    successors::{change, move_to, removed},
};
use crate::{
    analysis::{context::Context, fault::Fault},
    cluster::helm::{Driver, Rendered},
    finding::{
        Caveat,
        fix::{Command, Effect, Fix},
    },
    k8s::identity::{Kind, ObjectRef},
    knowledge::releases::kinds::RemovedApi,
    snapshot::helm::{HelmReleases, HelmRevision},
    text::list,
};

pub fn check(context: &Context<'_>) -> Vec<Fault> {
    let Some(releases) = context.view.observed::<HelmReleases>() else { return Vec::new() };
    releases.revisions().filter_map(|revision| judge(context, revision)).collect()
}

fn judge(context: &Context<'_>, revision: &HelmRevision) -> Option<Fault> {
    let horizon = JudgedReleases::of(context);
    let is_gone = |object: &&Rendered| {
        let api = removed(context, object.api.api_version, object.api.kind);
        api.is_some_and(|api| horizon.reaches(api.release))
    };
    let gone: Vec<&Rendered> = revision.removed.iter().flatten().filter(is_gone).collect();
    let only_hooks = gone.iter().all(|object| object.is_hook);
    let apis: BTreeSet<RemovedApi> = gone.iter().map(|object| object.api).collect();
    let release = apis.first()?.release;

    let named = |api: &RemovedApi| {
        format!("{} in {} (removed in {})", api.kind, api.api_version, api.release)
    };
    let message = format!(
        "Revision {} of Helm release {}/{} has {}. From {release}, Helm cannot {}.",
        revision.number,
        revision.id.namespace(),
        revision.release,
        list(apis.iter().map(named), 5),
        if only_hooks { "run that hook" } else { "upgrade the release, even to a mended chart" },
    );
    let id = |object: &&Rendered| {
        let kind = Kind::new(object.api.api_version, object.api.kind);
        ObjectRef::global(kind, &object.name)
    };
    let fix = fix(revision, &apis, only_hooks, horizon);
    let fault = Fault::new(&revision.id, "holds a removed API", message, fix)
        .hurting(gone.iter().map(id))
        .biting_in(release)
        .only_a_warning_if(only_hooks, Caveat::tolerable("upgrades do not run that hook"))
        .only_a_warning_if(!revision.is_deployed, Caveat::tolerable("it was never deployed"));
    Some(fault)
}

fn fix(
    revision: &HelmRevision,
    apis: &BTreeSet<RemovedApi>,
    only_hooks: bool,
    horizon: JudgedReleases,
) -> Fix {
    let helm = |effect, verb: &str, more: &[&str]| {
        let driver: &[&str] = match revision.driver {
            Driver::Secret => &[],
            Driver::ConfigMap => &["env", "HELM_DRIVER=configmap"],
        };
        let words = [driver, &["helm", verb, &revision.release], more];
        let namespace = ["-n", revision.id.namespace()];
        Command::new(effect, words.concat().into_iter().chain(namespace))
    };
    let changes = list(apis.iter().map(|&api| change(api, horizon)), 5);
    let upgrade = helm(Effect::NeedsDecision, "upgrade", &["CHART", "--reset-then-reuse-values"]);
    let is_stuck = apis.iter().any(|api| !horizon.crosses(api.release)) && !only_hooks;
    let must_wait = apis
        .iter()
        .filter_map(|&api| move_to(api, horizon))
        .any(|successor| horizon.running.is_some_and(|running| !successor.is_in(running)));
    if is_stuck {
        Fix::new("Rewrite the stored revision with the mapkubeapis plugin: ")
            .run(helm(Effect::NeedsDecision, "mapkubeapis", &[]))
            .say(format!(". Then have the chart {changes}, and run "))
            .run(upgrade)
            .say(".")
    } else if must_wait {
        Fix::new("No version is in both releases. Have the chart leave those objects out, and run ")
            .run(upgrade)
            .say(format!(". After the cluster's upgrade, have it {changes}."))
    } else {
        Fix::new(format!("Before the cluster's upgrade, have the chart {changes}, and run "))
            .run(upgrade)
            .say(".")
    }
}
