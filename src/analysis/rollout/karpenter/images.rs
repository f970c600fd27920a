//! Whether a pool's NodeClass will have an image for the next release. Without one, no node drifts.
//!
//! See <https://karpenter.sh/docs/concepts/nodeclasses/#specamiselectorterms>.

use super::{
    hold::{Ending, HoldCause, NodeHold},
    launch::end_of_image,
    nodes::OldNode,
};
use crate::{
    analysis::context::{Context, Moment},
    k8s::karpenter::{ImageChoice, KarpenterPool},
    snapshot::karpenter::KarpenterState,
};

pub fn of_pool<'a>(
    context: &Context<'a>,
    state: &'a KarpenterState,
    pool: &'a KarpenterPool,
    nodes: &[&OldNode<'a>],
) -> Option<NodeHold<'a>> {
    let class = state.class_of(pool)?;
    if let Some(release) = end_of_image(class, context.path()) {
        return NodeHold::of(pool, HoldCause::ImageEnds { class, release }, nodes, Ending::Never);
    }
    match &class.image {
        ImageChoice::Managed => return None,
        ImageChoice::Alias { version, .. } if version == "latest" => return None,
        ImageChoice::Alias { .. } | ImageChoice::Selected => {}
    }
    // A node may not be ahead of the control plane, so the pin cannot be moved beforehand.
    if !matches!(context.moment, Moment::Status(_)) {
        return NodeHold::of(pool, HoldCause::ImagePinned(class), nodes, Ending::Perhaps);
    }
    let is_undrifted =
        |node: &&OldNode<'_>| node.claim.is_some_and(|claim| claim.drifted_at().is_none());
    let undrifted = Vec::from_iter(nodes.iter().copied().filter(is_undrifted));
    // Karpenter takes some minutes to look an alias up for the new release.
    let ending = if class.image == ImageChoice::Selected || class.unready.is_some() {
        Ending::Never
    } else {
        Ending::Perhaps
    };
    NodeHold::of(pool, HoldCause::ImagePinned(class), &undrifted, ending)
}
