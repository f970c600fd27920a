//! One install: what would be applied together, and what came of building it.

use std::{
    collections::HashSet,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::json;

use super::{
    boundary::Boundary,
    deployer::{Deployer, DeployerKind, NamedObject},
    helm::{self, ChartCoverage},
    kustomize,
    object_index::ObjectIndex,
    recipe::{ChartRelease, CommonMetadata, Form, Recipe, RenderOptions},
    spec,
    walk::{File, STDIN},
};
use crate::manifest::{
    error::ManifestError,
    file,
    install::Manifests,
    place::{Origin, Place, shown},
    reader::{Contents, ENCRYPTED, Manifest},
    stream::{self, Sink},
    unfollowed::{ENCRYPTED_FILE, PassedOver},
    variables::Substitution,
};
use crate::stack::with_deep_stack;

pub const UNLISTED: &str = "no kustomization lists them; name a file to check it as it is";
const DEFAULT_VALUES: &str = "only the default values were used; for others, run `helm template \
    CHART --include-crds --values FILE | upgate check -`";
const NEEDS_VALUES: &str = "the values in the chart are not enough; run `helm template CHART \
    --include-crds --values FILE | upgate check -`";
const DECRYPT: &str = "pipe what `sops --decrypt` prints to `upgate check -`";
/// How Helm begins the message of a chart's own `required` or `fail`.
const CHART_REFUSES: &str = "Error: execution error at";
/// A label or an annotation, as it stands in compact JSON.
const NO_SUBSTITUTION: &str = r#""kustomize.toolkit.fluxcd.io/substitute":"disabled""#;
/// With either annotation, Flux leaves an object alone.
const NOT_APPLIED: [(&str, &str); 2] = [
    ("kustomize.toolkit.fluxcd.io/reconcile", "disabled"),
    ("kustomize.toolkit.fluxcd.io/ssa", "ignore"),
];

pub struct Install {
    pub name: Arc<str>,
    /// `None` for the files that nothing else covers.
    pub recipe: Option<Recipe>,
    pub deployer: Option<Deployer>,
    pub manifests: Manifests,
    pub failures: Vec<BuildFailure>,
    pub passed_over: PassedOver,
    /// An empty list is the dump of an empty cluster.
    pub saw_list: bool,
    pub(super) discovered: Discovered,
    /// The canonical paths of the files and folders that it is built from.
    pub(in crate::manifest) ingredients: Vec<PathBuf>,
    /// Those of its plain files that are encrypted, or cannot be read.
    pub(super) unread_files: HashSet<PathBuf>,
    pub(super) boundary: Boundary,
}

pub struct BuildFailure {
    pub error: ManifestError,
    /// What to give `--exclude` in order to leave it out.
    pub exclude: Arc<str>,
}

/// Those of an install's objects that lead to further installs.
#[derive(Default)]
pub struct Discovered {
    pub deployers: Vec<Deployer>,
    pub referable: ObjectIndex,
}

impl Sink for Install {
    fn add(&mut self, manifest: &Manifest<'_>, origin: Origin) -> Result<(), String> {
        let place = origin.written.clone();
        if manifest.kind.starts_with(ENCRYPTED) {
            self.pass_over_file(ENCRYPTED_FILE, &place.object.file, DECRYPT);
            return Ok(());
        }
        if let Some(meant) = Deployer::misspelt(manifest) {
            return Err(format!("there is no kind {}; write {meant}", manifest.kind));
        }
        if self.is_disabled(manifest) {
            let name = format!("{} in {}", manifest.kind, place.object.file);
            self.passed_over.add("object", name, "Flux is told not to apply them");
            return Ok(());
        }
        let json = self.with_variables(manifest.json);
        let json = self.with_common_metadata(json.as_deref().unwrap_or(manifest.json)).or(json);
        let origin = Origin { is_built: origin.is_built || json.is_some(), ..origin };
        let manifest = &manifest.with_json(json.as_deref().unwrap_or(manifest.json));

        self.discover(manifest, &place);
        self.manifests.add(manifest, origin).or_else(|cause| self.excuse(manifest, place, cause))
    }
}

impl Install {
    pub(super) fn new(name: Arc<str>, recipe: Option<Recipe>, options: &RenderOptions) -> Self {
        let namespace =
            recipe.as_ref().map_or(&*options.namespace, |recipe| recipe.namespace_or(options));
        Self {
            name,
            manifests: Manifests::new(namespace),
            recipe,
            deployer: None,
            failures: Vec::new(),
            passed_over: PassedOver::default(),
            saw_list: false,
            discovered: Discovered::default(),
            ingredients: Vec::new(),
            unread_files: HashSet::new(),
            boundary: options.boundary.clone(),
        }
    }

    /// Whether there is nothing to report on: no object, and no failure.
    pub fn is_empty(&self) -> bool {
        self.manifests.seen == 0 && self.failures.is_empty()
    }

    pub fn chart_release(&self) -> Option<&ChartRelease> {
        match &self.recipe.as_ref()?.form {
            Form::Chart(release) => Some(release),
            _ => None,
        }
    }

    /// What it would be with another release of its chart.
    pub fn with_release(&self, release: ChartRelease, options: &RenderOptions) -> Option<Self> {
        let options = &RenderOptions { boundary: self.boundary.clone(), ..options.clone() };
        let recipe = Recipe { form: Form::Chart(release), ..self.recipe.clone()? };
        let other = Self::new(self.name.clone(), Some(recipe), options);
        let mut other = Self { deployer: self.deployer.clone(), ..other };
        with_deep_stack(|| other.build(options)).ok()?;
        Some(other)
    }

    pub fn folder(&self) -> Option<&PathBuf> {
        self.recipe.as_ref()?.form.folder()
    }

    /// `None` if Flux would substitute nothing in this object.
    fn with_variables(&self, json: &str) -> Option<String> {
        let variables = self.recipe.as_ref()?.variables.as_ref()?;
        if json.contains(NO_SUBSTITUTION) { None } else { variables.apply(json) }
    }

    /// `None` if Flux adds no label and no annotation.
    fn with_common_metadata(&self, json: &str) -> Option<String> {
        let metadata = &self.recipe.as_ref()?.metadata;
        if *metadata == CommonMetadata::default() {
            return None;
        }
        let mut object = serde_json::from_str(json).ok()?;
        spec::merge(&mut object, json!({"metadata": metadata}));
        Some(object.to_string())
    }

    fn is_disabled(&self, manifest: &Manifest<'_>) -> bool {
        let is_flux = |deployer: &Deployer| deployer.kind == DeployerKind::FluxKustomization;
        if !self.deployer.as_ref().is_some_and(is_flux) {
            return false;
        }
        let annotations = manifest.annotations();
        NOT_APPLIED.iter().any(|(key, value)| {
            annotations.get(*key).is_some_and(|written| written.eq_ignore_ascii_case(value))
        })
    }

    fn discover(&mut self, manifest: &Manifest<'_>, place: &Place) {
        let namespace = self.recipe.as_ref().and_then(|recipe| recipe.namespace.as_ref());
        if let Some(mut deployer) = Deployer::of(manifest, place) {
            deployer.object.namespace = deployer.object.namespace.or(namespace.cloned());
            self.discovered.deployers.push(deployer);
        }
        // Those in plain files are known to the checkout already, and a dump has thousands.
        if self.recipe.is_some()
            && let Some(mut object) = NamedObject::referable(manifest)
        {
            object.namespace = object.namespace.or(namespace.cloned());
            self.discovered.referable.add(object);
        }
    }

    /// None, if it could not be built.
    pub(super) fn judged_ingredients(&self) -> impl Iterator<Item = &Path> {
        let is_of_files =
            self.recipe.as_ref().is_none_or(|recipe| matches!(recipe.form, Form::Folder { .. }));
        let is_built =
            is_of_files || (self.failures.is_empty() && self.passed_over.installs.is_empty());
        let ingredients = if is_built { &self.ingredients[..] } else { &[] };
        ingredients.iter().map(PathBuf::as_path).filter(|path| !self.unread_files.contains(*path))
    }

    fn pass_over_file(&mut self, sort: &'static str, name: &str, reason: &str) {
        self.unread_files.extend(Path::new(name).canonicalize());
        self.passed_over.add(sort, name, reason);
    }

    /// An object that cannot be read is no failure if something else has yet to fill in its values.
    fn excuse(
        &mut self,
        manifest: &Manifest<'_>,
        place: Place,
        cause: String,
    ) -> Result<(), String> {
        let file = place.object.file.clone();
        if manifest.json.contains("${")
            && let Some(with_defaults) = Substitution::default().apply(manifest.json)
        {
            if self.manifests.add(&manifest.with_json(&with_defaults), place.into()).is_err() {
                let reason = "it has variables whose values are not in this repository";
                self.passed_over.add("object", format!("{} in {file}", manifest.kind), reason);
            }
        } else if manifest.json.contains(ENCRYPTED) {
            self.pass_over_file(ENCRYPTED_FILE, &file, DECRYPT);
        } else {
            return Err(cause);
        }
        Ok(())
    }

    pub(super) fn build(&mut self, options: &RenderOptions) {
        let Some(recipe) = self.recipe.clone() else { return };
        let bare_chart = match &recipe.form {
            Form::Chart(release) if self.deployer.is_none() => Some(release),
            _ => None,
        };
        // A file of values that upgate chose may be only a part of what the chart is given.
        let lacks_values = |said: &str| {
            bare_chart
                .is_some_and(|release| !release.values.is_empty() || said.contains(CHART_REFUSES))
        };
        match self.build_from(&recipe, options) {
            Ok(()) => {}
            Err(ManifestError::NotFollowed(reason)) => {
                let (sort, name) = match &self.deployer {
                    Some(deployer) => (deployer.label, deployer.full_name()),
                    None if bare_chart.is_some() => ("chart", self.name.to_string()),
                    None => ("kustomization", self.name.to_string()),
                };
                self.passed_over.add_install(sort, &name, reason);
            }
            Err(ManifestError::Program { said, .. }) if lacks_values(&said) => {
                self.passed_over.add_install("chart", &self.name, NEEDS_VALUES);
            }
            Err(error) => {
                // Half an install would give findings that the whole one lacks.
                self.manifests = Manifests::new("");
                self.discovered = Discovered::default();
                let exclude = self.folder().map_or(self.name.clone(), |folder| shown(folder));
                self.failures.push(BuildFailure { error, exclude });
            }
        }
    }

    fn build_from(
        &mut self,
        recipe: &Recipe,
        options: &RenderOptions,
    ) -> Result<(), ManifestError> {
        let place = self.deployer.as_ref().map(|deployer| deployer.place.clone());
        match &recipe.form {
            Form::Folder { files, .. } => {
                for path in files {
                    let file = File { path: (*shown(path)).into(), contents: Contents::Anything };
                    self.read_file(&file, false);
                }
                Ok(())
            }
            Form::Kustomization(overlay) => kustomize::read(overlay, options, place.as_ref(), self),
            Form::Chart(release) => {
                self.render(release, recipe.namespace_or(options), options, place)
            }
        }
    }

    fn render(
        &mut self,
        release: &ChartRelease,
        namespace: &str,
        options: &RenderOptions,
        deployer: Option<Place>,
    ) -> Result<(), ManifestError> {
        let coverage = helm::read(release, namespace, options, deployer.as_ref(), self)?;
        if coverage == ChartCoverage::WithoutSomeDependencies {
            // Many a chart only wraps another.
            if self.manifests.seen == 0 {
                return Err(ManifestError::NotFollowed(helm::REMOTE_DEPENDENCIES));
            }
            self.passed_over.add("chart", &self.name, helm::REMOTE_DEPENDENCIES);
        }
        if deployer.is_none() && release.values.is_empty() {
            self.passed_over.add("chart", &self.name, DEFAULT_VALUES);
        }
        Ok(())
    }

    /// A file that cannot be read hides no other.
    pub(super) fn read_file(&mut self, file: &File, may_be_a_patch: bool) {
        let name = name_of(&file.path);
        let read = if file.path == Path::new(STDIN) {
            stream::read(io::stdin(), &name, file.contents, self)
        } else {
            stream::read_file(&file.path, &name, file.contents, self)
        };
        // What the user named must be a manifest. What was only found in a folder need not be.
        let was_found = file.contents == Contents::Anything;
        match read {
            Ok(summary) => self.saw_list |= summary.saw_list,
            Err(ManifestError::Invalid(..)) if was_found && !file::may_hold_objects(&file.path) => {
                self.pass_over_file("file", &name, "it has no apiVersion, and is not YAML or JSON");
            }
            Err(ManifestError::Invalid(..)) if was_found && may_be_a_patch => {
                self.pass_over_file("file", &name, UNLISTED);
            }
            Err(error) => {
                self.unread_files.extend(file.path.canonicalize());
                self.failures.push(BuildFailure { error, exclude: name.into() });
            }
        }
    }
}

pub fn name_of(path: &Path) -> String {
    if path == Path::new(STDIN) { "<stdin>".into() } else { path.display().to_string() }
}
