//! Each platform's way to roll, and where a pool's settings come from.

use serde_json::json;

use super::{ON_A, assert_unplaced};
use crate::{
    analysis::rollout::roll::testing::{Cluster, HOST, cpus, spread},
    finding::{
        Gravity,
        report::{AssumedRoll, Report},
    },
    k8s::{identity::Kind, labels::Selector},
    knowledge::{
        platform_table::Strategy,
        pool_settings::{AtDrainLimit, DrainLimit, Evictions, NodeCount, PoolSettings},
    },
    snapshot::node_tools::{KubeadmSettings, NodeTools, UpgradePlan},
    testing::{audit, observing, saved, settings},
    verdict::Judge,
};

pub const EKS: &str = "metadata: {labels: {eks.amazonaws.com/nodegroup: main}}";
const GKE: &str = "metadata: {labels: {cloud.google.com/gke-nodepool: main}}";
const AKS: &str = "metadata: {labels: {kubernetes.azure.com/agentpool: main}}";
const AKS_SPOT: &str = "metadata: {labels: {kubernetes.azure.com/agentpool: main, \
                        kubernetes.azure.com/priority: spot}}";
const KARPENTER: &str = "metadata: {labels: {karpenter.sh/nodepool: main}}, \
                         status: {nodeInfo: {kubeletVersion: v1.34.0-eks-1}}";
const OPENSHIFT: &str = "metadata: {labels: {node.openshift.io/os_id: rhcos}}";
const HOSTED_OPENSHIFT: &str = "metadata: {labels: {node.openshift.io/os_id: rhcos, \
                                hypershift.openshift.io/nodePool: main}}";
const CLUSTER_API: &str = "metadata: {annotations: {cluster.x-k8s.io/owner-name: md-x}}";
const K3S: &str = "status: {nodeInfo: {kubeletVersion: v1.34.0+k3s1}}";
const TALOS: &str = "status: {nodeInfo: {osImage: Talos (v1.11.2)}}";

fn labelled(labels: &str) -> String {
    format!("metadata: {{labels: {{{labels}}}}}")
}

/// As `POOL STRATEGY SURGE UNAVAILABLE AT-ONCE`.
fn brief(roll: &AssumedRoll) -> String {
    let AssumedRoll { pool, strategy, surge, unavailable, at_once, .. } = roll;
    format!("{pool} {strategy} {surge} {unavailable} {at_once}")
}

fn with_plan(settings: PoolSettings) -> NodeTools {
    let settings = PoolSettings { source: "Plan agents".into(), ..settings };
    let plans = vec![UpgradePlan { nodes: Selector::default(), settings, jobs: None }];
    NodeTools { plans, ..NodeTools::default() }
}

fn with_machine_pool(settings: PoolSettings) -> NodeTools {
    let settings =
        PoolSettings { source: "MachineDeployment md".into(), pool: Some("md".into()), ..settings };
    NodeTools { machine_pools: [("md-x".into(), settings)].into(), ..NodeTools::default() }
}

