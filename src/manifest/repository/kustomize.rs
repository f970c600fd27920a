//! Builds a kustomization with `kustomize` or `kubectl kustomize`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde::Deserialize;
use serde_json::json;
use tempfile::TempDir;

use super::{
    kustomization::{Kustomization, Kustomizations},
    offline,
    patches::Tracer,
    program,
    recipe::{Overlay, RenderOptions},
};
use crate::{
    manifest::{
        error::ManifestError,
        file,
        place::{Place, shown},
        reader::{self, Contents, Manifest},
        stream::{self, Sink},
    },
    text::shell_word,
};
use serde_json::Value;

/// Stands between kustomize and Helm, to which kustomize passes no flags, and whose plugins a
/// kustomization could otherwise bring along.
fn helm_script(options: &RenderOptions) -> String {
    let flags =
        Vec::from_iter(options.helm_capabilities().iter().map(|it| shell_word(it))).join(" ");
    let (schema, others) = match options.allow_remote {
        true => ("", r#"exec helm "$@""#),
        false => ("--skip-schema-validation", r#"echo "helm $1 needs --allow-remote" >&2; exit 1"#),
    };
    format!(
        r#"#!/bin/sh
export HELM_PLUGINS=/nonexistent
case $1 in
version) exec helm "$@" ;;
template) shift; exec helm template {flags} "$@" {schema} ;;
*) {others} ;;
esac
"#
    )
}

const PROGRAMS: [[&str; 2]; 2] = [["kustomize", "build"], ["kubectl", "kustomize"]];

/// `deployer` is where the overlay's own fields are written, if anywhere.
pub fn read(
    overlay: &Overlay,
    options: &RenderOptions,
    deployer: Option<&Place>,
    sink: &mut impl Sink,
) -> Result<(), ManifestError> {
    let (mut all, mut layers) = (Kustomizations::default(), Vec::new());
    let included = || overlay.resources.iter().chain(&overlay.components);
    included().try_for_each(|folder| all.load(folder))?;
    for folder in included() {
        layers.extend(all.layers(folder)?);
    }
    if !options.allow_remote {
        offline::refuse_remotes(&all, &layers)?;
    }
    let name = shown(&overlay.folder);
    let wrapper = Wrapper::around(overlay).map_err(file::unreadable(&std::env::temp_dir()))?;
    let mut flags = Vec::new();
    if layers.iter().any(|layer| layer.charts().next().is_some()) {
        let helm = wrapper.helm(options).map_err(file::unreadable(&wrapper.folder))?;
        flags.extend(["--enable-helm".into(), format!("--helm-command={}", helm.display())]);
    }
    let as_typed = program::path_argument(&name);
    let command = program::line(Command::new("kustomize").args(["build", &as_typed]));
    let build = Build { flags, allow_remote: options.allow_remote, as_typed: &command };
    let is_bare = *overlay == Overlay::bare(overlay.folder.clone());
    let built = match build.run(&wrapper.folder.to_string_lossy()) {
        // Built bare, a broken kustomization is reported in the user's own paths.
        Err(_) if is_bare => build.run(&as_typed),
        built => built,
    };
    let Some(built) = built? else {
        if is_bare && layers.iter().all(|it| it.only_lists_resources() && it.remote().is_none()) {
            return layers.iter().try_for_each(|layer| read_listed(&all, layer, sink));
        }
        let needed = "kustomize or kubectl";
        return Err(ManifestError::NoProgram { install: name.to_string(), needed, command });
    };

    let mut tracer = Tracer::new(&layers)?;
    let of_root = all.get(&overlay.folder).map(|root| Place::at(&shown(&root.file), &root.text, 1));
    let Some(untraced) = of_root.or(deployer.cloned()) else { return Ok(()) };
    if let Some((patches, place)) =
        overlay.fields.get("patches").and_then(Value::as_array).zip(deployer)
    {
        patches.iter().for_each(|patch| tracer.add_inline(patch, place));
    }
    let add = |manifest: Manifest<'_>| {
        let origin = wrapper.file_of(&manifest).and_then(|file| tracer.origin(&file, &manifest));
        sink.add(&manifest, origin.unwrap_or_else(|| untraced.clone().into()))
    };
    let invalid = |problem| ManifestError::Invalid(format!("<kustomize build {name}>"), problem);
    reader::read(&built[..], Contents::Manifests, add).map(drop).map_err(invalid)
}

fn read_listed(
    all: &Kustomizations,
    layer: &Kustomization,
    sink: &mut impl Sink,
) -> Result<(), ManifestError> {
    for entry in layer.resources() {
        let missing = || layer.invalid(&format!("{entry} is neither a file nor a kustomization"));
        let path = layer.resolve(entry).ok_or_else(missing)?;
        if !path.is_dir() {
            stream::read_file(&path, &shown(&path), Contents::Manifests, sink)?;
        } else if all.get(&path).is_none() {
            return Err(missing());
        }
    }
    Ok(())
}

struct Build<'a> {
    as_typed: &'a str,
    flags: Vec<String>,
    allow_remote: bool,
}

impl Build<'_> {
    fn run(&self, folder: &str) -> Result<Option<Vec<u8>>, ManifestError> {
        for [name, verb] in PROGRAMS {
            let mut command = Command::new(name);
            // Flux builds so, which lets a kustomization list files outside its folder.
            command.args([verb, folder, "--load-restrictor", "LoadRestrictionsNone"]);
            command.args(&self.flags);
            if !self.allow_remote {
                command.env("GIT_ALLOW_PROTOCOL", "none");
            }
            if let Some(output) = program::output(&mut command, self.as_typed)? {
                return Ok(Some(output));
            }
        }
        Ok(None)
    }
}

/// A kustomization that includes the user's, and asks for each object's file. It lies outside the
/// repository, which is never written to.
struct Wrapper {
    folder: PathBuf,
    _removed_on_drop: TempDir,
}

impl Wrapper {
    fn around(overlay: &Overlay) -> std::io::Result<Self> {
        let temporary = tempfile::tempdir()?;
        let folder = temporary.path().canonicalize()?;
        // Kustomize takes no absolute path to a folder.
        let relative = |paths: &[PathBuf]| {
            let each = paths.iter().map(|included| {
                let to_root = folder.components().skip(1).map(|_| Path::new(".."));
                let path: PathBuf = to_root.chain(included.iter().skip(1).map(Path::new)).collect();
                path.to_string_lossy().into_owned()
            });
            Value::from_iter(each)
        };
        let mut kustomization = Value::Object(overlay.fields.clone());
        kustomization["resources"] = relative(&overlay.resources);
        kustomization["components"] = relative(&overlay.components);
        kustomization["buildMetadata"] = json!(["originAnnotations"]);
        fs::write(folder.join("kustomization.yaml"), kustomization.to_string())?;
        Ok(Self { folder, _removed_on_drop: temporary })
    }

    fn helm(&self, options: &RenderOptions) -> std::io::Result<PathBuf> {
        let path = self.folder.join("helm");
        fs::write(&path, helm_script(options))?;
        fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        Ok(path)
    }

    fn file_of(&self, built: &Manifest<'_>) -> Option<PathBuf> {
        #[derive(Deserialize)]
        struct Annotation {
            path: PathBuf,
            repo: Option<String>,
        }
        let annotation = built.annotations().remove("config.kubernetes.io/origin")?;
        let Annotation { path, repo } = serde_saphyr::from_str(&annotation).ok()?;
        self.folder.join(path).canonicalize().ok().filter(|_| repo.is_none())
    }
}
