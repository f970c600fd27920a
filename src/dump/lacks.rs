//! What a dump lacks, and whether a verdict can do without it.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{
    collector::{Collected, UnreadFile},
    layout::Bundle,
    moment,
};
use crate::{
    cluster::recording::{ObjectKey, Recording},
    k8s::identity::Kind,
    lazy_json::LazyJson,
    snapshot::{
        Snapshot,
        inputs::{Gap, GapCause, Input},
        view::View,
    },
    text::list,
};

const MOST_FILES_NAMED: usize = 20;

/// Without one of these, upgate could miss an error in any cluster.
const ALWAYS_NEEDED: [Kind; 9] = [
    Kind::API_SERVICE,
    Kind::CRD,
    Kind::MUTATING_WEBHOOKS,
    Kind::NAMESPACE,
    Kind::NODE,
    Kind::PDB,
    Kind::POD,
    Kind::SERVICE,
    Kind::VALIDATING_WEBHOOKS,
];

/// Completes the recording, and returns it with the gaps that its files show.
pub fn assess(collected: Collected) -> (Recording, Vec<(Input, Gap)>) {
    let Collected { mut recording, unread_files, bundles, .. } = collected;
    let mut gaps = Vec::new();
    recording.taken_at = moment::latest_time(&recording).unwrap_or_else(Timestamp::now);
    if recording.git_version.is_none() {
        gaps.extend(infer_version(&mut recording).map(|gap| (Input::Version, gap)));
    }

    let left_out = namespaces_left_out(&recording);
    let of_dump = |subject: String, reason: &str| {
        (Input::Dump, Gap { subject, reason: reason.into(), cause: GapCause::NotInDump })
    };
    if !left_out.is_empty() {
        let subject = format!("the objects in {}", list(&left_out, 5));
        gaps.push(of_dump(subject, "the dump leaves those namespaces out"));
    }
    let has_all_pods =
        recording.of_kind(&Kind::POD).is_some_and(|pods| pods.is_from_all_namespaces);
    if bundles.contains(&Bundle::MustGather) && !has_all_pods {
        let reason = "a must-gather has only the namespaces that were inspected";
        gaps.push(of_dump("any other namespace".into(), reason));
    }
    recording.doubtful_namespaces = left_out;

    for file in &unread_files {
        recording.may_lack_anything |= file.namespace.is_none();
        recording.doubtful_namespaces.extend(file.namespace.clone());
    }
    gaps.extend(gaps_of_files(unread_files).into_iter().map(|gap| (Input::Dump, gap)));
    (recording, gaps)
}

fn infer_version(recording: &mut Recording) -> Option<Gap> {
    let Some(inferred) = moment::inferred_version(recording) else {
        let reason = "the dump has no nodes, and does not state its Kubernetes version";
        return Some(Gap::of(&Input::Version, GapCause::Failed, reason));
    };
    let reason = format!("it is taken to be the newest kubelet's, {}", inferred.git_version);
    recording.git_version = Some(inferred.git_version);
    let gap =
        Gap { subject: "the API server's version".into(), reason, cause: GapCause::BeyondDump };
    inferred.is_from_kubelets.then_some(gap)
}

fn gaps_of_files(mut files: Vec<UnreadFile>) -> Vec<Gap> {
    let gap = |subject, reason| Gap { subject, reason, cause: GapCause::Unreadable };
    let others = files.split_off(files.len().min(MOST_FILES_NAMED));
    let mut gaps = Vec::from_iter(files.into_iter().map(|file| gap(file.name, file.cause)));
    if !others.is_empty() {
        let names = list(others.iter().map(|file| &file.name), MOST_FILES_NAMED);
        gaps.push(gap(names, "they cannot be read either".into()));
    }
    gaps
}

/// The namespaces that the cluster has, and that were not dumped.
fn namespaces_left_out(recording: &Recording) -> BTreeSet<String> {
    let (Some(namespaces), Some(pods)) =
        (recording.of_kind(&Kind::NAMESPACE), recording.of_kind(&Kind::POD))
    else {
        return BTreeSet::new();
    };
    // Every namespace has this ServiceAccount, so one without any object was not listed.
    let is_default = |key: &ObjectKey| key.name == "default";
    let accounts = recording.kinds.get("serviceaccounts");
    let has_accounts = accounts.is_some_and(|accounts| accounts.objects.keys().any(is_default));
    if pods.is_from_all_namespaces && !has_accounts {
        return BTreeSet::new();
    }
    let is_dumped = |namespace: &str| {
        recording.kinds.values().any(|recorded| {
            recorded.namespaces.contains(namespace) || recorded.within(namespace).next().is_some()
        })
    };
    let is_being_deleted = |json: &str| {
        LazyJson::parse(json).get("metadata").get("deletionTimestamp").text().is_some()
    };
    let left_out = namespaces.within("");
    let left_out = left_out.filter(|(key, json)| !is_dumped(&key.name) && !is_being_deleted(json));
    left_out.map(|(key, _)| key.name.clone()).collect()
}

/// Decides which of the gaps that gathering left stand in the way of "safe".
pub fn weigh<'a>(
    snapshot: &mut Snapshot,
    recording: &Recording,
    live_only: impl Iterator<Item = &'a Input>,
) {
    let needed = needed_inputs(snapshot);
    let mut weighed = Vec::new();
    for (input, gap) in snapshot.gaps() {
        // Claims are asked for only where a pod uses one, and a platform's pools, which are custom
        // resources, only where it is installed.
        let is_needed = needed.contains(input)
            || gap.subject == "persistentvolumeclaims"
            || (*input == Input::Pools && gap.subject.contains('.'));
        let gap = match gap.cause {
            GapCause::BeyondDump if is_needed => Gap {
                cause: GapCause::NotInDump,
                reason: "the dump has none; if the cluster has none either, name them in --dumped"
                    .into(),
                ..gap.clone()
            },
            // Bundles and careful people blank the values of Secrets.
            GapCause::Unreadable if *input == Input::HelmReleases => {
                Gap::of(input, GapCause::BeyondDump, Gap::NOT_IN_DUMP)
            }
            _ => gap.clone(),
        };
        weighed.push((input.clone(), gap));
    }
    for (input, _) in &weighed {
        snapshot.mark_read(input, recording.taken_at);
    }
    for (input, gap) in weighed {
        snapshot.add_gap(&input, gap);
    }
    let time = recording.taken_at.strftime("%Y-%m-%d %H:%M UTC");
    let reason = format!("only a running cluster shows that, and this is a dump of {time}");
    for input in live_only {
        snapshot.add_gap(input, Gap::of(input, GapCause::BeyondDump, &reason));
    }
}

/// Any other kind is one that the cluster's pods show no use of, or that seldom matters.
fn needed_inputs(snapshot: &Snapshot) -> BTreeSet<Input> {
    let mut kinds = BTreeSet::from(ALWAYS_NEEDED);
    for set in View::new(snapshot).pod_sets().iter().filter(|set| set.active().next().is_some()) {
        if let Some(controller) = &set.controller {
            kinds.insert(controller.kind.clone());
            if controller.kind == Kind::REPLICA_SET {
                kinds.insert(Kind::DEPLOYMENT);
            }
        }
        if !set.claims.is_empty() {
            kinds.insert(Kind::VOLUME);
        }
    }
    // Endpoints are asked for only where a webhook has a Service.
    kinds.into_iter().map(Input::Objects).chain([Input::Endpoints]).collect()
}
