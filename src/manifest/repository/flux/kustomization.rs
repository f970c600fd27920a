//! What a Flux Kustomization deploys.
//!
//! <https://github.com/fluxcd/pkg/blob/main/kustomize/kustomize_generator.go>

use std::{collections::BTreeMap, path::PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::source::{FluxReference, SourceFolder};
use crate::manifest::{
    file,
    repository::{
        checkout::Checkout,
        kustomization,
        recipe::{CommonMetadata, Form, Overlay, OverlayFields, Recipe},
        scope::DeployerScope,
        spec::{InlinePatch, Reason, ScalarText, stated},
    },
    variables::Substitution,
};

const NO_PATH: &str = "there is no path, so this is taken for a template; to deploy the whole \
    repository, write `path: ./`";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct KustomizationSpec {
    source_ref: FluxReference,
    path: Option<ScalarText>,
    target_namespace: Option<ScalarText>,
    name_prefix: Option<ScalarText>,
    name_suffix: Option<ScalarText>,
    #[serde(flatten)]
    changes: KustomizeChanges,
    common_metadata: CommonMetadata,
    components: Vec<String>,
    ignore_missing_components: bool,
    post_build: Option<PostBuild>,
}

/// What a Kustomization and a HelmRelease's post-renderer have in common.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct KustomizeChanges {
    patches: Vec<InlinePatch>,
    /// Only the beta APIs have this and the next.
    patches_strategic_merge: Vec<Value>,
    patches_json6902: Vec<Value>,
    pub images: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PostBuild {
    substitute: BTreeMap<String, ScalarText>,
    substitute_from: Vec<FluxReference>,
    substitute_strategy: String,
}

#[derive(Default)]
struct Resources {
    listed: Vec<PathBuf>,
    ignored: Vec<PathBuf>,
}

impl KustomizeChanges {
    /// As entries of a kustomization's `patches`, in the order that they apply.
    pub fn patches(&self) -> Vec<Value> {
        let merged = |object: &Value| json!({"patch": object.to_string()});
        let operations =
            |entry: &Value| json!({"patch": entry["patch"].to_string(), "target": entry["target"]});
        let mut patches: Vec<Value> = self.patches_strategic_merge.iter().map(merged).collect();
        patches.extend(self.patches.iter().map(|patch| json!(patch)));
        patches.extend(self.patches_json6902.iter().map(operations));
        patches
    }
}

pub fn recipe(scope: DeployerScope<'_>) -> Result<Recipe, Reason> {
    let spec: KustomizationSpec = scope.deployer.object.spec()?;
    let path = stated(spec.path);
    let mut source = spec.source_ref.folder(scope, path.as_deref().unwrap_or("."))?;
    // Flux's default is the whole repository. But one that nothing applies is nearly always
    // waiting for a patch to give it a path, and would swallow every overlay.
    if path.is_none() && !scope.is_deployed {
        return Err(NO_PATH.into());
    }
    let resources = resources_in(scope.checkout, &mut source);
    let folder = source.path;

    let mut components = Vec::new();
    for path in &spec.components {
        match scope.checkout.resolve(&folder, path) {
            Some(component) => components.push(component),
            None if spec.ignore_missing_components => {}
            None => return Err("one of its components is not in this repository".into()),
        }
    }
    let fields = OverlayFields {
        namespace: stated(spec.target_namespace),
        name_prefix: stated(spec.name_prefix),
        name_suffix: stated(spec.name_suffix),
        patches: spec.changes.patches(),
        images: (!spec.changes.images.is_empty()).then(|| spec.changes.images.into()),
        ..OverlayFields::default()
    };

    // Plain files that nothing changes can be read without kustomize.
    let is_plain = fields == OverlayFields::default()
        && components.is_empty()
        && resources.listed.iter().all(|resource| resource.is_file());
    let form = if is_plain {
        Form::Folder { folder, files: resources.listed }
    } else {
        Form::Kustomization(Overlay { folder, resources: resources.listed, components, fields })
    };
    Ok(Recipe {
        variables: spec.post_build.and_then(|post_build| substitution(scope, post_build)),
        metadata: spec.common_metadata,
        left_out: resources.ignored,
        ..form.into()
    })
}

/// For a folder without a kustomization, Flux makes one that lists every YAML file below it, and
/// each folder that has one.
fn resources_in(checkout: &Checkout, source: &mut SourceFolder<'_>) -> Resources {
    let mut resources = Resources::default();
    let mut folders = vec![source.path.clone()];
    while let Some(folder) = folders.pop() {
        if let Some(file) = kustomization::file_in(&folder) {
            if !source.ignored.has(&file) {
                resources.listed.push(folder);
                continue;
            }
            resources.ignored.push(folder.clone());
        }
        for path in checkout.walk(&folder, 1) {
            let is_yaml = path.extension().is_some_and(|end| end == "yaml" || end == "yml");
            if path.is_dir() && !path.is_symlink() {
                folders.push(path);
            } else if is_yaml && path.is_file() && file::may_hold_objects(&path) {
                let is_ignored = source.ignored.has(&path);
                if is_ignored { &mut resources.ignored } else { &mut resources.listed }.push(path);
            }
        }
    }
    resources.listed.sort();
    resources
}

/// A later source overrides an earlier one, and the inline values override all.
///
/// <https://github.com/fluxcd/pkg/blob/main/kustomize/kustomize_varsub.go>
fn substitution(scope: DeployerScope<'_>, post_build: PostBuild) -> Option<Substitution> {
    let mut substitution = Substitution { variables: BTreeMap::new(), is_complete: true };
    for reference in &post_build.substitute_from {
        match reference.data(scope) {
            Ok(Some(keys)) => substitution.variables.extend(keys),
            // Even an optional one may be in the cluster, put there by another tool.
            Ok(None) | Err(_) => substitution.is_complete = false,
        }
    }
    for (name, value) in post_build.substitute {
        substitution.variables.insert(name, Some(value.into()));
    }
    for value in substitution.variables.values_mut().flatten() {
        value.retain(|character| character != '\n');
    }
    let has_none = substitution.is_complete && substitution.variables.is_empty();
    (!has_none || post_build.substitute_strategy == "Always").then_some(substitution)
}
