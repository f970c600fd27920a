//! Builds a kustomization with `kustomize` or `kubectl kustomize`.

use std::{
    env, fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    kustomization::{Kustomization, Kustomizations},
    kustomization_edit,
    kustomize_inputs::KustomizeInputs,
    mirror::Mirror,
    offline,
    patches::Tracer,
    program,
    recipe::{Overlay, PinnedCapabilities, RenderOptions},
};
use crate::{
    manifest::{
        error::ManifestError,
        file,
        place::{Origin, Place, shown},
        reader::{self, Contents, Manifest},
        stream::{self, Sink},
    },
    text::shell_word,
};

/// Each program, and its subcommand that builds. The first that is installed is used.
const PROGRAMS: [(&str, &str); 2] = [("kustomize", "build"), ("kubectl", "kustomize")];
/// How kustomize names each layer on the way to an error.
const FAILED_LAYER: &str = "recursed accumulation of path '";

/// `deployer` is where the overlay's own fields are written, if anywhere.
pub fn read(
    overlay: &Overlay,
    options: &RenderOptions,
    deployer: Option<&Place>,
    sink: &mut impl Sink,
) -> Result<(), ManifestError> {
    let mut all = Kustomizations::default();
    let mut layers = Vec::new();
    for path in overlay.included() {
        all.load(path, &options.boundary)?;
    }
    for path in overlay.included() {
        layers.extend(all.layers(path)?);
    }
    let mut inputs = KustomizeInputs::of(&all, &layers, &options.boundary)?;
    inputs.named.extend(overlay.included().cloned());
    if !options.allow_remote {
        offline::refuse_remotes(&all, &layers)?;
    }

    // Kustomize refuses a kustomization that lists nothing. Flux takes it to deploy nothing.
    let is_empty =
        |layer: &&Kustomization| layer.only_lists_resources() && layer.resources().next().is_none();
    let has_only_layers = overlay.included().all(|path| all.get(path).is_some());
    if has_only_layers && layers.iter().all(is_empty) {
        return Ok(());
    }

    let build = Build::prepare(overlay, options, &inputs, &all)?;
    let Some(built) = build.run()? else {
        let is_plain =
            |layer: &&Kustomization| layer.only_lists_resources() && layer.remote().is_none();
        if overlay.is_bare() && layers.iter().all(is_plain) {
            return layers.iter().try_for_each(|layer| read_without_kustomize(&all, layer, sink));
        }
        return Err(ManifestError::NoProgram {
            install: shown(&overlay.folder).to_string(),
            needed: "kustomize or kubectl",
            command: as_typed(&overlay.folder),
        });
    };

    // An object that no file defines, such as a generator's, is put at the top of the overlay.
    let top = all.get(&overlay.folder).map(|top| Place::at(&shown(&top.file), &top.text, 1));
    let Some(fallback) = top.or(deployer.cloned()) else { return Ok(()) };
    let mut tracer = Tracer::new(&layers)?;
    if let Some(deployer) = deployer {
        overlay.fields.patches.iter().for_each(|patch| tracer.add_inline(patch, deployer));
        tracer.add_images(&json!(overlay.fields.images), deployer);
    }
    let add = |manifest: Manifest<'_>| {
        let origin = build.file_of(&manifest).and_then(|file| tracer.origin(&file, &manifest));
        let origin = origin.unwrap_or_else(|| fallback.clone().into());
        sink.add(&manifest, Origin { is_built: true, ..origin })
    };
    let output_name = format!("<kustomize build {}>", shown(&overlay.folder));
    reader::read(&built[..], Contents::Manifests, add)
        .map_err(|problem| ManifestError::Invalid(output_name, problem))?;
    Ok(())
}

fn read_without_kustomize(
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

/// One run of kustomize, on a wrapper: a kustomization that includes the user's, and asks for each
/// object's file. It lies outside the repository, which is never written to.
struct Build<'a> {
    overlay: &'a Overlay,
    options: &'a RenderOptions,
    wrapper: PathBuf,
    /// Only a build that inflates charts, or edits the user's kustomization, has one.
    mirror: Option<Mirror>,
    flags: Vec<String>,
    _removed_on_drop: TempDir,
}

impl<'a> Build<'a> {
    fn prepare(
        overlay: &'a Overlay,
        options: &'a RenderOptions,
        inputs: &KustomizeInputs,
        all: &Kustomizations,
    ) -> Result<Self, ManifestError> {
        let temporary = TempDir::new().map_err(file::unreadable(&env::temp_dir()))?;
        let scratch =
            temporary.path().canonicalize().map_err(file::unreadable(temporary.path()))?;

        // Flux builds without the restriction, which lets a kustomization list files outside its
        // own folder. That is safe only if upgate has seen every path.
        let restriction = if inputs.has_unseen_configuration { "RootOnly" } else { "None" };
        let mut flags = vec![format!("--load-restrictor=LoadRestrictions{restriction}")];
        let inflates_charts = all.all().any(Kustomization::inflates_charts);
        if inflates_charts {
            let helm = write_helm_script(&scratch, options).map_err(file::unreadable(&scratch))?;
            flags.extend(["--enable-helm".into(), format!("--helm-command={}", helm.display())]);
        }
        // Flux and Argo CD write their fields into the kustomization. If that has fields of its
        // own, a layer on top would differ: it would add a second name prefix, for example.
        let edited = all.get(&overlay.folder).filter(|top| {
            !overlay.is_bare() && !top.only_lists_resources() && !inputs.has_unseen_configuration
        });
        let mut mirror = None;
        if inflates_charts || edited.is_some() {
            mirror = Some(Mirror::create(scratch.join("mirror"), inputs, all)?);
        }

        let wrapper = scratch.join("wrapper");
        let build = Self { overlay, options, wrapper, mirror, flags, _removed_on_drop: temporary };
        build.write_kustomizations(edited).map_err(file::unreadable(&scratch))?;
        Ok(build)
    }

