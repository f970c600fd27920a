//! The roll, on small clusters that are written out here.

mod large;
mod new_nodes;
mod outages;
mod platforms;
mod risks;

use serde_json::json;

use super::yaml;
use crate::{
    analysis::rollout::roll::testing::{Cluster, HOST, cpus, pod_terms, spread},
    finding::{Finding, report::Report},
    k8s::{
        identity::{Kind, ObjectRef},
        pod_template::DataStore,
        volume::claim_id,
    },
    rules::rollout::{pod_cannot_schedule, pod_cannot_start},
    snapshot::{
        node_tools::NodeTools,
        replacements::{LostClaims, MissingData},
    },
    testing::{assert_reports, audit, check, merged, observing, verdicts},
};

fn unplaced(report: Report) -> Vec<Finding> {
    let findings = report.findings.into_iter();
    findings.filter(|finding| finding.rule == pod_cannot_schedule::RULE.name).collect()
}

/// `expected` has `error`, `risk` or `advice`, and then parts of the message or the fix, each after
/// a `|`. It is empty if there must be no finding.
#[track_caller]
fn assert_unplaced(report: Report, expected: &str) {
    let findings = unplaced(report);
    assert_eq!(findings.len(), usize::from(!expected.is_empty()), "{findings:#?}");
    for finding in findings {
        let told = format!("{} {}", finding.message, finding.fix);
        let mut parts = expected.split('|');
        let gravity = format!("{:?}", finding.gravity()).to_lowercase();
        assert_eq!(parts.next(), Some(&*gravity), "{told}");
        assert!(parts.all(|part| told.contains(part)), "{expected}: {told}");
    }
}

const ON_A: &str = "nodeSelector: {kubernetes.io/hostname: a}";
const REPLACE: &str = "strategy: replace";

#[test]
fn a_cordoned_zone_still_counts() {
    let report =
        |more| Cluster::three().guarding("web", "aabbcc", &spread("zone", more)).report("");
    assert_reports(&pod_cannot_schedule::RULE, &report(""), &report("nodeTaintsPolicy: Honor"));
}

#[test]
fn one_workloads_roll_ends_as_the_real_one() {
    let port = "containers: [{ports: [{hostPort: 80}]}]";
    let honour_three = spread("zone", "nodeTaintsPolicy: Honor, minDomains: 3");
    for (nodes, spec, rollout, expected) in [
        ("aabbcc", &*spread("zone", "maxSkew: 3"), "", ""),
        ("aabbcc", &spread("zone", "whenUnsatisfiable: ScheduleAnyway"), "", ""),
        ("aabbcc", &spread("zone", ""), REPLACE, ""),
        ("aabbcc", &spread("zone", ""), "strategy: none", ""),
        ("aabbcc", &honour_three, "", "error|Set maxSkew: 3"),
        ("abc", &spread("zone", ""), "", ""),
        ("abc", &pod_terms("podAntiAffinity", HOST, "web"), "", ""),
        ("abc", port, "", ""),
        (
            "aabbcc",
            &cpus(3),
            "",
            "error|2 Insufficient cpu|add 1 node like|requests cpu: 3|at most 2 free",
        ),
        ("aabbcc", &cpus(3), "surge: 1", ""),
        ("aabbcc", &cpus(3), REPLACE, ""),
        ("aabbcc", &cpus(3), "strategy: replace, surge: 0", "error|stalls"),
        ("aabbcc", &cpus(2), "", ""),
        ("a", ON_A, "", ""),
        ("aa", ON_A, "", "error|The drain of Node a stalls|didn't match Pod's node affinity"),
        ("a", ON_A, REPLACE, "error|ends with fewer pods|Select nodes by a label"),
        ("ab", "nodeSelector: {gone: x}", "", "error|Give a node the labels"),
        ("aa", "nodeName: a", "", ""),
        ("a", "nodeName: a", REPLACE, "error|requested node name"),
        (
            "aa",
            &pod_terms("podAffinity", HOST, "web"),
            "",
            "error|pod affinity rules|1 more pod|downtime",
        ),
        ("aa", &format!("{ON_A}, schedulerName: other"), "", "risk|another scheduler"),
        ("aa", &format!("{ON_A}, resourceClaims: [{{}}]"), "", "risk|resource claim"),
        ("aa", &format!("{ON_A}, tolerations: [{{operator: Exists}}]"), "", ""),
    ] {
        assert_unplaced(Cluster::three().guarding("web", nodes, spec).report(rollout), expected);
    }
}

