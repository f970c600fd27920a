//! Whether an API is removed, and what to move to.

use super::judged::JudgedReleases;
use crate::{
    analysis::context::Context,
    knowledge::releases::kinds::{BuiltInKind, RemovedApi},
};

/// A CRD may serve a kind where no built-in one does.
pub fn removed(context: &Context<'_>, api_version: &str, kind: &str) -> Option<RemovedApi> {
    let api = RemovedApi::find(api_version, kind)?;
    let (group, version) = api_version.split_once('/')?;
    let mut crds = context.view.crds_of(group);
    (!crds.any(|(_, crd)| crd.names.kind == kind && crd.serves(version))).then_some(api)
}

pub fn move_to(api: RemovedApi, judged: JudgedReleases) -> Option<&'static BuiltInKind> {
    api.successor(judged.running, judged.certain)
}
