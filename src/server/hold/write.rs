//! The request within an AdmissionReview. Its objects stay text, and are never decoded whole.

use kube::core::{GroupVersionKind, GroupVersionResource};
use serde::Deserialize;

use crate::{lazy_json::LazyJson, text::shorten};

const LONGEST_NAME: usize = 253;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HeldWrite<'a> {
    pub uid: String,
    pub kind: GroupVersionKind,
    pub resource: GroupVersionResource,
    #[serde(default)]
    pub namespace: String,
    #[serde(default)]
    pub dry_run: bool,
    #[serde(default)]
    pub user_info: WriteUser,
    #[serde(default, borrow)]
    pub object: LazyJson<'a>,
    /// Lacking for a creation.
    #[serde(default, borrow)]
    pub old_object: LazyJson<'a>,
}

#[derive(Default, Deserialize)]
pub struct WriteUser {
    #[serde(default)]
    pub username: String,
}

/// A string that is cut to the length of a name.
pub fn word(json: LazyJson<'_>) -> Option<String> {
    json.text().map(|text| shorten(&text, LONGEST_NAME).into())
}

impl HeldWrite<'_> {
    pub fn name(&self) -> String {
        word(self.object.at("metadata.name")).unwrap_or_default()
    }

    pub fn label(&self, key: &str) -> Option<String> {
        word(self.object.at("metadata.labels").get(key))
    }
}
