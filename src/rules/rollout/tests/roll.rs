//! The roll, on small clusters that are written out here.

use serde_json::{Value, json};

use super::yaml;
use crate::{
    finding::{Finding, report::Report},
    k8s::{
        identity::{Kind, ObjectRef},
        labels::Selector,
        pod_template::DataStore,
        volume::claim_id,
    },
    rules::rollout::{pod_cannot_schedule, pod_cannot_start, workload_goes_down},
    snapshot::{
        Snapshot,
        node_tools::{NodeTools, UpgradePlan},
        replacements::{LostClaims, MissingData},
    },
    testing::{
        assert_reports, audit, check, merged, observing, saved, settings, snapshot, verdicts,
        with_objects, with_pods,
    },
    verdict::Judge,
};

#[derive(Clone, Default)]
struct Cluster {
    objects: Vec<(Kind, Value)>,
    pods: Vec<Value>,
}

impl Cluster {
    /// A node of 8 CPUs for each letter, which is its name. `zones` has a digit for each.
    fn of(names: &str, zones: &str, more: &str) -> Self {
        let node = |(name, zone): (char, char)| {
            let labels = format!("kubernetes.io/hostname: '{name}', zone: z{zone}");
            let node = yaml(&format!(
                "metadata: {{name: '{name}', labels: {{{labels}}}}}, status: {{\
                 allocatable: {{cpu: 8, pods: 110}}, conditions: [{{type: Ready, status: \
                 'True'}}], nodeInfo: {{kubeletVersion: v1.34.0}}}}"
            ));
            (Kind::NODE, merged(node, yaml(more)))
        };
        Self { objects: names.chars().zip(zones.chars().cycle()).map(node).collect(), pods: vec![] }
    }

    fn three() -> Self {
        Self::of("abc", "123", "")
    }

    fn with(mut self, kind: Kind, name: &str, fields: Value) -> Self {
        let named = json!({"metadata": {"namespace": "default", "name": name}});
        self.objects.push((kind, merged(named, fields)));
        self
    }

    /// A pod on each of `nodes`.
    fn owning(mut self, kind: Kind, name: &str, nodes: &str, spec: &str) -> Self {
        let template = json!({"metadata": {"labels": {"app": name}},
            "spec": merged(yaml("priority: 0"), yaml(spec))});
        let owner = json!({"apiVersion": kind.api_version(), "kind": kind.name(), "name": name,
            "controller": true});
        for (nth, node) in nodes.chars().enumerate() {
            let own = json!({
                "metadata": {
                    "namespace": "default", "generateName": format!("{name}-"),
                    "name": format!("{name}-{nth}"), "ownerReferences": [owner],
                },
                "spec": {"nodeName": node},
                "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
            });
            self.pods.push(merged(template.clone(), own));
        }
        let spec = json!({"replicas": nodes.chars().count(), "podManagementPolicy": "Parallel",
            "template": template});
        self.with(kind, name, json!({"spec": spec}))
    }

    fn running(self, name: &str, nodes: &str, spec: &str) -> Self {
        self.owning(Kind::STATEFUL_SET, name, nodes, spec)
    }

    fn guarding(self, name: &str, nodes: &str, spec: &str) -> Self {
        let budget = json!({"maxUnavailable": 1, "selector": {"matchLabels": {"app": name}}});
        self.running(name, nodes, spec).with(Kind::PDB, name, json!({"spec": budget}))
    }

    fn snapshot(&self) -> Snapshot {
        let add = |snapshot, (kind, object): &(Kind, Value)| {
            with_objects(snapshot, kind, std::slice::from_ref(object))
        };
        with_pods(self.objects.iter().fold(snapshot(""), add), &self.pods)
    }

    fn report(&self, rollout: &str) -> Report {
        Judge::new(&settings(&format!("rollout: {{{rollout}}}"))).audit(&saved(&self.snapshot()))
    }
}

fn unplaced(report: Report) -> Vec<Finding> {
    report.findings.into_iter().filter(|it| it.rule == pod_cannot_schedule::RULE.name).collect()
}

/// `expected` has the severity, and then parts of the message or the fix, each after a `|`.
#[track_caller]
fn assert_unplaced(report: Report, expected: &str) {
    let told = |it: &Finding| format!("{}: {} {}", it.severity.name(), it.message, it.fix);
    let found = Vec::from_iter(unplaced(report).iter().map(told));
    assert_eq!(found.len(), usize::from(!expected.is_empty()), "{found:#?}");
    for told in found {
        let mut parts = expected.split('|');
        assert!(
            told.starts_with(parts.next().unwrap()) && parts.all(|it| told.contains(it)),
            "{told}"
        );
    }
}

fn spread(key: &str, more: &str) -> String {
    let usual =
        "maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}";
    format!(
        "topologySpreadConstraints: [{}]",
        merged(yaml(&format!("topologyKey: {key}, {usual}")), yaml(more))
    )
}

fn cpus(count: impl std::fmt::Display) -> String {
    format!("containers: [{{resources: {{requests: {{cpu: {count}}}}}}}]")
}

fn pod_terms(relation: &str, key: &str, app: &str) -> String {
    let term = format!("{{topologyKey: {key}, labelSelector: {{matchLabels: {{app: {app}}}}}}}");
    format!(
        "affinity: {{{relation}: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}"
    )
}

