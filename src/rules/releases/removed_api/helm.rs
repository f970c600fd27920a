//! A Helm release whose revision has objects in removed APIs.

use super::words::change;
use crate::{
    analysis::{
        fault::Fault,
        releases::{
            helm::{OutdatedRevision, WayOut},
            judged::JudgedReleases,
        },
    },
    finding::{
        Caveat,
        fix::{Command, Effect, Fix},
    },
    knowledge::releases::kinds::RemovedApi,
    text::list,
};

pub fn fault(outdated: &OutdatedRevision<'_>, judged: JudgedReleases) -> Option<Fault> {
    let OutdatedRevision { revision, objects, apis, has_only_hooks, .. } = outdated;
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
        if *has_only_hooks {
            "run that hook"
        } else {
            "upgrade the release, even to a mended chart"
        },
    );
    let fix = fix(outdated, judged);
    let fault = Fault::new(&revision.id, "holds a removed API", message, fix)
        .hurting(objects.iter().map(|object| object.id.clone()))
        .biting_in(release)
        .only_a_warning_if(*has_only_hooks, Caveat::tolerable("upgrades do not run that hook"))
        .only_a_warning_if(!revision.is_deployed, Caveat::tolerable("it was never deployed"));
    Some(fault)
}

fn fix(outdated: &OutdatedRevision<'_>, judged: JudgedReleases) -> Fix {
    let OutdatedRevision { revision, apis, way_out, .. } = outdated;
    let helm = |effect, verb: &str, more: &[&str]| {
        let is_in_secret = revision.id.kind.name() == "Secret";
        let driver: &[&str] = if is_in_secret { &[] } else { &["env", "HELM_DRIVER=configmap"] };
        let words = [driver, &["helm", verb, &revision.release], more];
        let namespace = ["-n", revision.id.namespace()];
        Command::new(effect, words.concat().into_iter().chain(namespace))
    };
    let changes = list(apis.iter().map(|&api| change(api, judged)), 5);
    let upgrade = helm(Effect::NeedsDecision, "upgrade", &["CHART", "--reset-then-reuse-values"]);
    match way_out {
        WayOut::RewriteRevision => {
            Fix::new("Rewrite the stored revision with the mapkubeapis plugin: ")
                .run(helm(Effect::NeedsDecision, "mapkubeapis", &[]))
                .say(format!(". Then have the chart {changes}, and run "))
                .run(upgrade)
                .say(".")
        }
        WayOut::LeaveObjectsOut => Fix::new("No version is in both releases. ")
            .say("Have the chart leave those objects out, and run ")
            .run(upgrade)
            .say(format!(". After the cluster's upgrade, have it {changes}.")),
        WayOut::UpgradeChart => {
            Fix::new(format!("Before the cluster's upgrade, have the chart {changes}, and run "))
                .run(upgrade)
                .say(".")
        }
    }
}
