//! Clusters for the tests of the roll. A node's name is one character, so a string lists nodes.

use serde_json::{Value, json};

use super::{reading, scenario::Scenario};
use crate::{
    analysis::{
        context::{Context, Moment},
        rollout::{
            budget_state::BudgetStates, node_drains::NodeDrains, node_pools::NodePools,
            pod_summary::PodSummary,
        },
    },
    config::Config,
    finding::report::Report,
    k8s::identity::Kind,
    snapshot::Snapshot,
    testing::{merged, saved, settings, snapshot, with_objects, with_pods},
    verdict::Judge,
};

pub const HOST: &str = "kubernetes.io/hostname";

#[derive(Clone, Default)]
pub struct Cluster {
    pub objects: Vec<(Kind, Value)>,
    pub pods: Vec<Value>,
}

/// `fields` are those of a YAML map, without its braces.
fn yaml(fields: &str) -> Value {
    serde_saphyr::from_str(&format!("{{{fields}}}")).unwrap()
}

/// `name` is `NAMESPACE/NAME`, or a name in `default`.
fn namespace_and_name(name: &str) -> (&str, &str) {
    name.split_once('/').unwrap_or(("default", name))
}

/// The names of so many nodes.
pub fn node_names(count: usize) -> String {
    ('\u{4e00}'..).take(count).collect()
}

impl Cluster {
    pub fn of(names: &str, zones: &str, fields: &str) -> Self {
        Self::default().with_nodes(names, zones, fields)
    }

    pub fn three() -> Self {
        Self::of("abc", "123", "")
    }

    /// Adds nodes of 8 CPUs. `zones` has a digit for each, and is repeated as needed.
    pub fn with_nodes(mut self, names: &str, zones: &str, fields: &str) -> Self {
        let fields = yaml(fields);
        for (name, zone) in names.chars().zip(zones.chars().cycle()) {
            let zone = format!("z{zone}");
            let labels = json!({HOST: name, "zone": zone, "topology.kubernetes.io/zone": zone});
            let node = json!({
                "metadata": {"name": name, "labels": labels},
                "status": {
                    "allocatable": {"cpu": 8, "pods": 110},
                    "conditions": [{"type": "Ready", "status": "True"}],
                    "nodeInfo": {"kubeletVersion": "v1.34.0"},
                },
            });
            self.objects.push((Kind::NODE, merged(node, fields.clone())));
        }
        self
    }

    pub fn with(mut self, kind: Kind, name: &str, fields: Value) -> Self {
        let (namespace, name) = namespace_and_name(name);
        let named = json!({"metadata": {"namespace": namespace, "name": name}});
        self.objects.push((kind, merged(named, fields)));
        self
    }

    /// A controller with a ready pod on each of `nodes`. `SELF` in `spec` stands for its name.
    pub fn owning(mut self, kind: Kind, full_name: &str, nodes: &str, spec: &str) -> Self {
        let (namespace, name) = namespace_and_name(full_name);
        let spec = merged(json!({"priority": 0}), yaml(&spec.replace("SELF", name)));
        let template = json!({"metadata": {"labels": {"app": name}}, "spec": spec});
        let owner = json!({"apiVersion": kind.api_version(), "kind": kind.name(), "name": name,
            "controller": true});
        for (ordinal, node) in nodes.chars().enumerate() {
            let pod = json!({
                "metadata": {
                    "namespace": namespace, "generateName": format!("{name}-"),
                    "name": format!("{name}-{ordinal}"), "ownerReferences": [owner],
                },
                "spec": {"nodeName": node},
                "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
            });
            self.pods.push(merged(template.clone(), pod));
        }
        let spec = json!({"replicas": nodes.chars().count(), "podManagementPolicy": "Parallel",
            "template": template});
        self.with(kind, full_name, json!({"spec": spec}))
    }

    pub fn running(self, name: &str, nodes: &str, spec: &str) -> Self {
        self.owning(Kind::STATEFUL_SET, name, nodes, spec)
    }

    /// The same, under a budget that lets one pod go at a time.
    pub fn guarding(self, name: &str, nodes: &str, spec: &str) -> Self {
        let (_, app) = namespace_and_name(name);
        let budget = json!({"maxUnavailable": 1, "selector": {"matchLabels": {"app": app}}});
        self.running(name, nodes, spec).with(Kind::PDB, name, json!({"spec": budget}))
    }

    pub fn snapshot(&self) -> Snapshot {
        let add = |snapshot, (kind, object): &(Kind, Value)| {
            with_objects(snapshot, kind, std::slice::from_ref(object))
        };
        with_pods(self.objects.iter().fold(snapshot(""), add), &self.pods)
    }

    pub(super) fn with_scenario(&self, test: impl FnOnce(&Scenario<'_>)) {
        let snapshot = self.snapshot();
        let config = Config::default();
        let context = Context::new(&snapshot, &config, None, Moment::Audit);
        let summary = PodSummary::of(&context.view, &NodeDrains::of(&context));
        let pools = NodePools::of(&context);
        let budgets = BudgetStates::of(&context.view, &summary);
        test(&reading::scenario(&context, &pools, &summary, &budgets));
    }

    /// `rollout` has the fields of the config's key of that name.
    pub fn report(&self, rollout: &str) -> Report {
        Judge::new(&settings(&format!("rollout: {{{rollout}}}"))).audit(&saved(&self.snapshot()))
    }
}

/// A hard spread of a workload's own pods, with a skew of 1 unless `fields` say otherwise.
pub fn spread(key: &str, fields: &str) -> String {
    let usual = json!({"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "SELF"}}});
    format!("topologySpreadConstraints: [{}]", merged(usual, yaml(fields)))
}

pub fn cpus(count: impl std::fmt::Display) -> String {
    format!("containers: [{{resources: {{requests: {{cpu: {count}}}}}}}]")
}

/// `relation` is `podAffinity` or `podAntiAffinity`.
pub fn pod_terms(relation: &str, key: &str, app: &str) -> String {
    let term = json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}});
    format!(
        "affinity: {}",
        json!({relation: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}})
    )
}
