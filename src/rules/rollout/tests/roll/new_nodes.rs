//! A new node is not a copy of the old.

use serde_json::{Value, json};

use super::{assert_unplaced, platforms::EKS};
use crate::{
    analysis::rollout::roll::testing::{Cluster, spread},
    finding::report::Report,
    k8s::identity::Kind,
    snapshot::node_tools::NodeTools,
    testing::{audit, merged, observing},
};

const DEDICATED: &str = "nodeSelector: {dedicated: web}";
const IN_MACHINE_SET: &str = "metadata: {annotations: {cluster.x-k8s.io/owner-name: md}}";

/// The nodes `a` and `b` of one pool, each with these further fields.
fn pool(platform: &str, fields: [Value; 2]) -> Cluster {
    let mut cluster = Cluster::of("ab", "1", platform);
    for ((_, node), fields) in cluster.objects.iter_mut().zip(fields) {
        *node = merged(node.take(), fields);
    }
    cluster
}

/// The fields of a node with a label that this manager wrote.
fn labelled_by(manager: &str, key: &str) -> Value {
    let fields = json!({"f:metadata": {"f:labels": {format!("f:{key}"): {}}}});
    let entry = json!({"manager": manager, "fieldsV1": fields});
    json!({"metadata": {"labels": {key: "web"}, "managedFields": [entry]}})
}

fn made_in(year: u32, fields: Value) -> Value {
    merged(fields, json!({"metadata": {"creationTimestamp": format!("{year}-01-01T00:00:00Z")}}))
}

/// The audit of a Cluster API pool whose definition has these fields.
fn defined(cluster: &Cluster, definition: Value) -> Report {
    let machine_pools = [("md".into(), serde_json::from_value(definition).unwrap())].into();
    audit(&observing(cluster.snapshot(), NodeTools { machine_pools, ..NodeTools::default() }))
}

#[test]
fn who_wrote_a_label_and_which_nodes_have_it_tell_whether_it_stays() {
    let by = |manager| labelled_by(manager, "dedicated");
    let nothing = || json!({});
    let mut made_by_kubectl = by("kubectl-create");
    let written = &mut made_by_kubectl["metadata"]["managedFields"][0]["fieldsV1"];
    written["f:metadata"]["f:labels"]["f:kubernetes.io/hostname"] = json!({});
    for (nodes, expected) in [
        (
            [by("kubectl-label"), by("kubectl-label")],
            "error|was set with kubectl|Put the label dedicated in the definition of pool main",
        ),
        (
            [made_in(2020, by("kubelet")), made_in(2021, nothing())],
            "error|the newest node of pool main no longer has",
        ),
        ([made_in(2021, by("kubelet")), made_in(2020, nothing())], ""),
        ([by("terraform"), nothing()], "risk|only some nodes of pool main have|start-up script"),
        ([by("terraform"), by("terraform")], ""),
        ([made_by_kubectl.clone(), made_by_kubectl], ""),
    ] {
        assert_unplaced(pool(EKS, nodes).guarding("web", "a", DEDICATED).report(""), expected);
    }
}

#[test]
fn a_label_set_by_hand_outlasts_an_upgrade_in_place() {
    let by_hand = || labelled_by("kubectl-label", "dedicated");
    let cluster = pool("", [by_hand(), by_hand()]).guarding("web", "ab", DEDICATED);
    assert_unplaced(cluster.report(""), "");
    assert_unplaced(cluster.report("strategy: replace"), "risk|was set with kubectl");
}

#[test]
fn the_label_of_the_old_image_is_gone() {
    const IMAGE: &str = "eks.amazonaws.com/nodegroup-image";
    let cluster = || pool(EKS, [labelled_by("kubelet", IMAGE), labelled_by("kubelet", IMAGE)]);
    let selecting = |test: &str| {
        let spec = format!(
            "affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: \
             {{nodeSelectorTerms: [{{matchExpressions: [{{key: {IMAGE}, {test}}}]}}]}}}}}}"
        );
        cluster().guarding("web", "ab", &spec).report("")
    };
    assert_unplaced(selecting("operator: In, values: [web]"), "error|names the image|other than");
    assert_unplaced(selecting("operator: In, values: [web, next]"), "risk");
    assert_unplaced(selecting("operator: Exists"), "");
}

#[test]
fn a_lost_label_is_blamed_only_if_the_pod_needs_it() {
    let by_hand = || labelled_by("kubectl-label", "dedicated");
    let cluster = || pool(EKS, [by_hand(), by_hand()]);
    let spread_over_it = cluster().guarding("web", "ab", &spread("dedicated", ""));
    assert_unplaced(spread_over_it.report(""), "error|It needs the label dedicated");

    let shunning = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: \
                    {nodeSelectorTerms: [{matchExpressions: [{key: dedicated, operator: NotIn, \
                    values: [batch]}]}]}}}";
    let report = cluster().guarding("web", "aabb", shunning).report("surge: 0");
    assert_unplaced(report, "error|Let the pool add new nodes");
}

#[test]
fn a_volume_needs_its_label_too() {
    const OLD_KEY: &str = "failure-domain.beta.kubernetes.io/zone";
    let term = json!({"matchExpressions": [{"key": OLD_KEY, "operator": "In", "values": ["web"]}]});
    let volume = json!({"spec": {
        "claimRef": {"namespace": "default", "name": "data"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    }});
    let nodes = [made_in(2020, labelled_by("kubelet", OLD_KEY)), made_in(2021, json!({}))];
    let claim = "volumes: [{persistentVolumeClaim: {claimName: data}}]";
    let cluster = pool(EKS, nodes).guarding("db", "a", claim).with(Kind::VOLUME, "data", volume);
    assert_unplaced(cluster.report(""), "error|Its volume needs the label|move the data");
}

#[test]
fn a_new_node_has_the_labels_and_taints_of_its_pools_definition() {
    let on_both = |manager| {
        let nodes = [labelled_by(manager, "dedicated"), labelled_by(manager, "dedicated")];
        pool(IN_MACHINE_SET, nodes).guarding("web", "ab", DEDICATED)
    };
    let with_label = json!({"labels": {"dedicated": "web"}});
    assert_unplaced(defined(&on_both("kubectl-label"), with_label), "");
    assert_unplaced(defined(&on_both("kubelet"), json!({"labels": {}})), "");
    let without = defined(&on_both("terraform"), json!({"labels": {}}));
    assert_unplaced(without, "risk|not in the definition of pool md");

    let taint = json!({"key": "team", "value": "a", "effect": "NoSchedule"});
    let tainted = defined(&on_both("kubelet"), json!({"taints": [taint]}));
    assert_unplaced(tainted, "error|untolerated taint {team: a}");
}

#[test]
fn a_taint_set_by_hand_is_gone() {
    let tainted_by = |manager: &str| {
        let entry = json!({"manager": manager, "fieldsV1": {"f:spec": {"f:taints": {}}}});
        let taint = json!({"key": "parked", "effect": "NoSchedule"});
        let fields =
            || json!({"metadata": {"managedFields": [entry]}, "spec": {"taints": [taint]}});
        let cluster = pool(IN_MACHINE_SET, [fields(), fields()]).guarding("web", "ab", "");
        defined(&cluster, json!({"taints": []}))
    };
    assert_unplaced(tainted_by("kubectl-taint"), "");
    assert_unplaced(tainted_by("kubelet"), "error|untolerated taint");
}
