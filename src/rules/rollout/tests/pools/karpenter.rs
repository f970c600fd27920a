use serde_json::Value;

use super::{Cluster, ago, assert_only, assert_rolls, node, object, yaml};
use crate::{
    finding::{
        Gravity::{Error, Risk},
        report::Report,
    },
    k8s::version::KubeVersion,
    rules::rollout::pool_will_not_roll::RULE,
    testing::{assert_reports, audit_to, merged, saved, settings},
    verdict::Judge,
};

pub const ZERO: &str = "spec: {disruption: {budgets: [{nodes: '0'}]}}";
pub const MARKED: &str = "metadata: {annotations: {karpenter.sh/do-not-disrupt: 'true'}}";
const OF_A_JOB: &str =
    "metadata: {ownerReferences: [{apiVersion: batch/v1, kind: Job, name: web, controller: true}]}";
const BY_HAND: &str = "spec: {nodeSelector: {team: shop}}";

pub fn pool(name: &str) -> Value {
    let class = "nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}";
    object(
        "karpenter.sh/v1",
        "NodePool",
        name,
        &format!("spec: {{template: {{spec: {{{class}}}}}}}"),
    )
}

/// A node of the pool `main` that never expires, with a pod that takes `cpu` of its four.
pub fn member(name: &str, cpu: u32) -> [Value; 3] {
    let labels = "metadata: {labels: {karpenter.sh/nodepool: main, team: shop, \
                  node.kubernetes.io/instance-type: m5.xlarge, \
                  karpenter.k8s.aws/instance-cpu: '4', topology.kubernetes.io/zone: east}}";
    let claim = format!("spec: {{expireAfter: Never}}, status: {{nodeName: {name}}}");
    let pod = format!(
        "metadata: {{namespace: shop, labels: {{app: web}}, ownerReferences: \
         [{{apiVersion: apps/v1, kind: StatefulSet, name: web, controller: true}}]}}, \
         spec: {{nodeName: {name}, containers: [{{resources: {{requests: {{cpu: {cpu}}}}}}}]}}, \
         status: {{phase: Running, \
         conditions: [{{type: Ready, status: 'True', lastTransitionTime: '{}'}}]}}",
        ago(60)
    );
    [
        node(name, labels),
        object("karpenter.sh/v1", "NodeClaim", name, &claim),
        object("v1", "Pod", &format!("web-{name}"), &pod),
    ]
}

pub fn one_node() -> Cluster {
    let web = "metadata: {namespace: shop}, spec: {template: {metadata: {labels: {app: web}}}}";
    let objects = [pool("main"), object("apps/v1", "StatefulSet", "web", web)];
    Cluster::default().with(objects).with(member("a", 3))
}

pub fn with_image(cluster: Cluster, term: &str) -> Cluster {
    let spec = format!("spec: {{amiSelectorTerms: [{{{term}}}]}}");
    cluster.with([object("karpenter.k8s.aws/v1", "EC2NodeClass", "default", &spec)])
}

pub fn requiring(cluster: Cluster, key: &str, test: &str) -> Cluster {
    let spec = format!("requirements: [{{key: {key}, operator: {test}}}]");
    cluster.change("NodePool", &format!("spec: {{template: {{spec: {{{spec}}}}}}}"))
}

fn with_budgets(budgets: &str) -> Report {
    one_node()
        .change("NodePool", &format!("spec: {{disruption: {{budgets: [{budgets}]}}}}"))
        .audit()
}

#[test]
fn example() {
    let of_the_rule = |mut report: Report| {
        report.findings.retain(|finding| finding.rule == RULE.name);
        report
    };
    assert_reports(
        &RULE,
        &of_the_rule(with_budgets("{nodes: '0'}")),
        &of_the_rule(with_budgets("{nodes: '0', reasons: [Empty, Underutilized]}")),
    );
}

