//! Where an object was written, which is where a finding about it points.

use std::{
    env,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{reader::Manifest, section::Section};
use crate::finding::Source;

#[derive(Clone)]
pub struct Place {
    pub object: Source,
    /// The name of each of its webhooks, and where that is written.
    webhooks: Vec<(String, Source)>,
}

/// All that is known of where one object of an install came from.
pub struct Origin {
    pub written: Place,
    pub template: Option<TemplateFile>,
    pub patched: Option<Box<Patched>>,
    /// Whether a program made it, so that it is in no file as it would be applied.
    pub is_built: bool,
    /// Whether all of its fields are on one line.
    pub is_minified: bool,
    pub piped: Option<Box<PipedText>>,
}

/// An object's document in a stream that cannot be read again.
pub struct PipedText {
    pub text: Box<str>,
    pub first_line: usize,
}

/// The chart template that rendered an object.
#[derive(Clone)]
pub struct TemplateFile {
    /// As Helm's `# Source:` comment gives it, such as `shop/templates/pdb.yaml`.
    pub name: String,
    /// The chart's folder, if upgate rendered it.
    pub chart: Option<PathBuf>,
}

pub struct Patched {
    /// The patches to the object, the last applied first.
    pub by: Vec<Alteration>,
    /// The object's JSON without them.
    pub before: String,
}

/// An entry of a kustomization that changes an object.
#[derive(Clone)]
pub struct Alteration {
    pub place: Place,
    pub form: AlterationForm,
}

#[derive(Clone)]
pub enum AlterationForm {
    PatchFile,
    /// With the patch's text.
    InlinePatch(Arc<str>),
    Replicas,
    Image(Arc<ImageEntry>),
}

/// <https://kubectl.docs.kubernetes.io/references/kustomize/kustomization/images/>
pub struct ImageEntry {
    pub name: String,
    pub new_name: Option<String>,
    /// A tag or a digest.
    pub new_version: Option<String>,
}

impl ImageEntry {
    pub fn resulting_name(&self) -> &str {
        self.new_name.as_deref().unwrap_or(&self.name)
    }
}

impl Place {
    pub fn of(file: &Arc<str>, manifest: &Manifest<'_>) -> Self {
        let at = |line| source(file, manifest.section, line);
        let webhooks = manifest.webhook_lines.iter().map(|(name, line)| (name.clone(), at(*line)));
        Self { object: at(manifest.line), webhooks: webhooks.collect() }
    }

    pub fn at(file: &Arc<str>, text: &Section, line: usize) -> Self {
        Self { object: source(file, text, line), webhooks: Vec::new() }
    }

    pub fn of_webhook(&self, name: Option<&str>) -> &Source {
        let webhook = self.webhooks.iter().find(|(written, _)| Some(written.as_str()) == name);
        webhook.map_or(&self.object, |(_, source)| source)
    }

    /// Whether this patch names webhooks, and the given one is not among them.
    pub fn spares_webhook(&self, name: &str) -> bool {
        !self.webhooks.is_empty() && !self.has_webhook(name)
    }

    pub fn has_webhook(&self, name: &str) -> bool {
        self.webhooks.iter().any(|(written, _)| written == name)
    }
}

impl From<Place> for Origin {
    fn from(written: Place) -> Self {
        Self {
            written,
            template: None,
            patched: None,
            is_built: false,
            is_minified: false,
            piped: None,
        }
    }
}

pub fn source(file: &Arc<str>, text: &Section, line: usize) -> Source {
    Source { file: file.clone(), line, snippet: text.snippet(line) }
}

/// A canonical path as reports give it: from the working folder, if it is inside that.
pub fn shown(path: &Path) -> Arc<str> {
    let here = env::current_dir().and_then(|here| here.canonicalize()).ok();
    match here.and_then(|here| path.strip_prefix(here).ok()) {
        Some(inside) if inside.as_os_str().is_empty() => ".".into(),
        inside => inside.unwrap_or(path).display().to_string().into(),
    }
}