#[test]
fn rivals_and_daemons_take_room() {
    let web = |priority: u8| {
        Cluster::three().guarding("web", "aa", &format!("{}, priority: {priority}", cpus(3)))
    };
    assert_unplaced(web(0).report(""), "");
    assert_unplaced(web(0).running("big", "bc", &cpus(6)).report(""), "error|Insufficient cpu");
    assert_unplaced(web(1).running("big", "bc", &cpus(6)).report(""), "risk|preempt");
    assert_unplaced(web(0).owning(Kind::JOB, "big", "bc", &cpus(6)).report(""), "risk");
    assert_unplaced(web(0).owning(Kind::DAEMON_SET, "big", "bc", &cpus(6)).report(""), "error");
    let shunning = pod_terms("podAntiAffinity", HOST, "web");
    assert_unplaced(
        web(0).running("shy", "bc", &shunning).report(""),
        "risk|existing pods anti-affinity|the order of the nodes",
    );
}

#[test]
fn neither_a_starting_node_nor_a_broken_workload_proves_a_loss() {
    let starting = Cluster::of(
        "ab",
        "1",
        "spec: {taints: [{key: node.cilium.io/agent-not-ready, effect: NoSchedule}]}",
    );
    assert_unplaced(starting.running("web", "a", "").report(""), "");
    let mut broken = Cluster::three().running("web", "a", "nodeSelector: {gone: x}");
    broken.pods[0]["status"]["conditions"] = json!([]);
    assert_unplaced(broken.report(""), "advice|not ready now");
}

#[test]
fn a_pod_that_is_sought_may_linger_until_the_others_have_moved() {
    let cluster = Cluster::of("ab", "1", "").running("db", "a", ON_A);
    let report = cluster.guarding("web", "aa", &pod_terms("podAffinity", "zone", "db")).report("");
    assert_unplaced(report, "risk|pod affinity rules");
}

