//! The PersistentVolumes whose data a rollout would destroy, or leave behind.
//!
//! A deleted claim stays Terminating for as long as a pod uses it, and all seems well. A drain ends
//! that pod, the claim goes, and the volume's reclaim policy is carried out. See
//! <https://github.com/kubernetes/kubernetes/tree/master/pkg/controller/volume/pvcprotection>.

use std::collections::{BTreeMap, BTreeSet};

use super::{pod_summary::PodSummary, pools::RollPolicy};
use crate::{
    analysis::context::Context,
    k8s::{
        identity::{Kind, ObjectRef},
        pod::PodSet,
        volume::{ReclaimPolicy, Volume, claim_id},
    },
    snapshot::{replacements::LostClaims, view::View},
};

pub struct EndangeredVolume<'a> {
    pub id: &'a ObjectRef,
    pub claim: &'a ObjectRef,
    pub danger: VolumeDanger,
    /// Whose pods use it. A pod without a controller stands for itself.
    pub users: BTreeSet<ObjectRef>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum VolumeDanger {
    /// Its claim has been deleted, and this policy then destroys the data.
    Reclaimed(ReclaimPolicy),
    /// Its claim has been deleted, and the saved cluster does not have its reclaim policy.
    MayBeReclaimed,
    /// Its claim has been deleted. The data is kept, and a StatefulSet makes a new, empty claim.
    Abandoned,
    /// It is a directory of whichever node runs its pod, and this node is replaced.
    HostPath { node: String },
    /// It is tied to this node, which is replaced, and no pod uses it now. If one did, the
    /// simulated roll would report that pod.
    IdleOnNode { node: String },
    /// It is tied to this node, which comes back under its name with new disks. Its pod returns.
    Reimaged { node: String },
}

/// The running pods that use one claim.
#[derive(Default)]
struct ClaimUse<'a> {
    workloads: BTreeSet<ObjectRef>,
    /// True if the rollout ends one of those pods.
    is_disrupted: bool,
    /// The node of one of those pods, if the rollout replaces it.
    replaced_node: Option<&'a str>,
    is_made_anew: bool,
}

pub fn endangered_volumes<'a>(
    context: &Context<'a>,
    summary: &PodSummary,
) -> Vec<EndangeredVolume<'a>> {
    let view = &context.view;
    let uses = claim_uses(context, summary);
    let lost_claims = view.observed::<LostClaims>();

    let endangered = view.bodies::<Volume>(&Kind::VOLUME).filter_map(|(id, volume)| {
        let claim = volume.latest_claim()?;
        let claim_use = uses.get(claim);
        let is_claim_lost = lost_claims.is_some_and(|lost| lost.0.contains(claim));
        let danger = match claim_use {
            Some(claim_use) if is_claim_lost => danger_of_lost_claim(volume, claim_use),
            // A released volume is no longer that of the claim with this name.
            _ if volume.claim.is_none() => None,
            Some(claim_use) => danger_of_host_path(volume, claim_use)
                .or_else(|| danger_of_reimage(context, volume)),
            None => danger_of_idle(context, volume),
        }?;
        let users = claim_use.map(|claim_use| claim_use.workloads.clone()).unwrap_or_default();
        Some(EndangeredVolume { id, claim, danger, users })
    });
    endangered.collect()
}

/// The volume that would be destroyed if the pods that use `claim` ended, with its policy.
pub fn reclaimed_with<'a>(
    view: &View<'a>,
    claim: &ObjectRef,
) -> Option<(&'a ObjectRef, ReclaimPolicy)> {
    if !view.consult::<LostClaims>()?.0.contains(claim) {
        return None;
    }
    view.bodies::<Volume>(&Kind::VOLUME).find_map(|(id, volume)| {
        let policy = volume.reclaim_policy?;
        (policy.destroys_data() && volume.latest_claim() == Some(claim)).then_some((id, policy))
    })
}

/// Whether this claim of the pods comes from a StatefulSet's template. If such a claim is gone, the
/// StatefulSet makes a new one, which is named after the pod as the old one was.
pub fn is_made_anew(set: &PodSet, claim: &str) -> bool {
    set.ordinal().is_some() && set.pods.iter().any(|pod| claim.ends_with(&*set.id_of(pod).name))
}

fn claim_uses<'a>(
    context: &Context<'a>,
    summary: &PodSummary,
) -> BTreeMap<ObjectRef, ClaimUse<'a>> {
    let mut uses: BTreeMap<ObjectRef, ClaimUse<'a>> = BTreeMap::new();
    for (set, ownership) in context.view.pod_sets().iter().zip(&summary.sets) {
        for claim in &set.claims {
            for pod in set.active() {
                let claim_use = uses.entry(claim_id(&set.namespace, claim)).or_default();
                let workload = ownership.workload.clone().unwrap_or_else(|| set.id_of(pod));
                claim_use.workloads.insert(workload);
                // A pod that has no node yet holds no claim, and no drain meets it.
                let Some(node) = pod.node() else { continue };
                let is_node_replaced = is_replaced(context, node);
                claim_use.is_disrupted |= is_node_replaced || !set.stays_on_node();
                if is_node_replaced {
                    claim_use.replaced_node.get_or_insert(node);
                }
                claim_use.is_made_anew |= is_made_anew(set, claim);
            }
        }
    }
    uses
}

fn danger_of_lost_claim(volume: &Volume, claim_use: &ClaimUse<'_>) -> Option<VolumeDanger> {
    if !claim_use.is_disrupted {
        return None;
    }
    match volume.reclaim_policy {
        Some(policy) if policy.destroys_data() => Some(VolumeDanger::Reclaimed(policy)),
        // This may be the kept volume of an earlier claim that had the same name.
        _ if volume.claim.is_none() => None,
        // Other controllers make no new claim, which `pod-cannot-start` reports.
        Some(_) => claim_use.is_made_anew.then_some(VolumeDanger::Abandoned),
        None => Some(VolumeDanger::MayBeReclaimed),
    }
}

/// Nothing ties such a volume to its node, so the next pod starts elsewhere on an empty directory.
fn danger_of_host_path(volume: &Volume, claim_use: &ClaimUse<'_>) -> Option<VolumeDanger> {
    if volume.volume_type != "hostPath" || volume.node_affinity.is_some() {
        return None;
    }
    Some(VolumeDanger::HostPath { node: claim_use.replaced_node?.into() })
}

fn danger_of_reimage(context: &Context<'_>, volume: &Volume) -> Option<VolumeDanger> {
    let node = volume.node_affinity.as_ref()?.only_node()?;
    let policy = RollPolicy::of_node_named(context, node)?;
    policy.reimages().then(|| VolumeDanger::Reimaged { node: node.into() })
}

fn danger_of_idle(context: &Context<'_>, volume: &Volume) -> Option<VolumeDanger> {
    let node = volume.node_affinity.as_ref()?.only_node()?;
    is_replaced(context, node).then(|| VolumeDanger::IdleOnNode { node: node.into() })
}

fn is_replaced(context: &Context<'_>, node: &str) -> bool {
    RollPolicy::of_node_named(context, node).is_some_and(|policy| policy.replaces_nodes())
}
