//! What a replacement pod would be admitted without, and then could not start without.

use std::collections::{BTreeMap, BTreeSet};

use smol_str::SmolStr;

use super::{lost_volumes::is_made_anew, pools::RollPolicy, replacement::Replacement};
use crate::{
    analysis::context::Context,
    k8s::{
        identity::{Kind, ObjectRef},
        pod_template::DataReference,
        volume::claim_id,
    },
    snapshot::{
        replacements::{LostClaims, MissingData},
        view::View,
    },
};

pub struct UnmetNeed {
    pub workload: ObjectRef,
    /// A Secret, a ConfigMap or a claim.
    pub object: ObjectRef,
    pub lack: Lack,
    pub doubt: Option<StartDoubt>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lack {
    /// The Secret or ConfigMap does not exist.
    Object,
    Keys(Vec<SmolStr>),
    /// The claim is gone, or is being deleted.
    Claim,
}

/// Why the rollout may do the workload no harm after all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StartDoubt {
    NoReadyPod,
    /// A running pod names the object, and its controller's template is not known.
    NamedByRunningPod,
    JobMayFinish,
    /// No node is replaced, and a drain leaves a DaemonSet's pods.
    DaemonMayRunOn,
}

pub fn unmet_needs(context: &Context<'_>, replacements: &[Replacement<'_>]) -> Vec<UnmetNeed> {
    let replaces_nodes = replaces_nodes(context);
    let missing_data = context.view.observed::<MissingData>();
    let mut lost_claims = lost_claims_by_controller(&context.view);

    let mut found = Vec::new();
    for replacement in replacements {
        let Some(template) = replacement.template else { continue };
        let workload = &replacement.workload;
        let doubt = doubt_about(replacement, replaces_nodes);
        let mut add = |object, lack| {
            found.push(UnmetNeed { workload: workload.clone(), object, lack, doubt });
        };
        for reference in &template.data {
            let object = reference.id(workload.namespace());
            if let Some(lack) =
                missing_data.and_then(|missing| lack_of(reference, &object, missing))
            {
                add(object, lack);
            }
        }
        for claim in lost_claims.remove(replacement.controller).unwrap_or_default() {
            add(claim, Lack::Claim);
        }
    }
    found
}

/// The controllers whose next pod comes from a template that some of their pods have never run.
pub fn outdated_controllers<'a>(context: &Context<'a>) -> BTreeSet<&'a ObjectRef> {
    let view = &context.view;
    let replaces_nodes = replaces_nodes(context);
    view.pod_sets()
        .iter()
        .filter(|set| set.active().next().is_some() && (replaces_nodes || !set.stays_on_node()))
        .filter_map(|set| {
            let controller = set.controller.as_ref()?;
            view.get(controller)?.workload()?.has_outdated(&set.labels).then_some(controller)
        })
        .collect()
}

/// Whether any pool gets new nodes. A DaemonSet makes new pods only for those.
pub fn replaces_nodes(context: &Context<'_>) -> bool {
    context.view.nodes().any(|(id, node)| RollPolicy::of(context, &id.name, node).replaces_nodes())
}

fn lack_of(reference: &DataReference, object: &ObjectRef, missing: &MissingData) -> Option<Lack> {
    if missing.objects.contains(object) {
        return Some(Lack::Object);
    }
    let missing_keys = missing.keys.get(object)?;
    let keys: Vec<SmolStr> =
        reference.keys.iter().filter(|key| missing_keys.contains(*key)).cloned().collect();
    (!keys.is_empty()).then_some(Lack::Keys(keys))
}

fn lost_claims_by_controller<'a>(view: &View<'a>) -> BTreeMap<&'a ObjectRef, BTreeSet<ObjectRef>> {
    let mut by_controller: BTreeMap<&ObjectRef, BTreeSet<ObjectRef>> = BTreeMap::new();
    let Some(lost) = view.observed::<LostClaims>() else { return by_controller };
    for set in view.pod_sets().iter().filter(|set| set.active().next().is_some()) {
        let Some(controller) = &set.controller else { continue };
        // A pod starts on a claim that is made anew. `volume-would-be-lost` reports its data.
        for name in set.claims.iter().filter(|name| !is_made_anew(set, name)) {
            let claim = claim_id(&set.namespace, name);
            if lost.0.contains(&claim) {
                by_controller.entry(controller).or_default().insert(claim);
            }
        }
    }
    by_controller
}

fn doubt_about(replacement: &Replacement<'_>, replaces_nodes: bool) -> Option<StartDoubt> {
    let kind = &replacement.controller.kind;
    if replacement.group.is_none_or(|group| group.ready == 0) {
        Some(StartDoubt::NoReadyPod)
    } else if !replacement.has_own_template {
        Some(StartDoubt::NamedByRunningPod)
    } else if *kind == Kind::JOB {
        Some(StartDoubt::JobMayFinish)
    } else if *kind == Kind::DAEMON_SET && !replaces_nodes {
        Some(StartDoubt::DaemonMayRunOn)
    } else {
        None
    }
}
