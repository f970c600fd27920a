//! The config's `triggers`: more writes that start an upgrade.

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TriggerRow {
    pub group: String,
    pub resource: String,
    pub field: FieldPath,
    /// Without it, an object in a namespace is taken to stand for a workload cluster.
    pub cluster: Option<WhichCluster>,
    /// In the object's namespace. `{name}` is the object's name.
    pub kubeconfig_secret: Option<String>,
    pub kubeconfig_key: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WhichCluster {
    This,
    Workload,
}

/// Such as `spec.kubernetes.version`. The chart writes it into CEL, hence the few characters.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct FieldPath(String);

impl FieldPath {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for FieldPath {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
        if path.split('.').all(|key| !key.is_empty() && key.chars().all(is_plain)) {
            return Ok(Self(path));
        }
        Err(format!("{path:?} is not a dotted path such as spec.kubernetes.version"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_a_dotted_path_of_plain_names() {
        assert!(FieldPath::try_from("spec.k8s-version".to_owned()).is_ok());
        for mistake in ["", ".spec.version", "spec..version", "spec.items[0]", "spec.it's"] {
            assert!(FieldPath::try_from(mistake.to_owned()).is_err(), "{mistake}");
        }
    }
}
