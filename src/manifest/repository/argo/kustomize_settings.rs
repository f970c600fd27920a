//! An Application's `source.kustomize`.
//!
//! <https://github.com/argoproj/argo-cd/blob/master/util/kustomize/kustomize.go>

use std::{collections::BTreeMap, path::PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::environment::BuildEnvironment;
use crate::manifest::repository::{
    checkout::Checkout,
    recipe::{Overlay, OverlayFields},
    spec::{self, InlinePatch, Reason, ScalarText, stated},
};

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct KustomizeSettings {
    namespace: Option<ScalarText>,
    name_prefix: Option<ScalarText>,
    name_suffix: Option<ScalarText>,
    patches: Vec<PatchSetting>,
    replicas: Vec<ReplicaSetting>,
    common_labels: BTreeMap<String, ScalarText>,
    label_without_selector: bool,
    label_include_templates: bool,
    common_annotations: BTreeMap<String, ScalarText>,
    common_annotations_envsubst: bool,
    /// Each is `[OLD=]NEW[:TAG][@DIGEST]`.
    images: Vec<String>,
    components: Vec<String>,
    ignore_missing_components: bool,
    kube_version: Option<ScalarText>,
    api_versions: Vec<String>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct PatchSetting {
    path: Option<ScalarText>,
    #[serde(flatten)]
    inline: InlinePatch,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct ReplicaSetting {
    name: String,
    count: ScalarText,
}

impl KustomizeSettings {
    pub fn overlay(
        self,
        checkout: &Checkout,
        folder: PathBuf,
        environment: &BuildEnvironment<'_>,
    ) -> Result<Overlay, Reason> {
        if stated(self.kube_version).is_some() || !self.api_versions.is_empty() {
            return Err("upgate does not follow kustomize.kubeVersion or apiVersions".into());
        }
        let mut fields = OverlayFields {
            namespace: stated(self.namespace),
            name_prefix: stated(self.name_prefix),
            name_suffix: stated(self.name_suffix),
            ..OverlayFields::default()
        };
        for PatchSetting { path, mut inline } in self.patches {
            if let Some(path) = stated(path) {
                let file = checkout.resolve(&folder, &path);
                let file = file.ok_or("one of its patches is not in this repository")?;
                inline.patch = Some(spec::read_text(&file)?.into());
            }
            fields.patches.push(json!(inline));
        }

        let mut replicas = Vec::new();
        for ReplicaSetting { name, count } in self.replicas {
            let count: u32 = count.parse().map_err(|_| "a count of replicas is not a number")?;
            replicas.push(json!({"name": name, "count": count}));
        }
        let images = self.images.iter().map(|image| image_entry(&environment.expand(image)));
        fields.images = (!self.images.is_empty()).then(|| images.collect());
        fields.replicas = (!replicas.is_empty()).then(|| replicas.into());

        let expanded = |pairs: &BTreeMap<String, ScalarText>| -> Value {
            pairs.iter().map(|(key, value)| (key.clone(), environment.expand(value))).collect()
        };
        if !self.common_labels.is_empty() {
            let pairs = expanded(&self.common_labels);
            if self.label_without_selector {
                let entry =
                    json!({"pairs": pairs, "includeTemplates": self.label_include_templates});
                fields.labels = Some(json!([entry]));
            } else {
                fields.common_labels = Some(pairs);
            }
        }
        if self.common_annotations_envsubst {
            fields.common_annotations = Some(expanded(&self.common_annotations));
        } else if !self.common_annotations.is_empty() {
            fields.common_annotations = Some(json!(self.common_annotations));
        }

        let mut components = Vec::new();
        for path in &self.components {
            match checkout.resolve(&folder, path) {
                Some(component) => components.push(component),
                None if self.ignore_missing_components => {}
                None => return Err("one of its components is not in this repository".into()),
            }
        }
        Ok(Overlay { components, fields, ..Overlay::bare(folder) })
    }
}

/// An entry of a kustomization's `images`, as `kustomize edit set image` writes it.
fn image_entry(setting: &str) -> Value {
    let (old_name, reference) = setting.split_once('=').unwrap_or(("", setting));
    let (tagged, digest) = reference.split_once('@').unwrap_or((reference, ""));
    // A colon before a slash is that of a registry's port.
    let name_and_tag = tagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    let (name, tag) = name_and_tag.unwrap_or((tagged, ""));
    let (name, new_name) = if old_name.is_empty() { (name, "") } else { (old_name, name) };

    let fields = [("name", name), ("newName", new_name), ("newTag", tag), ("digest", digest)];
    // A star keeps what the kustomization has.
    let given = fields.into_iter().filter(|(_, value)| !["", "*"].contains(value));
    given.map(|(key, value)| (key.to_owned(), value.into())).collect::<Map<_, _>>().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_may_have_a_new_name_a_tag_and_a_digest() {
        for (setting, entry) in [
            ("web:2", json!({"name": "web", "newTag": "2"})),
            ("web=a.test:5000/web", json!({"name": "web", "newName": "a.test:5000/web"})),
            ("web=*:2@sha256:0f", json!({"name": "web", "newTag": "2", "digest": "sha256:0f"})),
        ] {
            assert_eq!(image_entry(setting), entry);
        }
    }
}
