//! An operator or a platform that writes an object itself, and whose object no fix may patch.

use std::{fmt, sync::LazyLock};

use serde::{Deserialize, Serialize};

use super::wire::Metadata;

/// A test shows that it is whole.
static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let rows = serde_saphyr::from_str(include_str!("../knowledge/keepers.yaml"));
    serde_json::from_value(rows.unwrap_or_default()).unwrap_or_default()
});

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    /// The first that matches decides.
    keepers: Vec<Row>,
    /// Values of `app.kubernetes.io/managed-by` for tools that only apply the user's files.
    deployers: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Row {
    name: String,
    /// The key of a label that only this keeper sets.
    label: Option<String>,
    /// Only this keeper, and the operators that it installs, have such namespaces.
    namespace_prefix: Option<String>,
    object_name: Option<String>,
    /// It comes with the cluster, and is upgraded with it.
    #[serde(default)]
    is_platform: bool,
}

impl Row {
    fn owns_namespace(&self, namespace: &str) -> bool {
        self.namespace_prefix.as_ref().is_some_and(|prefix| namespace.starts_with(prefix))
    }

    fn keeps(&self, metadata: &Metadata) -> bool {
        self.label.as_ref().is_some_and(|key| metadata.labels.get(key).is_some())
            || metadata.namespace.as_ref().is_some_and(|namespace| self.owns_namespace(namespace))
            || self
                .object_name
                .as_deref()
                .is_some_and(|name| metadata.name.as_deref() == Some(name))
    }
}

/// Whether only a platform sets a label with this key.
pub fn is_platforms_label(key: &str) -> bool {
    TABLE.keepers.iter().any(|row| row.is_platform && row.label.as_deref() == Some(key))
}

/// Its name, as it begins a sentence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Keeper(Box<str>);

impl Keeper {
    pub fn named(name: &str) -> Self {
        Self(name.into())
    }

    pub fn of(metadata: &Metadata) -> Option<Self> {
        if let Some(row) = TABLE.keepers.iter().find(|row| row.keeps(metadata)) {
            return Some(Self::named(&row.name));
        }
        if let Some(owner) = metadata.controller().or(metadata.owner_references.first()) {
            return Some(Self::named(&format!("The {}'s operator", owner.kind)));
        }
        let manager = metadata.labels.get("app.kubernetes.io/managed-by")?;
        let in_lowercase = manager.to_lowercase();
        let is_deployer = TABLE.deployers.iter().any(|deployer| in_lowercase.starts_with(deployer));
        (!is_deployer).then(|| Self::named(manager))
    }

    /// The platform that keeps everything in this namespace, if there is one.
    pub fn of_namespace(namespace: &str) -> Option<Self> {
        let row = TABLE.keepers.iter().find(|row| row.owns_namespace(namespace))?;
        Some(Self::named(&row.name))
    }
}

impl fmt::Display for Keeper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_platform_or_an_operator_keeps_an_object_and_a_deployer_does_not() {
        let keeper = |metadata: Value| {
            let metadata = Metadata::of_object(json!({"metadata": metadata})).unwrap();
            Keeper::of(&metadata).map(|keeper| keeper.to_string())
        };
        let managed_by = |name| keeper(json!({"labels": {"app.kubernetes.io/managed-by": name}}));
        assert_eq!(keeper(json!({"namespace": "openshift-dns"})).unwrap(), "OpenShift");
        assert_eq!(keeper(json!({"labels": {"eks.amazonaws.com/component": ""}})).unwrap(), "EKS");
        assert_eq!(managed_by("strimzi").unwrap(), "strimzi");
        assert_eq!(managed_by("Helm"), None);
    }
}