/// With one pod on the first node, under a budget that allows no eviction.
fn holding(cluster: Cluster, spec: &str) -> Cluster {
    let shut = json!({"spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}}});
    cluster.running("web", "a", spec).with(Kind::PDB, "web", shut)
}

/// The gravity and the message of the finding about the budget.
fn held(report: &Report) -> Option<(Gravity, &str)> {
    let finding = report.findings.iter().find(|finding| finding.rule == "pdb-blocks-drain")?;
    Some((finding.gravity(), &finding.message))
}

fn gravity_of_hold(cluster: &Cluster, tools: NodeTools) -> Option<Gravity> {
    held(&audit(&observing(cluster.snapshot(), tools))).map(|(gravity, _)| gravity)
}

#[test]
fn each_pool_is_rolled_as_its_platform_does() {
    let hybrid = labelled("eks.amazonaws.com/compute-type: hybrid");
    let virtual_node = "status: {nodeInfo: {kubeletVersion: v1.25.0-vk-azure-aci-1.6.2}}";
    for (node, expected) in [
        ("", "workers in-place 0 1 1"),
        (EKS, "main replace 6 0 1"),
        (&hybrid, "hybrid in-place 0 1 1"),
        (&labelled("eks.amazonaws.com/compute-type: fargate"), "fargate none 0 0 0"),
        (GKE, "main replace 1 0 1"),
        (AKS, "main replace 2 0 2"),
        (AKS_SPOT, "main replace 0 1 1"),
        (virtual_node, "virtual none 0 0 0"),
        (&labelled("kops.k8s.io/instancegroup: a"), "a replace 0 1 1"),
        (&labelled("kops.k8s.io/instancegroup: a, topology.k8s.aws/zone-id: x"), "a replace 1 0 1"),
        (OPENSHIFT, "workers in-place 0 1 1"),
        (HOSTED_OPENSHIFT, "main replace 1 0 1"),
        (CLUSTER_API, "md-x replace 1 0 1"),
        (&format!("{CLUSTER_API}, {K3S}"), "workers in-place 0 1 1"),
        (&format!("{CLUSTER_API}, {TALOS}"), "md-x replace 1 0 1"),
        (TALOS, "workers none 0 0 0"),
    ] {
        let report = Cluster::of("abcdefghijkl", "123", node).report("");
        assert_eq!(brief(&report.rollout[0]), expected, "{node}");
    }
    let report = Cluster::of("ab", "1", &hybrid).report("");
    assert!(report.rollout[0].reason.contains("leaves that to their owner"));
}

#[test]
fn kubespray_shows_in_kubeadms_settings() {
    let kubeadm = KubeadmSettings {
        image_repository: String::new(),
        addons: Vec::new(),
        certificates_dir: "/etc/kubernetes/ssl".into(),
    };
    let tools = NodeTools { kubeadm: Some(kubeadm), ..NodeTools::default() };
    let control_plane = labelled("node-role.kubernetes.io/control-plane: ''");
    let cluster = Cluster::of("abcdefghijkl", "1", "").with_nodes("xyz", "1", &control_plane);
    let pools = audit(&observing(cluster.snapshot(), tools)).rollout;
    let briefs = Vec::from_iter(pools.iter().map(brief));
    assert_eq!(briefs, ["control-plane in-place 0 1 1", "workers in-place 0 2 2"]);
}

#[test]
fn the_user_comes_before_the_cluster_and_the_cluster_before_the_default() {
    let surge = Some(NodeCount::Percent(50));
    let tools = with_machine_pool(PoolSettings { surge, ..PoolSettings::default() });
    let unread = Cluster::of("abcde", "1", CLUSTER_API).snapshot();
    let read = saved(&observing(unread.clone(), tools));
    for (snapshot, rollout, expected, source, reason) in [
        (&unread, "", "md-x replace 1 0 1", "default", "as Cluster API does by default"),
        (&read, "", "md replace 3 0 3", "MachineDeployment md", "as MachineDeployment md says"),
        (&read, "surge: 20%", "md replace 1 0 1", "user", "as you said"),
        (&read, "surge: 1, pools: {'m?': {surge: 2}}", "md replace 2 0 2", "user", "as you said"),
        (&read, "pools: {md: {surge: 4}, 'md*': {surge: 2}}", "md replace 4 0 4", "user", "as you"),
        (&read, "strategy: in-place", "md in-place 0 1 1", "default", "as you said"),
    ] {
        let report = Judge::new(&settings(&format!("rollout: {{{rollout}}}"))).audit(snapshot);
        let pool = &report.rollout[0];
        assert_eq!((&*brief(pool), &*pool.sources.surge), (expected, source), "{rollout}");
        assert!(pool.reason.starts_with(reason), "{}", pool.reason);
        let is_listed = report.unchecked.iter().any(|entry| entry.subject == "the pools' settings");
        assert_eq!(is_listed, std::ptr::eq(snapshot, &unread), "{rollout}");
    }
}

#[test]
fn a_pattern_that_matches_no_pool_is_noted() {
    let config = settings("rollout:\n  pools:\n    main: {}\n    mian: {}").read_from("a.yaml");
    let report = Judge::new(&config).audit(&Cluster::of("a", "1", EKS).snapshot());
    assert_eq!(report.config.unwrap().notes, ["line 4: no pool is named mian"]);
}

#[test]
fn eks_cordons_the_old_nodes_first() {
    // The other old nodes have room for these pods, and take none.
    let small = Cluster::of("abc", "1", EKS).guarding("web", "aabb", &cpus(1));
    assert_unplaced(small.report("surge: 1"), "");
    assert_unplaced(small.report("surge: 0, cordonsFirst: false"), "");
    let minimal = Cluster::of("ab", "1", EKS).guarding("web", "aabb", &cpus(1));
    assert_unplaced(minimal.report("surge: 0"), "error|were unschedulable|add new nodes before");
}

#[test]
fn eks_adds_nodes_in_each_zone_and_aks_in_a_zone_that_is_not_known() {
    let in_own_zone =
        |node| Cluster::of("abc", "123", node).guarding("web", "aa", "nodeSelector: {zone: z1}");
    assert_unplaced(in_own_zone(EKS).report("surge: 1"), "");
    assert_unplaced(in_own_zone(AKS).report("surge: 1"), "risk|the nodes that are added");
    assert_unplaced(in_own_zone(AKS).report("surge: 3"), "");
}

#[test]
fn aks_drains_its_extra_node_in_the_end_and_eks_forces_its_own_out() {
    // The cordoned node is an empty domain, so each of the others may have only one pod.
    let spread_out = |node| Cluster::of("a", "1", node).guarding("web", "aa", &spread(HOST, ""));
    assert_unplaced(spread_out(EKS).report("surge: 1"), "");
    let dense = Cluster::of("a", "1", AKS).guarding("web", "aaaa", &spread(HOST, ""));
    assert_unplaced(dense.report("surge: 1"), "error|AKS waits 30 minutes");
}

#[test]
fn a_reimaged_node_keeps_its_name() {
    let pinned = |node| Cluster::of("ab", "1", node).guarding("web", "a", ON_A).report("surge: 1");
    assert_unplaced(pinned(AKS), "");
    assert_unplaced(pinned(GKE), "error|ends with fewer pods");
}

#[test]
fn gke_takes_a_zone_at_a_time_or_starts_a_whole_second_pool() {
    // Two nodes of one zone at once leave these pods no node.
    let zonal =
        Cluster::of("abcdef", "123", GKE).guarding("web", "aadd", "nodeSelector: {zone: z1}");
    assert_unplaced(zonal.report("surge: 0, unavailable: 1"), "");
    assert_unplaced(zonal.report("surge: 0, unavailable: 2"), "risk|128 of 128|deletes the pods");

    let blue_green = "surge: 100%, cordonsFirst: true, atOnce: 1";
    let full = Cluster::of("abc", "123", GKE).guarding("web", "aabbcc", &cpus(4));
    assert_unplaced(full.report(blue_green), "");
    // The drained nodes stay as empty domains, so each new node may have only one pod.
    let dense = Cluster::of("abc", "1", GKE).guarding("web", "aabbcc", &spread(HOST, ""));
    assert_unplaced(dense.report(blue_green), "error|topology spread");
}

#[test]
fn gkes_other_scheduler_has_the_default_filters() {
    let spec = format!("{ON_A}, schedulerName: gke.io/optimize-utilization-scheduler");
    let report = Cluster::of("ab", "1", GKE).guarding("web", "a", &spec).report("");
    assert!(report.unchecked.iter().all(|entry| entry.subject != "scheduling"));
    assert_unplaced(report, "error");
}

#[test]
fn a_budget_is_advice_only_where_the_cluster_shows_that_nothing_drains() {
    let with_strategy =
        |strategy| with_plan(PoolSettings { strategy: Some(strategy), ..PoolSettings::default() });
    for (nodes, fields, tools, expected) in [
        ("ab", TALOS, NodeTools::default(), Gravity::Advice),
        ("ab", K3S, with_strategy(Strategy::None), Gravity::Advice),
        ("ab", K3S, with_strategy(Strategy::InPlace), Gravity::Error),
        ("ab", K3S, NodeTools::default(), Gravity::Error),
        ("a", OPENSHIFT, NodeTools::default(), Gravity::Advice),
        ("a", HOSTED_OPENSHIFT, NodeTools::default(), Gravity::Error),
    ] {
        let cluster = holding(Cluster::of(nodes, "1", fields), "");
        assert_eq!(gravity_of_hold(&cluster, tools), Some(expected), "{fields}");
    }
    let talos = holding(Cluster::of("ab", "1", TALOS), "");
    assert_eq!(held(&talos.report("strategy: in-place")).unwrap().0, Gravity::Error);

    let mixed = holding(Cluster::of("a", "1", TALOS).with_nodes("b", "1", EKS), "");
    assert_eq!(gravity_of_hold(&mixed, NodeTools::default()), Some(Gravity::Advice));
}

#[test]
fn a_pod_that_its_platform_does_not_evict_asks_no_budget() {
    let on = |node, spec| holding(Cluster::of("ab", "1", node), spec);
    let unasked = |cluster: &Cluster| gravity_of_hold(cluster, NodeTools::default()).is_none();

    let tolerant = "tolerations: [{key: karpenter.sh/disrupted, operator: Exists}]";
    assert!(unasked(&on(KARPENTER, tolerant)));
    assert!(!unasked(&on(KARPENTER, "")) && !unasked(&on(EKS, tolerant)));
    assert!(unasked(&on(AKS_SPOT, "")) && !unasked(&on(AKS, "")));

    for (node, is_skipped) in [(CLUSTER_API, true), (GKE, false)] {
        let mut cluster = on(node, "");
        cluster.pods[0]["metadata"]["labels"]["cluster.x-k8s.io/drain"] = "Skip".into();
        assert_eq!(unasked(&cluster), is_skipped);
    }

    let others = serde_json::from_value(json!({"matchLabels": {"app": "other"}})).unwrap();
    for evictions in [Evictions::None, Evictions::Only(others)] {
        let plan =
            || with_plan(PoolSettings { evictions: Some(evictions.clone()), ..Default::default() });
        assert_eq!(gravity_of_hold(&on(K3S, ""), plan()), None);
        // With evictions, this roll stalls.
        let full = Cluster::of("abc", "1", K3S).guarding("web", "aabbcc", &cpus(3));
        assert_unplaced(full.report(""), "error");
        assert_unplaced(audit(&observing(full.snapshot(), plan())), "");
    }
}

#[test]
fn a_finding_states_the_drain_limit_of_its_own_pool() {
    for (first_node, expected) in [
        (KARPENTER, "A node drain waits for ever."),
        (EKS, "EKS waits 15 minutes for a node's drain, and then fails the update."),
    ] {
        let report =
            holding(Cluster::of("a", "1", first_node).with_nodes("b", "1", EKS), "").report("");
        let (_, message) = held(&report).unwrap();
        assert!(message.ends_with(expected), "{message}");
    }

    let limit = DrainLimit::After { seconds: 600, then: AtDrainLimit::DeletesPods };
    let tools = with_machine_pool(PoolSettings { drain_limit: Some(limit), ..Default::default() });
    let cluster = holding(Cluster::of("ab", "1", CLUSTER_API), "");
    let report = audit(&observing(cluster.snapshot(), tools));
    let (gravity, message) = held(&report).unwrap();
    assert!(gravity == Gravity::Advice && message.contains("waits 10 minutes"), "{message}");
}

#[test]
fn only_karpenter_asks_the_budget_of_a_daemon_set() {
    let shut = json!({"spec": {"minAvailable": 2, "selector": {"matchLabels": {"app": "agent"}}}});
    for (node, expected) in [(KARPENTER, Some(Gravity::Error)), (EKS, None)] {
        let cluster = Cluster::of("ab", "1", node).owning(Kind::DAEMON_SET, "agent", "ab", "");
        let cluster = cluster.with(Kind::PDB, "agent", shut.clone());
        assert_eq!(gravity_of_hold(&cluster, NodeTools::default()), expected);
    }
}