#[test]
fn a_budget_of_zero_counts_while_it_covers_drift() {
    assert_rolls(&one_node().audit());
    assert_rolls(&with_budgets(
        "{nodes: '1%'}, {nodes: '0', schedule: '0 0 30 2 *', duration: 1h}",
    ));
    assert_only(&with_budgets("{nodes: '5'}, {nodes: 0%, reasons: [Drifted]}"), Error, "0% nodes");
    assert_only(&with_budgets("{nodes: '0', schedule: '@daily', duration: 24h}"), Error, "@daily");
    assert_only(&with_budgets("{nodes: '0', schedule: 'a b c d e', duration: 1h}"), Risk, "read");

    let began = ago(30).strftime("%M %H * * *");
    let frozen = with_budgets(&format!("{{nodes: '0', schedule: '{began}', duration: 2h}}"));
    assert_only(&frozen, Risk, "ends by itself on");
}

#[test]
fn the_fix_of_a_budget_never_leaves_drift_without_a_pace() {
    let adds_a_budget = |budgets| {
        assert_only(&with_budgets(budgets), Error, "").fix.to_string().contains("budgets/-")
    };
    assert!(adds_a_budget("{nodes: '0'}"));
    assert!(adds_a_budget("{nodes: '0'}, {nodes: '2', reasons: [Empty]}"));
    assert!(!adds_a_budget("{nodes: '0'}, {nodes: '2'}"));
    assert!(!adds_a_budget("{nodes: '0', reasons: [Drifted]}"));
}

#[test]
fn expiry_ends_a_budget_and_a_nodes_mark_but_not_a_pods() {
    let expiring = one_node().change(
        "NodeClaim",
        "metadata: {creationTimestamp: '2090-01-01T00:00:00Z'}, spec: {expireAfter: 48h0m0s}",
    );
    let date = "the last on 2090-01-03 00:00 UTC";
    assert_only(&expiring.clone().change("NodePool", ZERO).audit(), Risk, date);
    assert_only(&expiring.clone().change("Node", MARKED).audit(), Risk, date);
    assert_only(&expiring.clone().change("Pod", MARKED).audit(), Error, "StatefulSet shop/web");
    assert_only(&expiring.with(member("b", 3)).change("NodePool", ZERO).audit(), Error, "budget");
}

#[test]
fn only_the_claims_own_drain_limit_overrides_a_pods_mark() {
    let marked = one_node().change("Pod", MARKED);
    let report = marked.audit();
    assert!(report.findings.iter().all(|finding| finding.rule != "pod-blocks-drain"));
    let on_the_pool = "spec: {template: {spec: {terminationGracePeriod: 1h}}}";
    assert_only(
        &marked.clone().change("NodePool", on_the_pool).audit(),
        Error,
        "only its new nodes",
    );

    let limited = marked.change("NodeClaim", "spec: {terminationGracePeriod: 24h}");
    assert_rolls(&limited.audit());
    assert_only(&limited.change("Node", MARKED).audit(), Error, "kubectl annotate nodes");
}

#[test]
fn a_pods_mark_may_end_by_itself() {
    let marked_for = |value| one_node().change("Pod", &MARKED.replace("true", value)).audit();
    assert_only(&marked_for("1h30m"), Risk, "ends by itself on");
    assert_only(&marked_for("9000h"), Error, "do-not-disrupt");
    for without_effect in ["30m", "false", "-2h", "PT2H", "2 hours", "2d", ""] {
        assert_rolls(&marked_for(without_effect));
    }
    let marked = one_node().change("Pod", MARKED);
    assert_only(&marked.clone().change("Pod", OF_A_JOB).audit(), Risk, "may finish");
    let of_a_daemon_set = OF_A_JOB.replace("batch/v1, kind: Job", "apps/v1, kind: DaemonSet");
    assert_only(&marked.change("Pod", &of_a_daemon_set).audit(), Error, "DaemonSet shop/web");
}

