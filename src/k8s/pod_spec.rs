//! What a drain depends on in the spec of a pod or of a pod template.

use serde::{Deserialize, de::IgnoredAny};

use super::{
    labels::Labels,
    quantity::Quantity,
    quota::{Amounts, Footprint},
};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub node_name: String,
    pub priority_class_name: String,
    pub priority: Option<i32>,
    pub preemption_policy: String,
    pub service_account_name: String,
    pub runtime_class_name: String,
    pub termination_grace_period_seconds: Option<i64>,
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    active_deadline_seconds: Option<i64>,
    resources: Resources,
    overhead: Amounts,
    node_selector: Labels,
    affinity: Affinity,
    tolerations: Vec<Toleration>,
    volumes: Vec<Volume>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    pub resources: Resources,
    /// Set on the init containers that keep running.
    restart_policy: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Resources {
    requests: Amounts,
    pub limits: Amounts,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    node_affinity: NodeAffinity,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeAffinity {
    required_during_scheduling_ignored_during_execution: NodeSelector,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSelector {
    node_selector_terms: Vec<NodeTerm>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeTerm {
    match_expressions: Vec<NodeRequirement>,
    match_fields: Vec<NodeRequirement>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct NodeRequirement {
    key: String,
    operator: String,
    values: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Toleration {
    key: String,
    operator: String,
    value: String,
    effect: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    persistent_volume_claim: Option<Claim>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Claim {
    claim_name: String,
}

const HOSTNAME: &str = "kubernetes.io/hostname";

impl NodeSelector {
    /// For a volume. Storage drivers name a node by keys of their own, such as
    /// `topology.topolvm.io/node`.
    pub fn only_node(&self) -> Option<&str> {
        self.only_node_by(|key| match key.split_once('/').unwrap_or(("", key)) {
            ("node-role.kubernetes.io", _) => false,
            (_, name) => matches!(name, "hostname" | "node" | "nodename" | "metadata.name"),
        })
    }

    /// The node, if every term admits that one alone.
    fn only_node_by(&self, names_node: fn(&str) -> bool) -> Option<&str> {
        let mut nodes = self.node_selector_terms.iter().map(|term| {
            let requirements = term.match_expressions.iter().chain(&term.match_fields);
            let mut naming = requirements.filter(|it| names_node(&it.key) && it.operator == "In");
            naming.find_map(|it| if let [node] = &it.values[..] { Some(&**node) } else { None })
        });
        let first = nodes.next()??;
        nodes.all(|node| node == Some(first)).then_some(first)
    }
}

impl PodSpec {
    /// The one node that its selector or affinity admits.
    pub fn only_node(&self) -> Option<&str> {
        let required =
            &self.affinity.node_affinity.required_during_scheduling_ignored_during_execution;
        (self.node_selector.get(HOSTNAME))
            .or_else(|| required.only_node_by(|key| matches!(key, HOSTNAME | "metadata.name")))
    }

    pub fn tolerates_cordon(&self) -> bool {
        self.tolerations.iter().any(|toleration| {
            matches!(&*toleration.key, "" | "node.kubernetes.io/unschedulable")
                && matches!(&*toleration.effect, "" | "NoSchedule")
                && (toleration.operator == "Exists" || toleration.value.is_empty())
        })
    }

    pub fn claims(&self) -> impl Iterator<Item = &str> {
        let claims = self.volumes.iter().flat_map(|volume| &volume.persistent_volume_claim);
        claims.map(|claim| claim.claim_name.as_str())
    }

    /// As quota admission counts a pod.
    pub fn footprint(&self) -> Footprint {
        let requests = self.total(|resources| &resources.requests, true);
        let limits = self.total(|resources| &resources.limits, false);
        let all = self.containers.iter().chain(&self.init_containers);
        let is_best_effort = (all.map(|container| &container.resources).chain([&self.resources]))
            .flat_map(|resources| resources.requests.iter().chain(&resources.limits))
            .all(|(name, amount)| {
                !matches!(&**name, "cpu" | "memory") || *amount == Quantity::ZERO
            });
        let named = |prefix: &'static str, amounts: Amounts| {
            amounts
                .into_iter()
                .map(move |(name, amount)| (format!("{prefix}.{name}").into(), amount))
        };
        Footprint {
            usage: (named("requests", requests).chain(named("limits", limits)))
                .chain([("pods".into(), Quantity::ONE)])
                .collect(),
            is_best_effort,
            has_deadline: self.active_deadline_seconds.is_some(),
            priority_class: self.priority_class_name.as_str().into(),
        }
    }

    /// The most that runs at once: an init container runs beside the sidecars before it.
    fn total(&self, side: impl Fn(&Resources) -> &Amounts, overhead_alone_counts: bool) -> Amounts {
        let add = |sum: &mut Amounts, amounts: &Amounts| {
            for (name, &amount) in amounts {
                let entry = sum.entry(name.clone()).or_default();
                *entry = *entry + amount;
            }
        };
        let (mut running, mut moments) = (Amounts::new(), Vec::new());
        for container in &self.init_containers {
            if container.restart_policy.is_some() {
                add(&mut running, side(&container.resources));
            } else {
                let mut moment = running.clone();
                add(&mut moment, side(&container.resources));
                moments.push(moment);
            }
        }
        for container in &self.containers {
            add(&mut running, side(&container.resources));
        }
        for (name, amount) in moments.into_iter().flatten() {
            let peak = running.entry(name).or_default();
            *peak = amount.max(*peak);
        }
        running.extend(side(&self.resources).clone());
        let mut overhead = self.overhead.clone();
        overhead.retain(|name, _| overhead_alone_counts || running.contains_key(name));
        add(&mut running, &overhead);
        running
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn spec(json: Value) -> PodSpec {
        serde_json::from_value(json).unwrap()
    }

    #[test]
    fn a_pod_is_charged_for_the_most_that_runs_at_once() {
        let asks = |cpu: &str| json!({"resources": {"requests": {"cpu": cpu}}});
        let sidecar = json!({"restartPolicy": "Always", "resources": {"requests": {"cpu": "1"}}});
        for (json, cpu) in [
            (json!({"containers": [asks("1"), asks("2")]}), "3"),
            (json!({"containers": [asks("1")], "initContainers": [asks("4"), asks("2")]}), "4"),
            (json!({"containers": [asks("1")], "initContainers": [sidecar, asks("4")]}), "5"),
            (json!({"containers": [asks("1")], "initContainers": [asks("4"), sidecar]}), "4"),
            (json!({"containers": [asks("4")], "initContainers": [sidecar]}), "5"),
            (json!({"containers": [asks("1")], "overhead": {"cpu": "250m"}}), "1250m"),
            (json!({"containers": [asks("1")], "resources": {"requests": {"cpu": 8}}}), "8"),
        ] {
            let footprint = spec(json.clone()).footprint();
            assert_eq!(footprint.of("cpu").to_string(), cpu, "{json}");
            assert_eq!(footprint.of("limits.cpu"), Quantity::ZERO);
            assert!(!footprint.is_best_effort);
        }
    }

    #[test]
    fn a_pod_is_tied_only_if_every_term_names_the_same_node() {
        let term = |key: &str, nodes: &[&str]| {
            json!({
                "matchExpressions": [{"key": key, "operator": "In", "values": nodes}],
            })
        };
        for (terms, node) in [
            (json!([term(HOSTNAME, &["a"])]), Some("a")),
            (json!([term("topology.topolvm.io/node", &["a"])]), Some("a")),
            (json!([term(HOSTNAME, &["a", "b"])]), None),
            (json!([term(HOSTNAME, &["a"]), term(HOSTNAME, &["b"])]), None),
            (json!([term("topology.kubernetes.io/zone", &["a"])]), None),
            (json!([term("node-role.kubernetes.io/node", &[""])]), None),
            (json!([]), None),
        ] {
            let selector: NodeSelector =
                serde_json::from_value(json!({"nodeSelectorTerms": terms})).unwrap();
            assert_eq!(selector.only_node(), node, "{terms}");
        }
    }

    #[test]
    fn a_pods_affinity_names_a_node_only_by_its_hostname() {
        for (key, node) in [(HOSTNAME, Some("a")), ("example.com/node", None)] {
            let term =
                json!({"matchExpressions": [{"key": key, "operator": "In", "values": ["a"]}]});
            let required = json!({"nodeSelectorTerms": [term]});
            let affinity = json!({"requiredDuringSchedulingIgnoredDuringExecution": required});
            assert_eq!(spec(json!({"affinity": {"nodeAffinity": affinity}})).only_node(), node);
        }
    }

    #[test]
    fn only_a_toleration_of_the_cordon_counts() {
        for (toleration, tolerates) in [
            (json!({"operator": "Exists"}), true),
            (json!({"operator": "Exists", "effect": "NoSchedule"}), true),
            (json!({"key": "node.kubernetes.io/unschedulable"}), true),
            (json!({"key": "node.kubernetes.io/unschedulable", "value": "x"}), false),
            (json!({"operator": "Exists", "effect": "NoExecute"}), false),
            (json!({"key": "CriticalAddonsOnly", "operator": "Exists"}), false),
        ] {
            let spec = spec(json!({"tolerations": [toleration]}));
            assert_eq!(spec.tolerates_cordon(), tolerates, "{toleration}");
        }
    }
}
