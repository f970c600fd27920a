//! What a policy says of `hits`, which are all of the webhook `h`.

use std::collections::BTreeSet;

use super::{
    cel,
    conditions::SPARES_API_SERVER,
    hits::{HitFilter, Search},
};
use crate::{
    analysis::webhooks::{
        remedy::{self, FAIL_OPEN, SYSTEM_RESOURCES},
        timeouts::LEASE_SECONDS,
    },
    k8s::labels::NAMESPACE_NAME,
};

/// Stands for a namespace's name in an edit.
const MARK: char = '@';

pub fn expression(search: &Search<'_>) -> String {
    let (verb, remark) = match search.wanted {
        HitFilter::Denied | HitFilter::All => (
            "' fails closed on '",
            "While its backend is down, that request fails and an upgrade stalls. ",
        ),
        HitFilter::Tolerated => (
            "' may fail closed on '",
            "Not denied: it did so before, has a URL backend, rests on something unknown, or its \
             own controller wrote it. ",
        ),
        HitFilter::Slow => ("' may take ' + string(h.w.timeoutSeconds) + ' s on '", ""),
    };
    let edits = match search.wanted {
        HitFilter::Slow => format!(
            "'set timeoutSeconds: ' + (hits.exists(x, x.s[2] == 'leases') ? '{LEASE_SECONDS}' : \
             '10')"
        ),
        _ => edits(search),
    };
    let request = "x.s[0] + ' ' + x.s[2] + (x.s[3] == '' ? '' : '/' + x.s[3]) \
        + (x.ns == '' ? '' : x.p.scope == 'Cluster' ? ' ' : ' in ') + x.ns + ' (' + x.s[4] + ')'";
    let sentences = format!(
        "{}.map(rule, hits.filter(x, x.p.rule == rule)).filter(own, size(own) > 0).map(own, \
         own[0]).map(x, '[' + x.p.rule + '] Webhook ' + h.w.name + {verb} + {request} + '. ')",
        cel::strings(search.rules()),
    );
    let text = format!(
        "'upgate: ' + {sentences}.join('') + '{remark}Fix: In webhook ' + h.w.name + ', ' + {edits}"
    );
    let namespace = format!("has(x.p.own) ? h.home : x.p.?ns[?'{NAMESPACE_NAME}'].orValue('')");
    let placed = cel::record(&[("p", "x.p".into()), ("s", "x.s".into()), ("ns", namespace)]);
    let placed = cel::bind("hits", &format!("hits.map(x, {placed})"), &text);
    search.describe(&cel::bind("h", "hits[0].h", &placed))
}

/// As `Remedy::sparing`, which must evaluate a webhook's other conditions to be sure of its fix.
fn edits(search: &Search<'_>) -> String {
    let every_entry = |test: &str| format!("h.w.rules.all(r, r.resources.all(x, {test}))");
    let may_exclude = format!(
        "{} && !has(h.w.namespaceSelector.matchLabels) && h.w.namespaceSelector.?matchExpressions\
         .orValue([]).all(e, e.operator.contains('Not'))",
        every_entry("x == 'pods' || x.startsWith('pods/')"),
    );
    let is_for_system = every_entry(&format!(
        "x in {} || x == 'nodes' && r.operations == ['CREATE']",
        cel::strings(SYSTEM_RESOURCES)
    ));
    let exclusion = remedy::exclusion_edit(&MARK.to_string());
    let exclusion = cel::filled(&exclusion, MARK, "spared.join('\",\"')");
    let of_api_server = cel::string(&remedy::condition_edit(&remedy::sparing_the_api_server()));
    let in_namespace = remedy::condition_edit(&remedy::sparing_system_users(&MARK.to_string()));
    let in_namespace = cel::filled(&in_namespace, MARK, "n");
    let conditions = format!(
        "spared.map(n, n == '{SPARES_API_SERVER}' ? {of_api_server} : \
         ({in_namespace}).replace('\"/', '\"')).join(' and ')"
    );
    let choice = format!(
        "h.keys.exists(k, !k.startsWith('spares:')) ? \
         'make the change that `upgate check --cluster` prints' : \
         {may_exclude} ? {exclusion} : {is_for_system} ? '{FAIL_OPEN}' : {conditions}"
    );
    cel::bind("spared", &spared(search), &choice)
}

/// The namespaces of the hits, each once, and the API server's key if that is to be spared.
fn spared(search: &Search<'_>) -> String {
    let placed = search.targets.iter().filter(|target| !target.is_backend());
    let requests = placed.flat_map(|target| &target.requests);
    let known: BTreeSet<&str> = requests.map(|own| own.namespace_name()).chain([""]).collect();
    let candidates = cel::strings([SPARES_API_SERVER].into_iter().chain(known));
    let all = cel::bind("known", &candidates, "known + (h.home in known ? [] : [string(h.home)])");
    format!(
        "{all}.filter(n, hits.exists(x, \
         n == ('{SPARES_API_SERVER}' in x.p.keys ? '{SPARES_API_SERVER}' : x.ns)))"
    )
}
