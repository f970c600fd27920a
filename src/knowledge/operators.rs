//! Operators that hold a budget at zero on purpose, and move the pods themselves.

use std::sync::LazyLock;

use serde::Deserialize;

use super::table;
use crate::k8s::{
    identity::ObjectRef,
    labels::{LabelTest, Labels},
    pdb::Pdb,
};

pub static ALL: LazyLock<Vec<OwningOperator>> =
    LazyLock::new(|| table::read(include_str!("operators.yaml")));

/// One row of `operators.yaml`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OwningOperator {
    pub name: String,
    owner_group: Option<String>,
    name_prefix: Option<String>,
    selects: Option<Vec<LabelTest>>,
    /// The end of the name of its webhook, which denies an eviction in order to move the pod.
    eviction_webhook: Option<String>,
    /// Words with which that webhook denies a pod that it will never be able to move.
    denies_for_good: Option<String>,
    /// The kind whose pods are virtual machines.
    pub machine_kind: Option<String>,
    pub needs: Precondition,
    pub members: Option<Members>,
    /// For an operator with one budget for each node: the selector's label that names the node.
    pub node_label: Option<String>,
    pub components: Vec<OperatorComponent>,
}

/// What must hold before the operator moves a pod, besides its components running.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Precondition {
    Nothing,
    /// Two members are ready.
    SecondInstance,
    /// Two members are ready, or there is only one, which the operator restarts elsewhere.
    ReadyReplica,
    /// Every pod under the budget is ready.
    ReadyPods,
    /// Every member is ready, whether or not it is under this budget.
    ReadyMembers,
    /// Each volume on the budget's node has a healthy replica on another node.
    ReplicaElsewhere,
}

/// The pods that make up a database or a storage cluster.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Members {
    /// A member has all of these.
    labels: Vec<LabelTest>,
    /// A member has none of these.
    #[serde(default)]
    except: Vec<LabelTest>,
    /// The label that tells one cluster's members from another's in the same namespace.
    cluster_label: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OperatorComponent {
    pub name: String,
    /// Its pods have one of these.
    pub labels: Vec<LabelTest>,
    /// True if it must also run on the node that a pod moves to.
    #[serde(default)]
    pub on_second_node: bool,
}

impl OwningOperator {
    pub fn of(id: &ObjectRef, budget: &Pdb) -> Option<&'static Self> {
        ALL.iter().find(|operator| operator.owns(id, budget))
    }

    fn owns(&self, id: &ObjectRef, budget: &Pdb) -> bool {
        let by_owner =
            budget.owner_groups.iter().any(|group| self.owner_group.as_deref() == Some(group));
        let by_name = self.name_prefix.as_ref().is_some_and(|prefix| id.name.starts_with(prefix));
        let by_selector = match (&self.selects, &budget.selector) {
            (Some(tests), Some(selector)) => {
                tests.iter().all(|test| test.holds(&selector.match_labels))
            }
            _ => false,
        };
        by_owner || by_name || by_selector
    }

    /// Whether this webhook denies evictions only so that its operator can move the pod.
    pub fn moves_pods_through(webhook: &str) -> bool {
        let mut endings = ALL.iter().filter_map(|operator| operator.eviction_webhook.as_ref());
        endings.any(|ending| webhook.ends_with(ending))
    }

    /// Whether the denial of an eviction says that the operator can never move the pod.
    pub fn is_denial_for_good(message: &str) -> bool {
        let mut phrases = ALL.iter().filter_map(|operator| operator.denies_for_good.as_ref());
        phrases.any(|phrase| message.contains(phrase))
    }
}

impl Members {
    pub fn include(&self, pod: &Labels) -> bool {
        self.labels.iter().all(|test| test.holds(pod))
            && !self.except.iter().any(|test| test.holds(pod))
    }

    /// From a pod's labels, or a selector's. Empty if they name no cluster.
    pub fn cluster_name<'a>(&self, labels: &'a Labels) -> &'a str {
        self.cluster_label.as_deref().and_then(|key| labels.get(key)).unwrap_or_default()
    }
}
