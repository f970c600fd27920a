//! The arithmetic of a pool's window. `tests/cluster/slow/plans` holds it against real rolls.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::*;
use crate::{
    analysis::rollout::roll::testing::node_names,
    finding::window::{DrainCause, Window},
    k8s::identity::Kind,
    rules::rollout::drain_outlasts_limit,
    testing::assert_reports,
};

const STOPS_AT_ONCE: &str = "terminationGracePeriodSeconds: 0";

/// Each of its pods took so long to become ready.
fn starting_in(seconds: i64, mut cluster: Cluster) -> Cluster {
    let started_at: Timestamp = "2020-01-01T00:00:00Z".parse().unwrap();
    for pod in &mut cluster.pods {
        pod["status"]["startTime"] = json!(started_at);
        pod["status"]["conditions"][0]["lastTransitionTime"] =
            json!(started_at + SignedDuration::from_secs(seconds));
    }
    cluster
}

fn with_room(room: u32, mut cluster: Cluster) -> Cluster {
    for (_, budget) in cluster.objects.iter_mut().filter(|(kind, _)| *kind == Kind::PDB) {
        budget["spec"]["maxUnavailable"] = room.into();
    }
    cluster
}

fn window(cluster: &Cluster, rollout: &str) -> Window {
    let report = plan_to(35, &cluster.snapshot(), &format!("rollout: {{{rollout}}}"));
    let of_step = |step: &Step| match &step.kind {
        StepKind::Pool(roll) => roll.window.clone(),
        _ => None,
    };
    steps(&report).iter().find_map(of_step).unwrap()
}

#[test]
fn empty_nodes_take_the_node_time_for_each_batch() {
    let cluster = Cluster::of("abcdef", "1", "");
    for (rollout, batches) in
        [("", 6), ("unavailable: 2", 3), ("strategy: replace, surge: 3", 2), ("strategy: none", 6)]
    {
        let window = window(&cluster, rollout);
        assert_eq!(window.batches, batches, "{rollout}");
        assert_eq!(window.time, TimeRange::exactly(batches as u64 * NODE_SECONDS), "{rollout}");
    }
}

#[test]
fn a_budget_lets_a_pod_go_once_an_earlier_ones_replacement_is_ready() {
    let cluster = starting_in(60, Cluster::of("a", "1", "").guarding("web", "aaaa", STOPS_AT_ONCE));
    let one_by_one = window(&cluster, "strategy: replace");
    assert_eq!(one_by_one.time.least, NODE_SECONDS + 4 * 60);
    let slowest = one_by_one.slowest_drain.unwrap();
    assert_eq!(slowest.time.least, 3 * 60);
    assert!(matches!(slowest.cause, Some(DrainCause::Budget { room: 1, pods: 4, moved: 4, .. })));
    assert!(one_by_one.downtime.is_empty());

    let in_pairs = window(&with_room(2, cluster), "strategy: replace");
    assert_eq!(in_pairs.time.least, NODE_SECONDS + 2 * 60);
}

#[test]
fn a_pod_stops_between_the_end_of_its_hook_and_the_end_of_its_grace_period() {
    let spec = "terminationGracePeriodSeconds: 90, \
                containers: [{lifecycle: {preStop: {sleep: {seconds: 20}}}}]";
    let cluster = starting_in(10, Cluster::of("a", "1", "").running("db", "a", spec));
    let window = window(&cluster, "strategy: replace");
    assert_eq!(window.drain_time, TimeRange { least: 20, most: 92 });
    let [downtime] = &window.downtime[..] else { panic!("{window:?}") };
    assert_eq!((&*downtime.workload.name, downtime.is_certain), ("db", true));
    assert_eq!(downtime.time, TimeRange { least: 30, most: 92 + 17 });
}

#[test]
fn a_pod_that_fits_nowhere_else_is_down_until_its_node_is_back() {
    let cluster = starting_in(10, Cluster::of("a", "1", "").running("db", "a", STOPS_AT_ONCE));
    assert_eq!(window(&cluster, "").downtime[0].time.least, NODE_SECONDS + 10);
}

#[test]
fn only_a_change_that_halves_the_window_is_offered() {
    let many = window(&Cluster::of(&node_names(20), "1", ""), "");
    let [faster] = &many.faster[..] else { panic!("{many:?}") };
    assert_eq!((faster.at_once, faster.time.most), (Some(2), 10 * NODE_SECONDS));

    let crowded = Cluster::of("a", "1", "").guarding("web", &"a".repeat(12), STOPS_AT_ONCE);
    let slow = window(&starting_in(180, crowded), "strategy: replace");
    let [faster] = &slow.faster[..] else { panic!("{slow:?}") };
    assert_eq!((faster.at_once, faster.budget.as_ref().unwrap().room), (None, 3));
}

#[test]
fn a_drain_that_outlasts_the_platforms_limit_is_a_risk() {
    let eks = Cluster::of("abcdefgh", "1", &node_on(34, "eks.amazonaws.com/nodegroup: web"));
    let cluster = starting_in(180, eks.guarding("web", "aaaaaaabcd", STOPS_AT_ONCE));
    assert!(window(&cluster, "").overrun.is_some_and(|overrun| overrun.is_certain));
    assert!(cluster.report("").findings.iter().all(|finding| finding.doubt.is_some()));
    let mended = with_room(2, cluster.clone());
    assert_reports(&drain_outlasts_limit::RULE, &cluster.report(""), &mended.report(""));
}
