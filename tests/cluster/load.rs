//! Hostile load takes a bounded amount of memory.

use crate::harness::{
    cluster::Cluster,
    gate::{self, Gate},
    siege::besiege,
};

/// With the gate's code, this is under half of the chart's limit. The rest is for a large cluster.
const MOST_MEBIBYTES: f64 = 75.0;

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

    let peak = gate.first().process.peak_data();
    assert!(peak < MOST_MEBIBYTES, "{peak} MiB");
}