const HOST: &str = "kubernetes.io/hostname";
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
        ("aa", &format!("{ON_A}, schedulerName: other"), "", "warning|another scheduler"),
        ("aa", &format!("{ON_A}, resourceClaims: [{{}}]"), "", "warning|resource claim"),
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
    assert_unplaced(web(1).running("big", "bc", &cpus(6)).report(""), "warning|preempt");
    assert_unplaced(web(0).owning(Kind::JOB, "big", "bc", &cpus(6)).report(""), "warning");
    assert_unplaced(web(0).owning(Kind::DAEMON_SET, "big", "bc", &cpus(6)).report(""), "error");
    let shunning = pod_terms("podAntiAffinity", HOST, "web");
    assert_unplaced(
        web(0).running("shy", "bc", &shunning).report(""),
        "warning|existing pods anti-affinity|the order of the nodes",
    );
}

#[test]
fn large_clusters_get_their_proofs() {
    let names = String::from_iter(('\u{4e00}'..).take(60));
    let twice = format!("{names}{names}");
    let full = Cluster::of(&names, "123", "").guarding("web", &twice, &cpus(2)).running(
        "rest",
        &names,
        &cpus(4),
    );
    assert_unplaced(full.report(""), "error|59 Insufficient cpu");
    let even = Cluster::of(&names, "123", "").guarding("web", &twice, &spread(HOST, ""));
    assert_unplaced(even.report(""), "error|nodeTaintsPolicy: Honor");
    let lone_zone = Cluster::of("abcdefghijk", "12323232323", "").guarding(
        "web",
        "aabcde",
        &spread("zone", ""),
    );
    assert_unplaced(lone_zone.report(""), "error|Node a");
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
    assert_unplaced(broken.report(""), "warning|not ready now");
}

#[test]
fn a_pod_that_is_sought_may_linger_until_the_others_have_moved() {
    let cluster = Cluster::of("ab", "1", "").running("db", "a", ON_A);
    let report = cluster.guarding("web", "aa", &pod_terms("podAffinity", "zone", "db")).report("");
    assert_unplaced(report, "warning|pod affinity rules");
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
    assert_unplaced(on("kubernetes.azure.com/agentpool: a"), "warning|AKS may bring");
}

#[test]
fn what_may_add_a_node_makes_a_warning() {
    let tools = NodeTools { kubeadm: None, has_autoscaler: true, plans: Vec::new() };
    let full = Cluster::three().guarding("web", "aabbcc", &cpus(3)).snapshot();
    assert_unplaced(audit(&observing(full, tools)), "warning|an autoscaler may add");
    let gke = Cluster::of("abc", "1", "metadata: {labels: {cloud.google.com/gke-nodepool: a}}");
    let dense = gke.guarding("web", &"abc".repeat(6), &spread(HOST, ""));
    assert_unplaced(
        dense.report(""),
        "warning|GKE waits 60 minutes|deletes the pods|which nodes are added",
    );
    assert_unplaced(dense.report("surge: 1"), "error");
}

#[test]
fn each_pool_is_rolled_as_its_platform_does() {
    let label = |label: &str| format!("metadata: {{labels: {{{label}}}}}");
    let machine = "metadata: {annotations: {cluster.x-k8s.io/owner-name: md}}";
    let k3s = "status: {nodeInfo: {kubeletVersion: v1.34.0+k3s1}}";
    for (node, drains, expected) in [
        ("", Some(false), "workers in-place 0 1"),
        (&label("eks.amazonaws.com/nodegroup: a"), None, "a replace 1 0"),
        (&label("eks.amazonaws.com/compute-type: fargate"), None, "fargate none 0 0"),
        (&label("kops.k8s.io/instancegroup: a"), None, "a replace 0 1"),
        (
            &label("node.openshift.io/os_id: rhcos, node-role.kubernetes.io/master: ''"),
            None,
            "control-plane none 0 0",
        ),
        (machine, None, "md replace 1 0"),
        (&format!("{machine}, {k3s}"), None, "workers in-place 0 1"),
        (k3s, Some(true), "workers in-place 0 1"),
        (k3s, Some(false), "workers none 0 0"),
    ] {
        let plans =
            Vec::from_iter(drains.map(|drains| UpgradePlan { nodes: Selector::default(), drains }));
        let cluster = observing(
            Cluster::of("a", "1", node).snapshot(),
            NodeTools { kubeadm: None, has_autoscaler: false, plans },
        );
        let pool = audit(&cluster).rollout.remove(0);
        assert_eq!(
            format!("{} {} {} {}", pool.pool, pool.strategy, pool.surge, pool.unavailable),
            expected
        );
    }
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
        report.unchecked.iter().filter(|it| it.subject == "scheduling").count()
    };
    assert_eq!((subjects(""), subjects("schedulerName: other")), (0, 1));
}

#[test]
fn workloads_that_others_depend_on_are_named_first() {
    let exposed = json!({"spec": {"type": "LoadBalancer", "selector": {"app": "ingress"}}});
    let bad = Cluster::three().running("app", "bb", "").running("ingress", "a", "").with(
        Kind::SERVICE,
        "in",
        exposed,
    );
    let good = Cluster::three().guarding("app", "bb", "").guarding("ingress", "ab", "").owning(
        Kind::JOB,
        "once",
        "a",
        "",
    );
    assert_reports(&workload_goes_down::RULE, &bad.report(""), &good.report(""));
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
