//! What a pod or a volume asks of the node that it is on.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{
    labels::{Labels, Selector},
    shared::{SharedList, SharedText},
};

pub const HOSTNAME: &str = "kubernetes.io/hostname";
const NODE_NAME: &str = "metadata.name";

/// Only what the scheduler must respect, and none of what it merely prefers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Placement {
    /// Of a template, whose pods then pass the scheduler by.
    pub node_name: SharedText,
    pub node_selector: Labels,
    pub node_affinity: Option<NodeSelector>,
    pub tolerations: SharedList<Toleration>,
    pub spread: SharedList<Spread>,
    pub affinity: SharedList<PodTerm>,
    pub anti_affinity: SharedList<PodTerm>,
    pub host_ports: SharedList<HostPort>,
    /// Empty for the default one.
    pub scheduler: SharedText,
    pub has_resource_claims: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSelector {
    node_selector_terms: SharedList<NodeTerm>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeTerm {
    match_expressions: Vec<NodeRequirement>,
    match_fields: Vec<NodeRequirement>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeRequirement {
    pub key: SmolStr,
    pub operator: SmolStr,
    pub values: Vec<SmolStr>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: SmolStr,
    pub value: SmolStr,
    pub effect: SmolStr,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Toleration {
    key: SmolStr,
    operator: SmolStr,
    value: SmolStr,
    effect: SmolStr,
}

/// One of `topologySpreadConstraints`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spread {
    /// In the pod's list, which has the soft ones too.
    pub position: usize,
    pub topology_key: SmolStr,
    pub max_skew: u32,
    pub min_domains: Option<u32>,
    pub label_selector: Option<Selector>,
    pub match_label_keys: SharedList<SmolStr>,
    pub when_unsatisfiable: SharedText,
    pub node_affinity_policy: SharedText,
    pub node_taints_policy: SharedText,
}

/// One term of a pod's affinity or anti-affinity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodTerm {
    pub topology_key: SmolStr,
    pub label_selector: Option<Selector>,
    pub namespaces: SharedList<SmolStr>,
    pub namespace_selector: Option<Selector>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HostPort {
    pub host_port: u16,
    pub protocol: SmolStr,
    #[serde(rename = "hostIP")]
    pub host_ip: SmolStr,
}

impl Spread {
    /// Whether nodes with a taint that the pod does not tolerate, such as a cordon, are left out.
    pub fn honours_taints(&self) -> bool {
        self.node_taints_policy == "Honor"
    }
}

impl Toleration {
    /// Whether it only delays the eviction from a node that is down. Admission adds two of these:
    /// <https://github.com/kubernetes/kubernetes/blob/v1.34.1/plugin/pkg/admission/defaulttolerationseconds/admission.go>
    pub fn is_default(&self) -> bool {
        matches!(&*self.key, "node.kubernetes.io/not-ready" | "node.kubernetes.io/unreachable")
            && self.effect == "NoExecute"
    }
}

impl Taint {
    pub const CORDON: Self = Self {
        key: SmolStr::new_static("node.kubernetes.io/unschedulable"),
        value: SmolStr::new_static(""),
        effect: SmolStr::new_static("NoSchedule"),
    };
}

/// What a selector sees of a node.
pub trait Selectable {
    fn name(&self) -> &str;
    fn label(&self, key: &str) -> Option<&str>;
}

impl Placement {
    /// The one node that its name, selector or affinity admits.
    pub fn only_node(&self) -> Option<&str> {
        let by_affinity =
            || self.node_affinity.as_ref()?.only_node_by(|key| matches!(key, HOSTNAME | NODE_NAME));
        let by_name = Some(&*self.node_name).filter(|name| !name.is_empty());
        by_name.or(self.node_selector.get(HOSTNAME)).or_else(by_affinity)
    }

    pub fn selects(&self, node: &impl Selectable) -> bool {
        self.node_selector.iter().all(|(key, value)| node.label(key) == Some(value))
            && self.node_affinity.as_ref().is_none_or(|affinity| affinity.selects(node))
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|toleration| {
            (toleration.key.is_empty() || toleration.key == taint.key)
                && (toleration.effect.is_empty() || toleration.effect == taint.effect)
                && (toleration.operator == "Exists" || toleration.value == taint.value)
        })
    }

    /// Whether it selects no node that lacks this label.
    pub fn needs_label(&self, key: &str) -> bool {
        self.node_selector.get(key).is_some()
            || self.each_term_has(|test| test.key == key && !test.holds_for(None))
    }

    /// Whether it selects no node that has this label.
    pub fn shuns_label(&self, key: &str) -> bool {
        self.each_term_has(|test| test.key == key && test.operator == "DoesNotExist")
    }

    /// The values of this label that it asks for by name.
    pub fn values_named<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        let tests = self.node_affinity.iter().flat_map(NodeSelector::label_tests);
        let lists = tests.filter(move |test| test.key == key && test.operator == "In");
        lists.flat_map(|test| &test.values).map(|value| &**value).chain(self.node_selector.get(key))
    }

    /// Its selector and its affinity as tests of labels. A node must pass any one list in full.
    pub fn node_terms(&self) -> Vec<Vec<NodeRequirement>> {
        let of_selector = Vec::from_iter(self.node_selector.iter().map(|(key, value)| {
            NodeRequirement { key: key.into(), operator: "In".into(), values: vec![value.into()] }
        }));
        let Some(affinity) = &self.node_affinity else { return vec![of_selector] };
        let terms = affinity.node_selector_terms.iter();
        terms.map(|term| [&of_selector[..], &term.match_expressions].concat()).collect()
    }

    /// The keys of the node labels that it selects by.
    pub fn tested_labels(&self) -> impl Iterator<Item = &str> {
        let selected = self.node_selector.iter().map(|(key, _)| key);
        selected.chain(self.node_affinity.iter().flat_map(NodeSelector::tested_labels))
    }

    /// The keys of the labels that a node must have for its spread or its affinity to other pods.
    pub fn needed_topologies(&self) -> impl Iterator<Item = &str> {
        let spread_over = self.spread.iter().map(|spread| &*spread.topology_key);
        spread_over.chain(self.affinity.iter().map(|term| &*term.topology_key))
    }

    fn each_term_has(&self, is_wanted: impl Fn(&NodeRequirement) -> bool) -> bool {
        self.node_affinity.as_ref().is_some_and(|affinity| {
            let mut terms = affinity.node_selector_terms.iter();
            terms.all(|term| term.match_expressions.iter().any(&is_wanted))
        })
    }
}

