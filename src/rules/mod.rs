//! The rules, one to a file, and the registry that lists them.

mod apiserver_not_ready;
mod apiservice_takeover;
mod apiservice_unavailable;
mod blocking;
mod clash;
mod context;
mod crd_name_conflict;
pub mod docs;
mod duplicate_openapi_path;
mod fault;
mod oom_crash_loop;
mod openapi_frozen;
mod openapi_slow;
mod openapi_unavailable;
mod pdb_blocks_drain;
mod pdb_overlap;
mod policy_missing;
mod shadowed_api;
mod stored_version_dropped;
#[cfg(test)]
mod tests;
mod unpublishable_schema;
mod vks_listed_webhook;
mod webhook_backend_down;
mod webhook_blocks_control_plane;
mod webhook_blocks_critical_pods;
mod webhook_deadlock;
mod webhook_on_system_objects;
mod webhook_timeout;

pub use self::{
    context::{Context, Moment},
    duplicate_openapi_path::RULE as DUPLICATE_PATH,
    fault::{Fault, Weight},
    webhook_blocks_control_plane::RULE as BLOCKS_CONTROL_PLANE,
    webhook_blocks_critical_pods::RULE as BLOCKS_CRITICAL_PODS,
    webhook_deadlock::RULE as DEADLOCK,
    webhook_on_system_objects::RULE as ON_SYSTEM_OBJECTS,
    webhook_timeout::{LEASE_SECONDS, REQUEST_SECONDS, RULE as TIMEOUT},
};
use crate::model::{
    finding::Severity,
    identity::Kind,
    object::Object,
    observations::{Input, Observations},
};

pub static RULES: [&Rule; 22] = [
    &DUPLICATE_PATH,
    &shadowed_api::RULE,
    &apiservice_takeover::RULE,
    &unpublishable_schema::RULE,
    &crd_name_conflict::RULE,
    &stored_version_dropped::RULE,
    &BLOCKS_CRITICAL_PODS,
    &DEADLOCK,
    &BLOCKS_CONTROL_PLANE,
    &ON_SYSTEM_OBJECTS,
    &TIMEOUT,
    &vks_listed_webhook::RULE,
    &pdb_blocks_drain::RULE,
    &pdb_overlap::RULE,
    &openapi_unavailable::RULE,
    &openapi_frozen::RULE,
    &openapi_slow::RULE,
    &apiservice_unavailable::RULE,
    &webhook_backend_down::RULE,
    &apiserver_not_ready::RULE,
    &oom_crash_loop::RULE,
    &policy_missing::RULE,
];

pub struct Rule {
    pub name: &'static str,
    pub severity: Severity,
    pub summary: &'static str,
    pub what: &'static str,
    pub why: &'static str,
    pub example: Example,
    /// Without one of these the rule is skipped.
    pub needs: &'static [Input],
    pub check: Check,
}

pub enum Check {
    /// Judges one object of these kinds. The view's own copy of it may be older, and is ignored.
    Object(&'static [Kind], fn(&Context<'_>, &Object) -> Vec<Fault>),
    /// Judges the running cluster, in an audit only.
    Live(fn(&Context<'_>, &Observations) -> Vec<Fault>),
}

pub enum Example {
    /// YAML, which is also the rule's test fixture.
    Manifests {
        config: &'static str,
        existing: &'static str,
        bad: &'static str,
        good: &'static str,
    },
    /// Two states of a cluster, in words.
    Cluster { bad: &'static str, good: &'static str },
}

pub fn named(name: &str) -> Result<&'static Rule, String> {
    (RULES.into_iter().find(|rule| rule.name == name))
        .ok_or_else(|| format!("unknown rule {name:?} (`upgate explain` lists the rules)"))
}
