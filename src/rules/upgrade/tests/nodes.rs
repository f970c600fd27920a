//! When an upgrade is under way, and when it is over.

use super::*;
use crate::analysis::status_question::StatusScope;
use crate::{
    finding::progress::UpgradeState::{Idle, Upgrading},
    k8s::version::Version,
    testing::{audit, verdicts},
};

fn status(nodes: impl IntoIterator<Item = Value>) -> Report {
    Cluster::default().with(nodes).status()
}

fn in_pool(node: Value, pool: &str) -> Value {
    merged(node, json!({"metadata": {"labels": {"eks.amazonaws.com/nodegroup": pool}}}))
}

fn switched_off(name: &str, kubelet: &str, minutes: i64) -> Value {
    silent(cordoned(node(name, kubelet), minutes), minutes)
}

#[test]
fn an_upgrade_is_not_over_while_no_node_is_ready() {
    for kubelet in [OLD, NEW] {
        for minutes in [11, A_DAY_AND_AN_HOUR] {
            let report =
                status((0..21).map(|number| silent(node(&format!("n{number}"), kubelet), minutes)));
            assert_stalled(&report, "is not Ready");
            assert_eq!(last_line(&report), "Stalled on the way to 1.34, with 0 of 21 nodes done");
        }
    }
}

#[test]
fn nor_while_the_last_node_is_upgraded_and_not_ready() {
    for last in [node("b", NEW), cordoned(node("b", NEW), 180)] {
        assert_no_finding(&status([node("a", NEW), unready(last.clone(), 1)]), Upgrading);
        assert_stalled(&status([node("a", NEW), unready(last, 3)]), "Node b is not Ready");
    }
}

#[test]
fn a_node_that_is_down_before_its_turn_gets_time_to_reboot() {
    assert_no_finding(&status([silent(node("a", OLD), LONG)]), Upgrading);
    let audited = audit(&Cluster::default().with([silent(node("a", OLD), 60)]).snapshot());
    assert!(!verdicts(&audited).contains(&"upgrade-stalled=error".into()));
}

#[test]
fn an_exempt_node_may_stay_down() {
    let exempt = json!({"metadata": {"annotations": {"upgate.dev/allow": "upgrade-stalled"}}});
    let report = status([node("a", NEW), merged(silent(node("b", OLD), 60), exempt)]);
    assert_no_finding(&report, Idle);
    assert_eq!(last_line(&report), "On 1.34, with 1 node not Ready");
}

#[test]
fn a_drained_node_may_be_off_for_half_an_hour() {
    assert_no_finding(&status([switched_off("a", OLD, 29)]), Upgrading);
    assert_stalled(&status([switched_off("a", OLD, 31)]), "neither come back nor been replaced");
}

#[test]
fn and_for_good_once_a_new_node_stands_in_for_it() {
    let new = || merged(node("new", NEW), json!({"metadata": {"creationTimestamp": ago(190)}}));
    assert_no_finding(&status([switched_off("a", OLD, 180), new()]), Idle);
    let two_for_one = status([switched_off("a", OLD, 180), switched_off("b", OLD, 170), new()]);
    assert_stalled(&two_for_one, "Node b was drained");
    // It joined hours before that node's turn.
    assert_stalled(&status([switched_off("a", OLD, 31), new()]), "Node a was drained");
}

#[test]
fn an_upgraded_node_that_stays_off_is_a_stall_only_to_a_watch_that_saw_the_upgrade() {
    let cluster = Cluster::default().with([switched_off("a", NEW, 31)]);
    assert_no_finding(&cluster.status(), Idle);
    let watch = StatusQuestion { has_seen_upgrade: true, ..Default::default() };
    assert_stalled(&cluster.ask(&watch), "Node a was drained");
}

