//! The APIs that the API server itself serves, now or on the way to the target.

use crate::{
    analysis::context::Context,
    k8s::{identity::Kind, object::Object, version::KubeVersion},
    knowledge::releases::BuiltIn,
    snapshot::health::OpenApiV2,
};

/// The first of the judged releases that serves an API version that `is_meant`.
pub fn built_into(context: &Context<'_>, is_meant: impl Fn(&str) -> bool) -> Option<KubeVersion> {
    let path = context.path();
    path.releases().into_iter().find(|&release| {
        let mut meant = release.built_in().filter(|(api_version, _)| is_meant(api_version));
        meant.any(|(api_version, built_in)| {
            built_in == BuiltIn::Always
                || (path.running == Some(release) && is_turned_on(context, api_version))
        })
    })
}

/// A CRD brings a local APIService too, so only the document tells. It is costly, and is asked
/// for last.
fn is_turned_on(context: &Context<'_>, api_version: &str) -> bool {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let mut apis = context.view.all(&Kind::API_SERVICE).filter_map(Object::api_service);
    let is_published = || {
        let index = context.view.observed::<OpenApiV2>()?.index.as_ref()?;
        Some(index.api(api_version)?.has_root)
    };
    apis.any(|api| api.service.is_none() && api.group == group && api.version == version)
        && is_published() == Some(true)
}