    /// The overlay's fields go into the mirror's copy of `edited`, or else into the wrapper.
    fn write_kustomizations(&self, edited: Option<&Kustomization>) -> io::Result<()> {
        let mut wrapper = json!({
            "resources": self.entries_for(&self.overlay.resources, &self.wrapper),
            "buildMetadata": ["originAnnotations"],
        });
        let mut fields = json!(self.overlay.fields);
        if let Some(top) = edited {
            fields["components"] =
                self.entries_for(&self.overlay.components, &self.as_built(&top.folder));
            let mut kustomization = top.fields.clone();
            kustomization_edit::apply(&mut kustomization, fields);
            fs::write(self.as_built(&top.file), kustomization.to_string())?;
        } else {
            fields["components"] = self.entries_for(&self.overlay.components, &self.wrapper);
            kustomization_edit::apply(&mut wrapper, fields);
        }
        fs::create_dir(&self.wrapper)?;
        fs::write(self.wrapper.join("kustomization.yaml"), wrapper.to_string())
    }

    /// Where kustomize finds a path of the repository.
    fn as_built(&self, path: &Path) -> PathBuf {
        self.mirror.as_ref().map_or(path.to_owned(), |mirror| mirror.copy_of(path))
    }

    /// Kustomize takes no absolute path to a folder, so each climbs to `/` and goes down again.
    fn entries_for(&self, paths: &[PathBuf], from: &Path) -> Value {
        let to_root = vec![".."; from.ancestors().skip(1).count()].join("/");
        paths.iter().map(|path| format!("{to_root}{}", self.as_built(path).display())).collect()
    }

    /// `None` if neither program is installed.
    fn run(&self) -> Result<Option<Vec<u8>>, ManifestError> {
        for (name, subcommand) in PROGRAMS {
            let mut command = Command::new(name);
            command.arg(subcommand).arg(&self.wrapper).args(&self.flags);
            let protocols = if self.options.allow_remote { "git:http:https:ssh" } else { "none" };
            command.env("GIT_ALLOW_PROTOCOL", protocols);
            match program::output(command, name) {
                Ok(None) => {}
                Err(ManifestError::Program { said, .. }) => return Err(self.failure(&said)),
                outcome => return outcome,
            }
        }
        Ok(None)
    }

    /// Blames the innermost kustomization that failed, in the user's own paths. So every overlay of
    /// one broken base fails with the same message.
    fn failure(&self, said: &str) -> ManifestError {
        let said = match &self.mirror {
            Some(mirror) => mirror.in_original_paths(said),
            None => said.to_owned(),
        };
        let innermost = said.rsplit_once(FAILED_LAYER).and_then(|(_, rest)| rest.split_once("': "));
        let (folder, cause) = match innermost {
            Some((folder, cause)) if self.options.boundary.contains(Path::new(folder)) => {
                // Each component on the way quotes the message once more.
                (Path::new(folder), cause.replace('\\', "").trim_end_matches('"').to_owned())
            }
            _ => (&*self.overlay.folder, said.clone()),
        };
        ManifestError::Program { command: as_typed(folder), said: cause }
    }

    /// The file of the repository that defines a built object.
    fn file_of(&self, built: &Manifest<'_>) -> Option<PathBuf> {
        #[derive(Deserialize)]
        struct OriginAnnotation {
            path: PathBuf,
            repo: Option<String>,
        }

        let annotation = built.annotations().remove("config.kubernetes.io/origin")?;
        let origin: OriginAnnotation = serde_saphyr::from_str(&annotation).ok()?;
        if origin.repo.is_some() {
            return None;
        }
        let mut path = self.wrapper.join(origin.path).canonicalize().ok()?;
        if let Some(mirror) = &self.mirror {
            path = mirror.original_of(&path)?;
        }
        // An object can bring that annotation along, with any path in it.
        self.options.boundary.contains(&path).then_some(path)
    }
}

/// The command that a person would type to build a folder.
fn as_typed(folder: &Path) -> String {
    let folder = program::path_argument(&shown(folder));
    program::line(Command::new("kustomize").args(["build", &folder]))
}

/// The script stands between kustomize and Helm. Kustomize passes Helm no flags of ours, and lets a
/// kustomization choose the folders in which Helm looks for plugins and writes its cache.
fn write_helm_script(scratch: &Path, options: &RenderOptions) -> io::Result<PathBuf> {
    let mut flags = PinnedCapabilities::default().helm_flags(options);
    flags.push(program::SKIP_SCHEMA.into());
    let flags = flags.iter().map(|flag| shell_word(flag)).collect::<Vec<_>>().join(" ");
    let cache = shell_word(&scratch.join("helm-cache").to_string_lossy());
    let any_other_command = if options.allow_remote {
        r#"exec helm "$@""#
    } else {
        r#"echo "helm $1 needs --allow-remote" >&2; exit 1"#
    };
    let script = format!(
        r#"#!/bin/sh
export HELM_PLUGINS=/nonexistent HELM_CACHE_HOME={cache} HELM_DATA_HOME={cache}
case $1 in
version) exec helm "$@" ;;
template) shift; exec helm template {flags} "$@" ;;
*) {any_other_command} ;;
esac
"#
    );
    let path = scratch.join("helm");
    fs::write(&path, script)?;
    fs::set_permissions(&path, fs::Permissions::from_mode(0o700))?;
    Ok(path)
}
