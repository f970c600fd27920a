//! Hostile load stays within the chart's memory limit.

use crate::harness::{
    cluster::Cluster,
    gate::{self, Gate},
    siege::besiege,
};

#[test]
fn real_reviews_are_answered_among_huge_slow_and_idle_clients() {
    let cluster = Cluster::start();
    let gate = Gate::install(&cluster);
    let statuses = besiege(gate.first(), &gate::published_cas(&cluster), || {
        assert!((0..50).all(|_| gate::is_called(&cluster)))
    });
    assert!(
        statuses.contains(&"200".into())
            && statuses.iter().all(|status| ["200", "408", "429"].contains(&&**status)),
        "{statuses:?}"
    );

    let deployment = cluster.read(&gate::own("apps/v1", "Deployment")).json();
    let limit =
        deployment["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["memory"]
            .as_str()
            .unwrap();
    let peak = gate.first().process.peak_memory();
    assert!(peak < limit.trim_end_matches("Mi").parse().unwrap(), "{peak} MiB of {limit}");
}