#[test]
fn a_label_that_was_set_by_hand_needs_a_pool_or_a_lasting_node_that_has_it() {
    let selecting = one_node().change("Pod", BY_HAND);
    assert_only(&selecting.audit(), Error, r#""labels":{"team":"shop"}"#);
    let two_old_nodes = one_node().with(member("b", 1)).change("Pod", BY_HAND);
    assert_only(&two_old_nodes.audit(), Error, "Node a, Node b");

    let labelled = "spec: {template: {metadata: {labels: {team: shop}}}}";
    assert_rolls(&selecting.clone().change("NodePool", labelled).audit());
    assert_rolls(&requiring(selecting.clone(), "team", "Exists").audit());
    assert_rolls(&selecting.clone().with([merged(pool("other"), yaml(labelled))]).audit());
    let outside = selecting.with([node("fixed", "metadata: {labels: {team: shop}}")]);
    assert_only(&outside.audit(), Risk, "may find room");
}

#[test]
fn a_pool_must_still_allow_what_its_pods_ask_for() {
    const TYPE: &str = "node.kubernetes.io/instance-type";
    const CPU: &str = "karpenter.k8s.aws/instance-cpu";
    let of_its_type =
        one_node().change("Pod", &format!("spec: {{nodeSelector: {{{TYPE}: m5.xlarge}}}}"));
    assert_rolls(&of_its_type.audit());
    assert_rolls(&requiring(of_its_type.clone(), CPU, "Gte, values: ['4']").audit());
    assert_only(
        &requiring(of_its_type.clone(), TYPE, "In, values: [c5.large]").audit(),
        Error,
        TYPE,
    );
    assert_only(&requiring(of_its_type, CPU, "Gt, values: ['4']").audit(), Error, CPU);
    assert_only(
        &requiring(one_node(), CPU, "Lt, values: ['4']").audit(),
        Risk,
        "may suit the pods",
    );

    let tainted = "spec: {template: {spec: {taints: [{key: gpu, effect: NoSchedule}]}}}";
    assert_only(&one_node().change("NodePool", tainted).audit(), Error, "the taint gpu");
}

#[test]
fn a_pool_must_still_allow_the_zone_of_a_volume() {
    let volume = "spec: {claimRef: {namespace: shop, name: data}, nodeAffinity: {required: \
                  {nodeSelectorTerms: [{matchExpressions: \
                  [{key: topology.kubernetes.io/zone, operator: In, values: [east]}]}]}}}";
    let cluster = one_node()
        .with([object("v1", "PersistentVolume", "data", volume)])
        .change("Pod", "spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}");
    let in_zones = |test| requiring(cluster.clone(), "topology.kubernetes.io/zone", test).audit();
    assert_rolls(&in_zones("In, values: [east, west]"));
    assert_only(&in_zones("NotIn, values: [east]"), Error, "allows no topology.kubernetes.io/zone");
}

#[test]
fn a_pool_rolls_at_its_limit_and_not_over_it() {
    let limited = |cpu, limit| {
        let limits =
            format!("spec: {{limits: {{cpu: {limit}}}}}, status: {{resources: {{cpu: 8}}}}");
        one_node().with(member("b", cpu)).change("NodePool", &limits)
    };
    assert_rolls(&limited(3, 8).audit());
    assert_only(&limited(3, 7).audit(), Error, r#"{"limits":{"cpu":"12"}}"#);
    // One node's pod fits on the other, and then the pool is within its limit again.
    assert_only(&limited(1, 7).audit(), Risk, "over its limit of 7");
    assert_only(&limited(1, 0).audit(), Error, "over its limit of 0");
    assert_rolls(&limited(3, 0).with([pool("other")]).audit());

    let fixed = |limit| format!("spec: {{replicas: 1, limits: {{nodes: {limit}}}}}");
    assert_only(&one_node().change("NodePool", &fixed(1)).audit(), Error, "no node beyond");
    assert_rolls(&one_node().change("NodePool", &fixed(2)).audit());
}

#[test]
fn a_class_that_is_not_ready_is_one_finding_in_its_own_words() {
    let unready = "status: {conditions: [\
                   {type: Ready, status: 'False', message: SubnetsReady=False}, \
                   {type: SubnetsReady, status: 'False', message: no subnet matches}]}";
    let [node, claim, pod] = member("b", 3);
    let node = merged(node, yaml("metadata: {labels: {karpenter.sh/nodepool: other}}"));
    let cluster =
        with_image(one_node(), "alias: al2023@latest").with([pool("other"), node, claim, pod]);
    assert_rolls(&cluster.audit());
    let report = cluster.change("EC2NodeClass", unready).audit();
    assert_only(
        &report,
        Error,
        r#"EC2NodeClass default has SubnetsReady=False ("no subnet matches")"#,
    );
    assert_only(&one_node().change("NodePool", unready).audit(), Error, "NodePool main has");
}

#[test]
fn an_image_must_follow_the_control_plane() {
    let mut on_1_31 = with_image(one_node(), "alias: al2@latest")
        .change("Node", "status: {nodeInfo: {kubeletVersion: v1.31.0}}")
        .snapshot();
    on_1_31.release = Some(KubeVersion(31));
    assert_rolls(&audit_to(&on_1_31, KubeVersion(32)));
    let finding = assert_only(&audit_to(&on_1_31, KubeVersion(33)), Error, "al2023@latest");
    assert_eq!(finding.release, Some(KubeVersion(33)));

    assert_only(&with_image(one_node(), "id: ami-0123").audit(), Risk, "without an alias");
    assert_only(&with_image(one_node(), "alias: al2023@v20250101").audit(), Risk, "v20250101");
}

#[test]
fn nodes_that_are_stuck_or_unknown_to_karpenter_are_a_risk() {
    let [stuck, claim, _] = member("b", 1);
    let deleting = format!("metadata: {{deletionTimestamp: '{}'}}", ago(90));
    let cluster = one_node().with([stuck.clone(), merged(claim, yaml(&deleting))]);
    assert_only(&cluster.audit(), Risk, "used up by what is down or being deleted: Node b");
    assert_rolls(&cluster.change("NodePool", &ZERO.replace('0', "2")).audit());

    assert_only(&one_node().with([stuck]).audit(), Risk, "no NodeClaim");
    let failing = "status: {conditions: [{type: NodeRegistrationHealthy, status: 'False'}]}";
    assert_only(&one_node().change("NodePool", failing).audit(), Risk, "do not join");
}

#[test]
fn a_pool_that_another_tool_rolls_can_say_so() {
    let held = one_node().change("NodePool", ZERO);
    let rolling = |pool: &str| {
        let config = settings(&format!("rollout: {{pools: {{{pool}: {{strategy: replace}}}}}}"));
        Judge::new(&config).audit(&saved(&held.snapshot()))
    };
    assert_rolls(&rolling("main"));
    assert_only(&rolling("other"), Error, "a budget of 0");
    let exempt = "metadata: {annotations: {upgate.dev/allow: pool-will-not-roll}}";
    let report = held.change("NodePool", exempt).audit();
    assert_rolls(&report);
    assert_eq!(report.exempted.len(), 1);
}

#[test]
fn karpenter_excuses_a_pod_of_another_pool_only_if_it_could_launch_for_it() {
    // The pod has outgrown its node, which is not Karpenter's.
    let mut full = one_node().change("Pod", BY_HAND);
    full.objects.retain(|object| object["kind"] != "Node");
    let full =
        full.with([node("a", "metadata: {labels: {team: shop}}, status: {allocatable: {cpu: 2}}")]);
    let is_excused = |cluster: &Cluster| {
        let findings = cluster.audit().findings;
        let unplaced = findings.iter().find(|finding| finding.rule == "pod-cannot-schedule");
        unplaced.unwrap().message.contains("an autoscaler may add")
    };
    assert!(!is_excused(&full));
    let labelled = full.change("NodePool", "spec: {template: {metadata: {labels: {team: shop}}}}");
    assert!(is_excused(&labelled));
    assert!(!is_excused(&labelled.change("NodePool", "spec: {limits: {cpu: 0}}")));
}