#[test]
fn a_local_volume_outlasts_only_an_upgrade_in_place() {
    let term = json!({"matchExpressions": [{"key": HOST, "operator": "In", "values": ["a"]}]});
    let volume = json!({"spec": {
        "claimRef": {"namespace": "default", "name": "data"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    }});
    let on = |labels: &str| {
        let cluster = Cluster::of("ab", "1", &format!("metadata: {{labels: {{{labels}}}}}"));
        let claim = "volumes: [{persistentVolumeClaim: {claimName: data}}]";
        cluster.guarding("db", "a", claim).with(Kind::VOLUME, "data", volume.clone()).report("")
    };
    assert_unplaced(on(""), "");
    assert_unplaced(
        on("karpenter.sh/nodepool: a"),
        "error|PersistentVolume's node affinity|move the data",
    );
    let reimaged = on("kubernetes.azure.com/agentpool: a");
    let lost = reimaged.findings.iter().find(|finding| finding.rule == "volume-would-be-lost");
    assert!(lost.unwrap().message.contains("which the upgrade reimages"));
    assert_unplaced(reimaged, "");
}

#[test]
fn what_may_add_a_node_makes_a_warning() {
    let tools = NodeTools { has_autoscaler: true, ..NodeTools::default() };
    let full = Cluster::three().guarding("web", "aabbcc", &cpus(3)).snapshot();
    assert_unplaced(audit(&observing(full, tools)), "risk|an autoscaler may add");
    let gke = Cluster::of("abc", "1", "metadata: {labels: {cloud.google.com/gke-nodepool: a}}");
    let dense = gke.guarding("web", &"abc".repeat(6), &spread(HOST, ""));
    assert_unplaced(
        dense.report(""),
        "risk|GKE waits 60 minutes|deletes the pods|which nodes are added",
    );
    assert_unplaced(dense.report("surge: 1"), "error");
}

#[test]
fn a_shut_budget_is_one_rules_error_and_none_without_a_drain() {
    let shut = json!({"spec": {"maxUnavailable": 0, "selector": {"matchLabels": {"app": "web"}}}});
    let cluster = Cluster::three().running("web", "aabbcc", &cpus(3)).with(Kind::PDB, "web", shut);
    assert_eq!(verdicts(&cluster.report("")), ["pdb-blocks-drain=error"]);
    assert_eq!(verdicts(&cluster.report("strategy: none")), ["pdb-blocks-drain=warning"]);
}

#[test]
fn what_is_not_modelled_is_unchecked() {
    let subjects = |spec| {
        let report = Cluster::three().guarding("web", "ab", spec).report("");
        report.unchecked.iter().filter(|entry| entry.subject == "scheduling").count()
    };
    assert_eq!((subjects(""), subjects("schedulerName: other")), (0, 1));
}

#[test]
fn a_pod_needs_what_is_neither_optional_nor_unmounted() {
    let id = |store: DataStore, name| ObjectRef::namespaced(store.kind(), "default", name);
    let report = |spec: &str| {
        let missing = MissingData {
            objects: [id(DataStore::Secret, "gone"), id(DataStore::ConfigMap, "gone")].into(),
            keys: [(id(DataStore::ConfigMap, "cut"), ["lost".into()].into())].into(),
        };
        let claims =
            LostClaims(["data", "data-web-0"].map(|name| claim_id("default", name)).into());
        let cluster = Cluster::three().guarding("web", "ab", spec).snapshot();
        audit(&observing(observing(cluster, missing), claims))
    };
    let env_from =
        |more| format!("containers: [{{envFrom: [{{secretRef: {{name: gone, {more}}}}}]}}]");
    assert_reports(
        &pod_cannot_start::RULE,
        &report(&env_from("")),
        &report(&env_from("optional: true")),
    );
    let key = |key| {
        format!(
            "initContainers: [{{env: [{{valueFrom: {{configMapKeyRef: {{name: cut, key: \
             {key}}}}}}}]}}]"
        )
    };
    let mounted = |source: &str| {
        format!("containers: [{{volumeMounts: [{{name: v}}]}}], volumes: [{{name: v, {source}}}]")
    };
    for (spec, is_error) in [
        (key("lost"), true),
        (key("kept"), false),
        (mounted("secret: {secretName: gone}"), true),
        (mounted("configMap: {name: cut, items: [{key: lost}]}"), true),
        (mounted("configMap: {name: cut}"), false),
        (mounted("projected: {sources: [{configMap: {name: gone}}]}"), true),
        (mounted("persistentVolumeClaim: {claimName: data}"), true),
        ("volumes: [{name: v, secret: {secretName: gone}}]".into(), false),
    ] {
        assert_eq!(
            verdicts(&report(&spec)),
            Vec::from_iter(is_error.then_some("pod-cannot-start=error")),
            "{spec}"
        );
    }
}

#[test]
fn a_closed_registry_and_an_untried_template_are_warnings() {
    let image = "containers: [{image: 'gcr.io/kubebuilder/kube-rbac-proxy:v0.15.0'}]";
    let manifest = format!(
        "{{apiVersion: batch/v1, kind: Job, metadata: {{name: a}}, spec: {{template: {{spec: \
         {{{image}}}}}}}}}"
    );
    let mut outdated = Cluster::three().guarding("web", "ab", "");
    outdated.objects[3].1["status"] = yaml("updateRevision: new");
    outdated.pods[0]["metadata"]["labels"]["controller-revision-hash"] = "old".into();
    let live = Cluster::three().guarding("web", "ab", image);
    for report in [check("", "", &manifest), live.report(""), outdated.report("")] {
        assert_eq!(verdicts(&report), ["pod-cannot-start=warning"]);
    }
}

#[test]
fn a_job_without_a_failure_to_spare_and_empty_dirs_hinder_a_drain() {
    let ignoring = "podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: \
     DisruptionTarget}]}]}";
    for (spec, warnings) in [
        ("backoffLimit: 0", 1),
        ("backoffLimit: 1", 0),
        (&format!("backoffLimit: 0, {ignoring}"), 0),
    ] {
        let mut cluster = Cluster::three().owning(Kind::JOB, "once", "a", "");
        cluster.objects[3].1["spec"] = merged(cluster.objects[3].1["spec"].take(), yaml(spec));
        assert_eq!(
            verdicts(&cluster.report("")),
            vec!["pod-blocks-drain=warning"; warnings],
            "{spec}"
        );
    }
    let scratch = "volumes: [{emptyDir: {}}]";
    for (labels, warnings) in [("", 1), ("eks.amazonaws.com/nodegroup: a", 0)] {
        let cluster = Cluster::of("abc", "1", &format!("metadata: {{labels: {{{labels}}}}}"));
        let report =
            cluster.guarding("one", "ab", scratch).guarding("two", "ab", scratch).report("");
        assert_eq!(verdicts(&report), vec!["pod-blocks-drain=warning"; warnings]);
    }
}
