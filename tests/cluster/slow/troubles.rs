//! The hold behind a proxy that delays, throttles and cuts its requests.

use std::{collections::HashSet, thread, time::Duration};

use serde_json::json;

use crate::harness::{
    cluster::Cluster,
    gate::Gate,
    objects::merged,
    proxy::{Action, Proxy},
};
use crate::hold::{
    local::k3s,
    setup::{self, Crds, ERROR, HELD, RUNNING, wait_until_held, wait_until_passed},
};

/// Of the requests that one audit makes, each meets `action` the first time.
fn each_once(proxy: &Proxy, action: Action) {
    let mut seen = HashSet::new();
    proxy.set(move |path| match path.contains("watch=true") || !seen.insert(path.to_owned()) {
        true => Action::Forward,
        false => action,
    });
}

#[test]
#[ignore = "`make oracle` runs it"]
fn an_upgrade_starts_only_on_a_safe_verdict_whatever_befalls_the_requests() {
    let cluster = Cluster::with(RUNNING, &[]);
    Crds::Small.establish(&cluster, "plans.upgrade.cattle.io", &k3s(33, 4));
    setup::block_drains(&cluster);
    let proxy = Proxy::start(&cluster);
    let gate = Gate::run(&cluster, &setup::install(&cluster, &json!({})).through(&proxy), 1);
    gate.first().wait_for_first_report();
    let client = cluster.dry_run();
    let upgrade = || client.create(&k3s(34, 1));
    let is_held = || assert!(upgrade().denied_by(HELD).contains(ERROR));

    let padding = json!({"spec": {"padding": "x".repeat(1_200_000)}});
    wait_until_held(|| client.create(&merged(k3s(34, 1), &padding)));
    for version in ["V1.34.1", "next"] {
        client.create(&merged(k3s(34, 1), &json!({"spec": {"version": version}}))).denied_by(HELD);
    }
    proxy.on("/version", Action::Answer(503));
    is_held();
    proxy.on("/apis/policy", Action::Answer(500));
    is_held();
    proxy.on("/api/v1/pods", Action::Delay(Duration::from_secs(9)));
    thread::scope(|scope| (0..12).for_each(|_| drop(scope.spawn(is_held))));

    // The audit is still slow, so the fix counts once one has seen it.
    cluster.put(&setup::budget(1)).ok();
    wait_until_passed(upgrade);
    let denial = client.create(&k3s(35, 0)).denied_by(HELD);
    assert!(
        ["no verdict", "Try again in a minute", "upgate.dev/allow"]
            .iter()
            .all(|it| denial.contains(it)),
        "{denial}"
    );

    proxy.on("/apis/policy", Action::Answer(500));
    crate::harness::wait_until("a failing audit is no verdict", || {
        upgrade().body.contains("left out")
    });

    // Failures of single requests neither deny a clean cluster, nor hide an error.
    for action in [Action::Answer(502), Action::Throttle(0), Action::CutAfter(200)] {
        for (room, expected) in [(0, "is held by 1 error"), (1, "has no errors")] {
            cluster.put(&setup::budget(room)).ok();
            each_once(&proxy, action);
            crate::harness::wait_until(expected, || {
                let answer = upgrade();
                let said = format!("{} {:?}", answer.body, answer.warnings);
                assert!(!said.contains("left out") && !said.contains("openapi-"), "{said}");
                said.contains(expected)
            });
        }
    }
}
