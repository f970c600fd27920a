//! Fills `cel/message.cel` and `cel/edits.cel` with the words that upgate's own findings use.

use std::collections::BTreeSet;

use super::{
    cel,
    conditions::SPARES_API_SERVER,
    hits::{HitFilter, Search},
    targets::Target,
    template::{Template, short_form},
};
use crate::analysis::webhooks::{
    remedy::{self, FAIL_OPEN, SYSTEM_RESOURCES},
    waits::LEASE_SECONDS,
};

/// Stands for a namespace's name in an edit, which only the policy knows.
const PLACEHOLDER: &str = "@";

pub fn expression(search: &Search<'_>) -> String {
    let fails_on = match search.wanted {
        HitFilter::Tolerated => " may fail closed on ",
        _ => " fails closed on ",
    };
    let remark = match search.wanted {
        HitFilter::Denied | HitFilter::All => {
            "While its backend is down, that request fails and an upgrade stalls. "
        }
        HitFilter::Tolerated => {
            "Not denied: it did so before, has a URL backend, rests on something unknown, or its \
             own controller wrote it. "
        }
        HitFilter::Slow => "",
    };
    let body = search
        .template()
        .include("body", include_str!("cel/hits_of_target.cel"))
        .include("hits_of_target", include_str!("cel/selected.cel"))
        .fill("targets", cel::list(search.targets.iter().map(Target::literal_with_purposes)))
        .fill("rules", cel::strings(search.rules()))
        .fill("fails_on", cel::string(fails_on))
        .fill("remark_and_start_of_fix", cel::string(&format!("{remark}Fix: In webhook ")))
        .fill("lease_timeout", cel::string(&LEASE_SECONDS.to_string()))
        .fill("edits", edits(search))
        .render(include_str!("cel/message.cel"));
    format!("string({})", search.in_context(&body))
}

fn edits(search: &Search<'_>) -> String {
    let exclude_namespaces = remedy::exclusion_edit(PLACEHOLDER);
    let spare_api_server = remedy::condition_edit(&remedy::sparing_the_api_server());
    let spare_system_users = remedy::condition_edit(&remedy::sparing_system_users(PLACEHOLDER));
    // The edit has quotes around the placeholder, so only those between the names are missing.
    let all_spared = r#"spared.join('","')"#;
    let one_spared = short_form("place");
    Template::default()
        .fill("known_places", cel::strings(known_places(search)))
        .fill("api_server", cel::string(SPARES_API_SERVER))
        .fill("system_resources", cel::strings(SYSTEM_RESOURCES))
        .fill("fail_open", cel::string(FAIL_OPEN))
        .fill("exclude_namespaces", cel::spliced(&exclude_namespaces, PLACEHOLDER, all_spared))
        .fill("spare_api_server", cel::string(&spare_api_server))
        .fill("spare_system_users", cel::spliced(&spare_system_users, PLACEHOLDER, one_spared))
        .render(include_str!("cel/edits.cel"))
}

/// What a fix may have to spare, besides the backend's own namespace. `""` is the cluster scope.
fn known_places<'a>(search: &Search<'a>) -> impl Iterator<Item = &'a str> {
    let elsewhere = search.targets.iter().filter(|target| !target.is_backend());
    let requests = elsewhere.flat_map(|target| &target.requests);
    let namespaces =
        BTreeSet::from_iter(requests.map(|request| request.namespace_name()).chain([""]));
    [SPARES_API_SERVER].into_iter().chain(namespaces)
}
