//! Operators that hold a budget at zero on purpose, and move the pods themselves.

use std::sync::LazyLock;

use serde::Deserialize;

use super::table;
use crate::k8s::{identity::ObjectRef, labels::LabelTest, pdb::Pdb};

pub static ALL: LazyLock<Vec<OwningOperator>> =
    LazyLock::new(|| table::read(include_str!("operators.yaml")));

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OwningOperator {
    pub name: String,
    owner_group: Option<String>,
    name_prefix: Option<String>,
    selects: Option<Vec<LabelTest>>,
    /// The end of the name of its webhook, which denies an eviction in order to move the pod.
    eviction_webhook: Option<String>,
    pub needs: Precondition,
    pub components: Vec<OperatorComponent>,
}

/// What must hold, besides its components running, before it moves a pod.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Precondition {
    Nothing,
    /// Of a database.
    SecondInstance,
    /// The same, unless there is a single instance, which it restarts elsewhere.
    ReadyReplica,
    /// All under the budget.
    ReadyPods,
    ReadyOsds,
    /// Of each volume on the node.
    ReplicaElsewhere,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OperatorComponent {
    pub name: String,
    /// Its pods have one of these.
    pub labels: Vec<LabelTest>,
    #[serde(default)]
    pub on_second_node: bool,
}

impl OwningOperator {
    pub fn of(id: &ObjectRef, budget: &Pdb) -> Option<&'static Self> {
        let selected = budget.selector.as_ref().map(|selector| &selector.match_labels);
        ALL.iter().find(|it| {
            let selects = it.selects.as_ref().zip(selected);
            budget.owner_groups.iter().any(|group| Some(&**group) == it.owner_group.as_deref())
                || it.name_prefix.as_ref().is_some_and(|prefix| id.name.starts_with(prefix))
                || selects
                    .is_some_and(|(tests, labels)| tests.iter().all(|test| test.holds(labels)))
        })
    }

    pub fn moves_pods_through(webhook: &str) -> bool {
        ALL.iter().filter_map(|it| it.eviction_webhook.as_ref()).any(|end| webhook.ends_with(end))
    }
}
