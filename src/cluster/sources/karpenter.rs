//! Karpenter's NodePools, NodeClaims and NodeClasses, and the Events in which it says why it leaves
//! a node alone.

use std::{collections::BTreeMap, sync::Arc};

use super::{custom_kinds::installed, events, objects::list_with_objects};
use crate::{
    cluster::{list::Paging, path, reader::Reader},
    k8s::{
        identity::{Kind, ObjectRef},
        karpenter::{KarpenterPool, NodeClaim, NodeClass},
    },
    snapshot::{inputs::GapCause, karpenter::KarpenterState, packed},
};

const GROUP: &str = "karpenter.sh";
/// By group and name. With any other provider, the NodePool's own conditions must do.
const CLASS_KINDS: [(&str, &str); 3] = [
    ("karpenter.k8s.aws", "EC2NodeClass"),
    ("eks.amazonaws.com", "NodeClass"),
    ("karpenter.azure.com", "AKSNodeClass"),
];

type ClaimsByNode = BTreeMap<Arc<str>, NodeClaim>;

/// `None` if the cluster has no NodePools, or they or the NodeClaims were not read.
pub async fn state(reader: &mut Reader<'_>) -> Option<KarpenterState> {
    let kind = installed(reader, GROUP, "NodePool")?;
    if kind.api_version() != "karpenter.sh/v1" {
        let reason = format!("they are {}, and upgate reads only v1", kind.api_version());
        reader.gap("Karpenter's NodePools", GapCause::Unknowable, reason);
        return None;
    }
    let pools = list_with_objects(reader, &kind, KarpenterPool::from_json).await?;
    let mut classes = Vec::new();
    for (group, name) in CLASS_KINDS {
        let Some(kind) = installed(reader, group, name) else { continue };
        let listed = list_with_objects(reader, &kind, NodeClass::from_json).await;
        classes.extend(listed.unwrap_or_default());
    }
    // Without its claim, a node's drain limit and its lifetime would only be guessed at.
    let claims = match installed(reader, GROUP, "NodeClaim") {
        Some(kind) => Some(claims(reader, &kind).await?),
        None => None,
    };
    let mut state = KarpenterState::new(pools, classes, claims);
    state.blocked = reasons_for_waiting(reader, &state).await;
    Some(state)
}

async fn claims(reader: &mut Reader<'_>, kind: &Kind) -> Option<ClaimsByNode> {
    // Each name is shared with its Node. A claim whose Node was not listed is of no use.
    let nodes = Arc::new(reader.known.clone());
    let add = move |claims: &mut ClaimsByNode, json: &str| {
        if let Some((name, claim)) = NodeClaim::from_json(json)?
            && let Some(node) = nodes.get(&ObjectRef::global(Kind::NODE, &name))
        {
            claims.insert(node.id.name.clone(), claim);
        }
        Ok(())
    };
    reader.fold(kind, (&path::all(kind), Paging::WHOLE), add).await.map(packed)
}

async fn reasons_for_waiting(
    reader: &mut Reader<'_>,
    state: &KarpenterState,
) -> BTreeMap<Arc<str>, String> {
    let drifted = state.claims.iter().flatten().filter(|(_, claim)| claim.drifted_at().is_some());
    let nodes = drifted.map(|(name, _)| ObjectRef::global(Kind::NODE, name)).collect();
    let selector = "reason=DisruptionBlocked,involvedObject.kind=Node";
    let messages = events::latest(reader, selector, nodes).await.unwrap_or_default();
    messages.into_iter().map(|(node, message)| (node.name, message)).collect()
}
