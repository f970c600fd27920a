//! All that a deployer can refer to: the repository, and the objects around it.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;

use super::{
    checkout::Checkout,
    deployer::{Deployer, NamedObject},
    object_index::{Nearest, ObjectIndex, ObjectQuery},
    recipe::{Recipe, RenderOptions},
    spec::{self, Reason, ScalarText},
};
use crate::manifest::reader::ENCRYPTED;

#[derive(Clone, Copy)]
pub struct DeployerScope<'a> {
    pub checkout: &'a Checkout,
    pub options: &'a RenderOptions,
    pub deployer: &'a Deployer,
    /// The built objects of the deployer's own install, and then those of its cluster.
    pub built: &'a [&'a ObjectIndex],
    /// Whether another deployer applies this one. If not, it may be only an example or a base.
    pub is_deployed: bool,
}

/// One thing that a deployer deploys, or why it cannot be followed.
#[derive(Clone)]
pub struct DeployTarget {
    /// For an ApplicationSet, the Application that it generates.
    pub deployer: Deployer,
    pub recipe: Result<Recipe, Reason>,
}

/// The keys of a ConfigMap or a Secret. An encrypted value is `None`.
pub type DataKeys = BTreeMap<String, Option<String>>;

impl<'a> DeployerScope<'a> {
    fn indexes(self) -> impl Iterator<Item = &'a ObjectIndex> {
        self.built.iter().copied().chain([self.checkout.objects()])
    }

    pub fn find(self, query: &ObjectQuery<'_>) -> Option<Nearest<'a>> {
        let file = self.deployer.file();
        self.indexes().find_map(|index| index.nearest(query, &file))
    }

    /// Those that were built come before those that are only written in files.
    pub fn objects_of_kind(self, kind: &'a str) -> impl Iterator<Item = &'a NamedObject> {
        self.indexes().flat_map(move |index| index.of_kind(kind))
    }

    pub fn target(self, recipe: Result<Recipe, Reason>) -> DeployTarget {
        DeployTarget { deployer: self.deployer.clone(), recipe }
    }
}

pub fn data_of(object: &NamedObject) -> Result<DataKeys, Reason> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct DataObject {
        data: BTreeMap<String, ScalarText>,
        string_data: BTreeMap<String, ScalarText>,
    }

    let DataObject { data, string_data } = spec::read(&object.json())?;
    let plain = |value: ScalarText| Some(value.0).filter(|text| !text.starts_with(ENCRYPTED));
    let mut keys = DataKeys::new();
    for (key, value) in data {
        let is_encoded = object.kind == "Secret";
        keys.insert(key, if is_encoded { decode_base64(&value) } else { plain(value) });
    }
    keys.extend(string_data.into_iter().map(|(key, value)| (key, plain(value))));
    Ok(keys)
}

/// Kustomize breaks long values into lines.
fn decode_base64(text: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok()?).ok()
}
