//! A change to one object, as edits of its fields.

use serde::Serialize;
use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq)]
pub enum Patch {
    /// Shown as a JSON patch. Only this form can reach into a list.
    Edits(Vec<FieldEdit>),
    /// The fields to set, nested as in the object. Shown as a merge patch, which is easier to read.
    Merge(Value),
}

/// The field of an object that causes a finding.
#[derive(Clone, Debug, PartialEq)]
pub enum Culprit {
    /// A JSON pointer.
    Field(String),
    /// The field of this name, in a pod's or a PersistentVolume's spec.
    VolumeType(String),
    /// The tag of this image, or its digest.
    ImageVersion(String),
    /// The registry and name of this image.
    ImageName(String),
}

impl Culprit {
    pub fn field(pointer: impl Into<String>) -> Self {
        Self::Field(pointer.into())
    }
}

/// One operation of a JSON patch (RFC 6902).
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FieldEdit {
    #[serde(rename = "op")]
    pub operation: FieldOperation,
    /// A JSON pointer (RFC 6901).
    pub path: String,
    pub value: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FieldOperation {
    Test,
    Add,
    Replace,
}

impl FieldEdit {
    /// Changes nothing, and fails the whole patch unless the field has this value.
    pub fn test(path: impl Into<String>, value: impl Serialize) -> Self {
        Self { operation: FieldOperation::Test, path: path.into(), value: json!(value) }
    }

    /// Sets a field whether or not it exists. A path that ends in `/-` appends to a list.
    pub fn add(path: impl Into<String>, value: impl Serialize) -> Self {
        Self { operation: FieldOperation::Add, path: path.into(), value: json!(value) }
    }

    /// Sets a field that must exist.
    pub fn replace(path: impl Into<String>, value: impl Serialize) -> Self {
        Self { operation: FieldOperation::Replace, path: path.into(), value: json!(value) }
    }

    pub fn is_test(&self) -> bool {
        self.operation == FieldOperation::Test
    }

    /// The pointer to the list that it appends to, if it does.
    pub fn appends_to(&self) -> Option<&str> {
        self.path.strip_suffix("/-")
    }
}

impl Patch {
    /// In this form patches can be joined, guarded and undone. A merge patch's parents must exist.
    pub fn edits(&self) -> Vec<FieldEdit> {
        match self {
            Self::Edits(edits) => edits.clone(),
            Self::Merge(fields) => edits_that_set("", fields),
        }
    }

    /// As kubectl's `--type` takes it.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Edits(_) => "json",
            Self::Merge(_) => "merge",
        }
    }

    pub fn json(&self) -> String {
        match self {
            Self::Edits(edits) => json!(edits).to_string(),
            Self::Merge(fields) => fields.to_string(),
        }
    }
}

fn edits_that_set(path: &str, value: &Value) -> Vec<FieldEdit> {
    let Some(fields) = value.as_object() else { return vec![FieldEdit::add(path, value)] };
    fields.iter().flat_map(|(key, value)| edits_that_set(&pointer(path, key), value)).collect()
}

/// The JSON pointer to the field `key` of `parent`.
pub fn pointer(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merge_patch_is_one_edit_for_each_field() {
        let patch =
            Patch::Merge(json!({"metadata": {"labels": {"a/b": null}}, "spec": {"c": [1]}}));
        assert_eq!(
            Patch::Edits(patch.edits()).json(),
            json!([
                {"op": "add", "path": "/metadata/labels/a~1b", "value": null},
                {"op": "add", "path": "/spec/c", "value": [1]},
            ])
            .to_string()
        );
    }
}
