//! What a Flux HelmRelease deploys.
//!
//! <https://github.com/fluxcd/helm-controller/blob/main/api/v2/helmrelease_types.go>

use ring::digest;
use serde::Deserialize;
use serde_json::Value;

use super::{
    kustomization::KustomizeChanges,
    source::{FluxReference, RepositorySpec},
};
use crate::manifest::{
    chart::{self, LONGEST_RELEASE_NAME},
    repository::{
        downloads::RemoteChart,
        recipe::{ChartRelease, ChartSource, CommonMetadata, Form, Recipe, ValuesSource},
        scope::DeployerScope,
        spec::{ELSEWHERE, Reason, ScalarText, stated},
    },
};

const UNKNOWN_VALUES: &str = "some values are encrypted, or not in this repository";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct HelmReleaseSpec {
    chart: ChartTemplate,
    /// An OCIRepository, a HelmChart or an ExternalArtifact, in place of `chart`.
    chart_ref: Option<FluxReference>,
    release_name: Option<ScalarText>,
    target_namespace: Option<ScalarText>,
    values_from: Vec<ValuesReference>,
    values: Option<Value>,
    install: ActionSettings,
    upgrade: ActionSettings,
    post_renderers: Vec<PostRenderer>,
    post_render_strategy: String,
    common_metadata: CommonMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ChartTemplate {
    spec: HelmChartSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct HelmChartSpec {
    /// A name in a Helm repository, or else a path.
    chart: Option<ScalarText>,
    version: Option<ScalarText>,
    source_ref: FluxReference,
    /// Only the beta APIs have this. It comes before `values_files`.
    values_file: Option<String>,
    values_files: Vec<String>,
    ignore_missing_values_files: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OciRepositorySpec {
    url: String,
    insecure: bool,
    r#ref: OciReference,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OciReference {
    semver: Option<ScalarText>,
    tag: Option<ScalarText>,
    digest: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ValuesReference {
    #[serde(flatten)]
    object: FluxReference,
    values_key: Option<ScalarText>,
    /// With one, the key holds a single value, and not a file of them.
    target_path: Option<ScalarText>,
    optional: bool,
    literal: bool,
}

/// Of an install or an upgrade.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ActionSettings {
    crds: String,
    #[serde(rename = "skipCRDs")]
    skip_crds: bool,
    disable_hooks: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PostRenderer {
    kustomize: KustomizeChanges,
}

pub fn recipe(scope: DeployerScope<'_>) -> Result<Recipe, Reason> {
    let deployer = scope.deployer;
    let spec: HelmReleaseSpec = deployer.object.spec()?;
    let mut release = match &spec.chart_ref {
        Some(reference) => referred_chart(scope, reference)?,
        None => chart_from(scope, spec.chart.spec)?,
    };
    for reference in spec.values_from {
        add_values(scope, reference, &mut release)?;
    }
    release.values.extend(spec.values.map(|values| ValuesSource::Text(values.to_string())));

    let target_namespace = stated(spec.target_namespace).map(String::from);
    release.name = Some(shortened(match (stated(spec.release_name), &target_namespace) {
        (Some(name), _) => name.into(),
        (None, Some(namespace)) => format!("{namespace}-{}", deployer.name()),
        (None, None) => deployer.name().into(),
    }));
    // By default an install creates CRDs, and an upgrade does not.
    release.skips_crds = (spec.install.skip_crds || spec.install.crds == "Skip")
        && !spec.upgrade.crds.starts_with("Create");
    release.skips_hooks = spec.install.disable_hooks && spec.upgrade.disable_hooks;
    for PostRenderer { kustomize } in spec.post_renderers {
        release.patches.extend(kustomize.patches());
        release.images.extend(kustomize.images);
    }
    release.post_renders_hooks = spec.post_render_strategy != "nohooks";
    Ok(Recipe {
        namespace: target_namespace.or(deployer.namespace().map(String::from)),
        metadata: spec.common_metadata,
        ..Form::Chart(release).into()
    })
}

/// <https://github.com/fluxcd/helm-controller/blob/main/internal/release/name.go>
fn shortened(name: String) -> String {
    if name.len() <= LONGEST_RELEASE_NAME {
        return name;
    }
    let hash = digest::digest(&digest::SHA256, name.as_bytes());
    let ending: String = hash.as_ref()[..6].iter().map(|byte| format!("{byte:02x}")).collect();
    let kept = name.floor_char_boundary(LONGEST_RELEASE_NAME - ending.len() - 1);
    format!("{}-{ending}", &name[..kept])
}

fn referred_chart(
    scope: DeployerScope<'_>,
    reference: &FluxReference,
) -> Result<ChartRelease, Reason> {
    match &*reference.kind {
        "OCIRepository" => oci_chart(reference.object(scope)?.spec()?),
        "HelmChart" => {
            let object = reference.object(scope)?;
            let mut spec: HelmChartSpec = object.spec()?;
            // A HelmChart's source is beside it, wherever the release is.
            spec.source_ref.namespace = object.namespace.clone().or(reference.namespace.clone());
            chart_from(scope, spec)
        }
        _ => chart_in_source(scope, reference, "."),
    }
}

fn chart_from(scope: DeployerScope<'_>, spec: HelmChartSpec) -> Result<ChartRelease, Reason> {
    let chart = spec.chart.ok_or("no chart is named")?;
    let mut release = if spec.source_ref.kind == "HelmRepository" {
        let repository: RepositorySpec = spec.source_ref.object(scope)?.spec()?;
        let mut remote =
            RemoteChart::named(&repository.url, &chart, stated(spec.version).map(String::from));
        remote.is_plain_http = repository.insecure;
        ChartSource::Remote(remote).into()
    } else {
        chart_in_source(scope, &spec.source_ref, &chart)?
    };

    let is_optional = spec.ignore_missing_values_files;
    for path in spec.values_file.into_iter().chain(spec.values_files) {
        // A path begins at the top of the source: the packed chart, or else the repository.
        if release.chart.folder().is_none() {
            release.values.push(ValuesSource::InChart { path, is_optional });
        } else if let Some(file) = scope.checkout.resolve_from_root(&path) {
            release.values.push(ValuesSource::File(file));
        } else if !is_optional {
            return Err("a file of values is not in this repository".into());
        }
    }
    release.drops_default_values = !release.values.is_empty();
    Ok(release)
}

fn chart_in_source(
    scope: DeployerScope<'_>,
    source: &FluxReference,
    path: &str,
) -> Result<ChartRelease, Reason> {
    if path.ends_with(".tgz") {
        return Err("the chart is packed; pipe what it renders to `upgate check -`".into());
    }
    let mut source = source.folder(scope, path)?;
    let metadata = source.path.join(chart::FILE_NAME);
    if !metadata.is_file() || source.ignored.has(&metadata) {
        return Err("the source has no chart at that path".into());
    }
    let mut release = ChartRelease::from(ChartSource::Folder(source.path.clone()));
    for file in scope.checkout.walk(&source.path, usize::MAX) {
        if file.is_file() && source.ignored.has(&file) {
            release.ignored_files.extend(file.strip_prefix(&source.path).map(Into::into));
        }
    }
    Ok(release)
}

/// A digest overrides a range, and that a tag.
fn oci_chart(spec: OciRepositorySpec) -> Result<ChartRelease, Reason> {
    if !spec.url.starts_with("oci://") {
        return Err(ELSEWHERE);
    }
    let OciReference { semver, tag, digest } = spec.r#ref;
    let mut remote = match (digest, stated(semver), stated(tag)) {
        (Some(digest), ..) => RemoteChart::at(&format!("{}@{digest}", spec.url), None),
        (None, semver, tag) => RemoteChart::at(&spec.url, semver.or(tag).map(String::from)),
    };
    remote.is_plain_http = spec.insecure;
    Ok(ChartSource::Remote(remote).into())
}

/// <https://github.com/fluxcd/pkg/blob/main/chartutil/values.go>
fn add_values(
    scope: DeployerScope<'_>,
    reference: ValuesReference,
    release: &mut ChartRelease,
) -> Result<(), Reason> {
    let key = stated(reference.values_key).map_or("values.yaml".into(), String::from);
    let value = match reference.object.data(scope)?.and_then(|mut keys| keys.remove(&key)) {
        Some(value) => value,
        None if reference.optional => return Ok(()),
        None => None,
    };
    match (value, stated(reference.target_path)) {
        (Some(values), None) => release.values.push(ValuesSource::Text(values)),
        (Some(value), Some(path)) => {
            release.settings.push(setting(&path, &value, reference.literal));
        }
        // One value from a Secret is a credential, which changes no verdict.
        (None, Some(path)) if reference.object.kind == "Secret" => {
            release.settings.push(setting(&path, "unknown", false));
        }
        (None, _) => return Err(UNKNOWN_VALUES.into()),
    }
    Ok(())
}

fn setting(path: &str, value: &str, is_literal: bool) -> String {
    let quotes = ['\'', '"'];
    if is_literal {
        format!("--set-literal={path}={value}")
    } else if quotes.iter().any(|&quote| value.starts_with(quote) && value.ends_with(quote)) {
        format!("--set-string={path}={}", value.trim_matches(quotes))
    } else {
        format!("--set={path}={value}")
    }
}
