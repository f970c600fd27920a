//! CRDs, APIServices and the OpenAPI document.

pub mod apiservice_takeover;
mod clash_fault;
pub mod crd_name_conflict;
pub mod crd_update_refused;
pub mod duplicate_object;
pub mod duplicate_openapi_path;
pub mod openapi_frozen;
pub mod openapi_slow;
pub mod openapi_unavailable;
pub mod shadowed_api;
pub mod stored_version_dropped;
pub mod unpublishable_schema;

use super::rule::Rule;

pub static RULES: &[&Rule] = &[
    &duplicate_openapi_path::RULE,
    &shadowed_api::RULE,
    &apiservice_takeover::RULE,
    &unpublishable_schema::RULE,
    &crd_name_conflict::RULE,
    &stored_version_dropped::RULE,
    &crd_update_refused::RULE,
    &duplicate_object::RULE,
    &openapi_unavailable::RULE,
    &openapi_frozen::RULE,
    &openapi_slow::RULE,
];
