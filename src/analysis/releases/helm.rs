//! Helm builds the objects of the current revision before it compares them with the next.

use std::collections::BTreeSet;

use super::{
    judged::JudgedReleases,
    successors::{change, move_to, removed},
};
use crate::{
    analysis::{context::Context, fault::Fault},
    finding::{
        Caveat,
        fix::{Command, Effect, Fix},
    },
    knowledge::releases::kinds::RemovedApi,
    snapshot::helm::{HelmReleases, HelmRevision, Rendered},
    text::list,
};

pub fn check(context: &Context<'_>) -> Vec<Fault> {
    let Some(releases) = context.view.observed::<HelmReleases>() else { return Vec::new() };
    releases.revisions.iter().filter_map(|revision| judge(context, revision)).collect()
}

fn judge(context: &Context<'_>, revision: &HelmRevision) -> Option<Fault> {
    let judged = JudgedReleases::of(context);
    let gone = revision.removed.iter().filter_map(|object| {
        let api = removed(context, object.id.kind.api_version(), object.id.kind.name())?;
        judged.reaches(api.release).then_some((object, api))
    });
    let (gone, apis): (Vec<&Rendered>, BTreeSet<RemovedApi>) = gone.unzip();
    let only_hooks = gone.iter().all(|object| object.is_hook);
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
    let fix = fix(revision, &apis, only_hooks, judged);
    let fault = Fault::new(&revision.id, "holds a removed API", message, fix)
        .hurting(gone.iter().map(|object| object.id.clone()))
        .biting_in(release)
        .only_a_warning_if(only_hooks, Caveat::tolerable("upgrades do not run that hook"))
        .only_a_warning_if(!revision.is_deployed, Caveat::tolerable("it was never deployed"));
    Some(fault)
}

fn fix(
    revision: &HelmRevision,
    apis: &BTreeSet<RemovedApi>,
    only_hooks: bool,
    judged: JudgedReleases,
) -> Fix {
    let helm = |effect, verb: &str, more: &[&str]| {
        let is_in_secret = revision.id.kind.name() == "Secret";
        let driver: &[&str] = if is_in_secret { &[] } else { &["env", "HELM_DRIVER=configmap"] };
        let words = [driver, &["helm", verb, &revision.release], more];
        let namespace = ["-n", revision.id.namespace()];
        Command::new(effect, words.concat().into_iter().chain(namespace))
    };
    let changes = list(apis.iter().map(|&api| change(api, judged)), 5);
    let upgrade = helm(Effect::NeedsDecision, "upgrade", &["CHART", "--reset-then-reuse-values"]);
    let is_stuck = apis.iter().any(|api| !judged.crosses(api.release)) && !only_hooks;
    let must_wait = apis
        .iter()
        .filter_map(|&api| move_to(api, judged))
        .any(|successor| judged.running.is_some_and(|running| !successor.is_in(running)));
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