#[test]
fn a_pool_with_two_patches_is_being_upgraded() {
    let nodes = [node("a", "v1.34.1"), node("b", "v1.34.3")];
    assert_eq!(last_line(&status(nodes.clone())), "Upgrading to 1.34.3, with 1 of 2 nodes done");
    assert!(audit(&Cluster::default().with(nodes).snapshot()).findings.is_empty());

    let stuck = Cluster::draining().with([
        cordoned(node("a", "v1.34.1"), A_DAY_AND_AN_HOUR),
        node("b", "v1.34.3"),
        without_its_secret(LONG),
    ]);
    assert_stalled(&stuck.status(), "password");
}

#[test]
fn kubelets_follow_the_patch_of_a_control_plane_in_the_cluster() {
    let fields = json!({"metadata": {"namespace": "kube-system"},
        "spec": {"containers": [{"name": "main", "image": "kube-apiserver:v1.34.3"}]}});
    let server = merged(pod("kube-apiserver", "a"), fields);
    assert_eq!(
        last_line(&status([node("a", NEW), server])),
        "Upgrading to 1.34.3, with 0 of 1 nodes done"
    );

    let role = json!({"metadata": {"labels": {"node-role.kubernetes.io/control-plane": "true"}}});
    let k3s = [merged(node("a", "v1.34.3+k3s1"), role), node("b", "v1.34.1+k3s1")];
    assert_no_finding(&status(k3s), Upgrading);
}

#[test]
fn and_not_that_of_a_hosted_one_unless_it_is_the_target() {
    let nodes =
        [in_pool(node("a", "v1.34.1-eks-1"), "a"), in_pool(node("b", "v1.34.2-eks-1"), "b")];
    let mut snapshot = Cluster::default().with(nodes).snapshot();
    snapshot.git_version = Some("v1.34.5-eks-1".into());
    let waiting_for = |patch| {
        let target = Some(Version::new(1, 34, patch));
        last_line(&status_of(&snapshot, &StatusQuestion { target, ..Default::default() }))
    };
    assert_eq!(waiting_for(0), "On 1.34, with no upgrade under way");
    assert_eq!(waiting_for(2), "Upgrading to 1.34.2, with 1 of 2 nodes done");
}

#[test]
fn a_wait_for_one_pool_passes_over_the_others_and_refuses_an_unknown_name() {
    let nodes = [in_pool(node("a", NEW), "done"), in_pool(node("b", OLD), "behind")];
    let cluster = Cluster::default().with(nodes);
    let waiting_for = |pool: &str| {
        let scope = StatusScope::ControlPlaneAnd(vec![pool.into()]);
        let target = Some(Version::new(1, 34, 0));
        cluster.ask(&StatusQuestion { scope, target, ..Default::default() })
    };
    assert_no_finding(&waiting_for("done"), Idle);
    assert_no_finding(&waiting_for("behind"), Upgrading);
    assert!(waiting_for("done").is_complete() && !waiting_for("dnoe").is_complete());
}

#[test]
fn the_api_servers_that_a_platform_runs_in_its_own_namespace_are_counted() {
    let server = |node: &str| {
        let container = json!({"name": "kube-apiserver",
            "image": "quay.io/openshift-release-dev/ocp-v4.0-art-dev@sha256:00"});
        let fields = json!({
            "metadata": {
                "namespace": "openshift-kube-apiserver",
                "annotations": {"kubernetes.io/config.mirror": "00"},
            },
            "spec": {"containers": [container]},
        });
        merged(merged(pod(&format!("server-{node}"), node), owned_by("v1", "Node", node)), fields)
    };
    let servers = [server("a"), server("b"), starting(server("c"), 1)];
    let nodes = ["a", "b", "c"].map(|name| node(name, NEW));
    let progress = Cluster::default().with(nodes).with(servers).status().progress.unwrap();
    let [tier] = &progress.components[..] else { panic!("{:?}", progress.components) };
    assert_eq!((&*tier.name, tier.total, tier.ready), ("kube-apiserver", 3, 2));
}
