//! Helm builds the objects of the current revision before it compares them with the next.

use std::collections::BTreeSet;

use super::{
    judged::JudgedReleases,
    successors::{move_to, removed},
};
use crate::{
    analysis::context::Context,
    knowledge::releases::kinds::RemovedApi,
    snapshot::helm::{HelmReleases, HelmRevision, Rendered},
};

/// A revision that has objects in removed APIs.
pub struct OutdatedRevision<'a> {
    pub revision: &'a HelmRevision,
    pub objects: Vec<&'a Rendered>,
    /// Never empty.
    pub apis: BTreeSet<RemovedApi>,
    pub has_only_hooks: bool,
    pub way_out: WayOut,
}

pub enum WayOut {
    /// The cluster serves both the old API and its successor.
    UpgradeChart,
    /// The successor comes only with a release that has dropped the old API.
    LeaveObjectsOut,
    /// The cluster has dropped the old API already, so Helm cannot read the revision.
    RewriteRevision,
}

pub fn outdated_revisions<'a>(context: &Context<'a>) -> Vec<OutdatedRevision<'a>> {
    let Some(releases) = context.view.observed::<HelmReleases>() else { return Vec::new() };
    releases.revisions.iter().filter_map(|revision| judge(context, revision)).collect()
}

fn judge<'a>(context: &Context<'_>, revision: &'a HelmRevision) -> Option<OutdatedRevision<'a>> {
    let judged = JudgedReleases::of(context);
    let gone = revision.removed.iter().filter_map(|object| {
        let api = removed(context, object.id.kind.api_version(), object.id.kind.name())?;
        judged.reaches(api.release).then_some((object, api))
    });
    let (objects, apis): (Vec<&Rendered>, BTreeSet<RemovedApi>) = gone.unzip();
    if objects.is_empty() {
        return None;
    }
    let has_only_hooks = objects.iter().all(|object| object.is_hook);
    let mut successors = apis.iter().filter_map(|&api| move_to(api, judged));
    let way_out = if !has_only_hooks && apis.iter().any(|api| !judged.crosses(api.release)) {
        WayOut::RewriteRevision
    } else if successors.any(|next| judged.running.is_some_and(|running| !next.is_in(running))) {
        WayOut::LeaveObjectsOut
    } else {
        WayOut::UpgradeChart
    };
    Some(OutdatedRevision { revision, objects, apis, has_only_hooks, way_out })
}