impl NodeRequirement {
    pub fn holds_for(&self, value: Option<&str>) -> bool {
        let is_listed = || self.values.iter().any(|listed| Some(&**listed) == value);
        let numbers = || value?.parse::<i64>().ok().zip(self.values.first()?.parse::<i64>().ok());
        match &*self.operator {
            "In" => is_listed(),
            "NotIn" => !is_listed(),
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            "Gt" => numbers().is_some_and(|(value, bound)| value > bound),
            "Lt" => numbers().is_some_and(|(value, bound)| value < bound),
            // Only a NodePool can have these two.
            "Gte" => numbers().is_some_and(|(value, bound)| value >= bound),
            "Lte" => numbers().is_some_and(|(value, bound)| value <= bound),
            _ => false,
        }
    }
}

impl NodeSelector {
    /// Those of all its terms.
    pub fn label_tests(&self) -> impl Iterator<Item = &NodeRequirement> {
        self.node_selector_terms.iter().flat_map(|term| &term.match_expressions)
    }

    /// Any one term suffices, and an empty one selects nothing.
    pub fn selects(&self, node: &impl Selectable) -> bool {
        self.node_selector_terms.iter().any(|NodeTerm { match_expressions, match_fields }| {
            !(match_expressions.is_empty() && match_fields.is_empty())
                && match_expressions.iter().all(|test| test.holds_for(node.label(&test.key)))
                && match_fields.iter().all(|test| test.holds_for(Some(node.name())))
        })
    }

    pub fn tested_labels(&self) -> impl Iterator<Item = &str> {
        self.label_tests().map(|test| &*test.key)
    }

    /// For a volume. Storage drivers name a node by keys of their own, such as
    /// `topology.topolvm.io/node`.
    pub fn only_node(&self) -> Option<&str> {
        self.only_node_by(|key| match key.split_once('/').unwrap_or(("", key)) {
            ("node-role.kubernetes.io", _) => false,
            (_, name) => matches!(name, "hostname" | "node" | "nodename" | NODE_NAME),
        })
    }

    /// The node, if every term admits that one alone.
    fn only_node_by(&self, names_node: fn(&str) -> bool) -> Option<&str> {
        let mut nodes = self.node_selector_terms.iter().map(|term| {
            let requirements = term.match_expressions.iter().chain(&term.match_fields);
            let mut naming =
                requirements.filter(|test| names_node(&test.key) && test.operator == "In");
            naming.find_map(|test| if let [node] = &test.values[..] { Some(&**node) } else { None })
        });
        let first = nodes.next()??;
        nodes.all(|node| node == Some(first)).then_some(first)
    }
}
