//! Whether each of upgate's policy bindings has its policy, and puts it in force.

use k8s_openapi::api::admissionregistration::v1::ValidatingAdmissionPolicyBinding;

use crate::{
    analysis::webhooks::policy::Policy,
    cluster::{
        api::{ApiError, found},
        own_binding, path,
        reader::Reader,
        typed::Typed,
    },
    k8s::identity::{Kind, ObjectRef},
    snapshot::health::{Inert, InertBindings},
};

pub async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let bindings = Typed::<ValidatingAdmissionPolicyBinding>::global(reader.api);
    let mut inert = InertBindings::default();
    for name in Policy::BOTH.map(Policy::name) {
        let Some(binding) = bindings.get(name).await? else { continue };
        let flaw = match found(reader.api.get(&path::policy(name)).discard().await)? {
            // In dry-run mode both only warn.
            Some(()) => own_binding::flaw(&binding.spec, &["Deny", "Warn"]).map(Inert::Edited),
            None => Some(Inert::NoPolicy),
        };
        inert.0.extend(flaw.map(|flaw| (ObjectRef::global(Kind::POLICY_BINDING, name), flaw)));
    }
    reader.found.observe(inert);
    Ok(())
}
