//! A CRD and a Service-backed APIService for one group and version.

use crate::{
    analysis::context::Context,
    k8s::{apiservice::ApiService, crd::Crd, object::Object, service::ServiceRef},
    knowledge::platform_table::PLATFORMS,
    snapshot::health::OpenApiV2,
};

pub struct Clash<'a> {
    pub crd_object: &'a Object,
    pub crd: &'a Crd,
    pub api_object: &'a Object,
    pub backend: &'a ServiceRef,
    pub version: &'a str,
}

/// The clashes that `subject`, a CRD or an APIService, is one side of.
pub fn clashes<'a>(context: &'a Context<'_>, subject: &'a Object) -> Vec<Clash<'a>> {
    let view = &context.view;
    if let Some(api) = subject.api_service() {
        let crds = view.crds_of(&api.group);
        return crds.filter_map(|(crd, _)| Clash::between(crd, subject)).collect();
    }
    let Some(crd) = subject.crd() else { return Vec::new() };
    let apis =
        crd.served().filter_map(|version| view.get(&ApiService::id_for(&crd.group, &version.name)));
    apis.filter_map(|api| Clash::between(subject, api)).collect()
}

impl<'a> Clash<'a> {
    /// The two must be of one group.
    fn between(crd_object: &'a Object, api_object: &'a Object) -> Option<Self> {
        let crd = crd_object.crd()?;
        let api = api_object.api_service()?;
        let backend = api.service.as_ref()?;
        if !crd.serves(&api.version) || PLATFORMS.may_share_an_api(&crd_object.id.name) {
            return None;
        }
        Some(Self { crd_object, crd, api_object, backend, version: &api.version })
    }

    pub fn path(&self) -> String {
        format!("/apis/{}/{}", self.crd.api_version(self.version), self.crd.names.plural)
    }

    /// Whether the cached document shows that this backend does not publish the CRD's paths.
    pub fn spares_openapi(&self, context: &Context<'_>) -> bool {
        let registered = context.before(&self.api_object.id).and_then(Object::api_service);
        let is_same_backend =
            registered.is_some_and(|api| api.service.as_ref() == Some(self.backend));
        if !is_same_backend {
            return false;
        }
        let document = context.view.consult::<OpenApiV2>();
        let Some(index) = document.and_then(|document| document.index.as_ref()) else {
            return false;
        };
        let Some(api) = index.api(&self.crd.api_version(self.version)) else { return false };
        // If the CRD's own definition is there, both were merged, and the path is the CRD's.
        api.has_root
            && (!api.resources.contains(&*self.crd.names.plural)
                || index.defines(&self.crd.definition(self.version)))
    }
}
