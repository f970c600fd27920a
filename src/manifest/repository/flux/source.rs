//! Finds what a Flux object refers to: its source, and the ConfigMaps and Secrets with its values.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::source_ignore::SourceIgnore;
use crate::manifest::repository::{
    checkout::Sameness,
    deployer::NamedObject,
    object_index::{Nearest, ObjectQuery},
    scope::{self, DataKeys, DeployerScope},
    spec::{ELSEWHERE, Reason},
};

/// The name of the source under which Flux is bootstrapped from its own repository.
const BOOTSTRAP_SOURCE: &str = "flux-system";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct FluxReference {
    pub kind: String,
    /// Without one, that of the object which refers.
    pub namespace: Option<String>,
    name: String,
}

/// Of a GitRepository, an OCIRepository, a HelmRepository or a Bucket.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RepositorySpec {
    pub url: String,
    pub insecure: bool,
    ignore: String,
    sparse_checkout: Vec<String>,
    include: Vec<Inclusion>,
}

/// Another repository's files, copied into this one's artifact.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Inclusion {
    repository: FluxReference,
    to_path: Option<String>,
}

/// It copies folders of repositories into artifacts.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ArtifactGeneratorSpec {
    sources: Vec<AliasedSource>,
    artifacts: Vec<Artifact>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AliasedSource {
    alias: String,
    #[serde(flatten)]
    source: FluxReference,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Artifact {
    name: String,
    copy: Vec<CopyOperation>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CopyOperation {
    /// Such as `@repo/apps/shop/**`.
    from: String,
    /// Such as `@artifact/shop/`.
    to: String,
}

/// A folder of this repository, as a source has it.
pub struct SourceFolder<'a> {
    pub path: PathBuf,
    pub ignored: SourceIgnore<'a>,
}

impl FluxReference {
    fn find<'a>(&self, scope: DeployerScope<'a>) -> Option<Nearest<'a>> {
        let namespace = self.namespace.as_deref().or(scope.deployer.namespace());
        scope.find(&ObjectQuery { kind: &self.kind, namespace, name: &self.name })
    }

    pub fn object<'a>(&self, scope: DeployerScope<'a>) -> Result<&'a NamedObject, Reason> {
        self.find(scope).map(|nearest| nearest.object).ok_or(ELSEWHERE)
    }

    /// The keys of a ConfigMap or a Secret, or `None` if the repository has no such object.
    pub fn data(&self, scope: DeployerScope<'_>) -> Result<Option<DataKeys>, Reason> {
        match self.find(scope) {
            Some(Nearest { is_ambiguous: true, .. }) => {
                Err(format!("several files have a different {} {}", self.kind, self.name).into())
            }
            Some(Nearest { object, .. }) => scope::data_of(object).map(Some),
            None => Ok(None),
        }
    }

    /// The folder `path` of this source, if that is in this repository.
    pub fn folder<'a>(
        &self,
        scope: DeployerScope<'a>,
        path: &str,
    ) -> Result<SourceFolder<'a>, Reason> {
        let path = path.trim_start_matches("./").trim_start_matches('/');
        if self.kind == "ExternalArtifact" {
            self.folder_in_artifact(scope, path)
        } else {
            self.folder_in_repository(scope, path)
        }
    }

    fn folder_in_repository<'a>(
        &self,
        scope: DeployerScope<'a>,
        path: &str,
    ) -> Result<SourceFolder<'a>, Reason> {
        let spec: RepositorySpec = match self.object(scope) {
            Ok(source) => source.spec()?,
            Err(_) => RepositorySpec::default(),
        };
        if spec.include.iter().any(|inclusion| inclusion.overlaps(path)) {
            return Err("the source includes files of another repository".into());
        }
        let repository = match scope.checkout.sameness(&spec.url) {
            _ if self.name == BOOTSTRAP_SOURCE => Sameness::Same,
            // An image or a bucket that CI fills from this repository can have any name.
            Sameness::Other if self.kind != "GitRepository" => Sameness::Possible,
            sameness => sameness,
        };
        Ok(SourceFolder {
            path: scope.checkout.folder(repository, path)?,
            ignored: SourceIgnore::new(scope.checkout, &spec.ignore, &spec.sparse_checkout),
        })
    }

    fn folder_in_artifact<'a>(
        &self,
        scope: DeployerScope<'a>,
        path: &str,
    ) -> Result<SourceFolder<'a>, Reason> {
        for generator in scope.objects_of_kind("ArtifactGenerator") {
            let Ok(mut spec) = generator.spec::<ArtifactGeneratorSpec>() else { continue };
            let artifacts = spec.artifacts.iter().filter(|artifact| artifact.name == self.name);
            let mut copies = artifacts.flat_map(|artifact| &artifact.copy);
            let Some((alias, origin)) = copies.find_map(|copy| copy.origin_of(path)) else {
                continue;
            };
            let aliased = spec.sources.iter_mut().find(|source| source.alias == alias);
            let source = &mut aliased.ok_or(ELSEWHERE)?.source;
            source.namespace = source.namespace.take().or(generator.namespace.clone());
            return source.folder_in_repository(scope, &origin);
        }
        Err(ELSEWHERE)
    }
}

impl Inclusion {
    fn overlaps(&self, path: &str) -> bool {
        let target = self.to_path.as_deref().unwrap_or(&self.repository.name);
        let target = Path::new(target.trim_start_matches("./"));
        path == "." || target.starts_with(path) || Path::new(path).starts_with(target)
    }
}

impl CopyOperation {
    /// The source's alias, and the path in it that is copied to this path of the artifact.
    fn origin_of(&self, path: &str) -> Option<(&str, String)> {
        let (alias, pattern) = self.from.strip_prefix('@')?.split_once('/')?;
        let folder = pattern.strip_suffix("**")?;
        let below = Path::new(path).strip_prefix(self.to.strip_prefix("@artifact/")?).ok()?;
        Some((alias, format!("{folder}{}", below.display())))
    }
}
