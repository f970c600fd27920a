//! Reads a stream's objects into a sink, each with its origin.

use std::{fs::File, io::Read, path::Path, sync::Arc};

use super::{
    error::ManifestError,
    place::{Origin, PipedText, Place, TemplateFile},
    reader::{self, Contents, Manifest, Summary},
    section::Section,
};

/// A longer document is a CRD or a dump, and a finding in it points at its object.
const MAX_PIPED_BYTES: usize = 32 << 10;

pub trait Sink: Send {
    /// An error is reported at the object's line.
    fn add(&mut self, manifest: &Manifest<'_>, origin: Origin) -> Result<(), String>;
}

pub fn read_file(
    path: &Path,
    name: &str,
    contents: Contents,
    sink: &mut impl Sink,
) -> Result<Summary, ManifestError> {
    let file = File::open(path).map_err(|error| ManifestError::Read(name.into(), error))?;
    read(file, name, contents, sink)
}

pub fn read(
    input: impl Read + Send,
    name: &str,
    contents: Contents,
    sink: &mut impl Sink,
) -> Result<Summary, ManifestError> {
    let file: Arc<str> = name.into();
    let is_pipe = !Path::new(name).is_file();
    let mut template: Option<TemplateFile> = None;
    let add = |manifest: Manifest<'_>| {
        // Helm names a file of `crds/` once, however many objects it holds.
        let continued = template.take().filter(|template| template.name.contains("/crds/"));
        template = template_of(&manifest).or(continued);
        let written = Place::of(&file, &manifest);
        let Section { text, first_line, .. } = manifest.section;
        let piped = (is_pipe && text.len() <= MAX_PIPED_BYTES)
            .then(|| PipedText { text: text[..].into(), first_line: *first_line }.into());
        let is_minified = manifest.section.line(first_line + 1).is_none();
        let origin = Origin { template: template.clone(), is_minified, piped, ..written.into() };
        sink.add(&manifest, origin)
    };
    reader::read(input, contents, add)
        .map_err(|problem| ManifestError::Invalid(name.into(), problem))
}

/// Helm writes `# Source: CHART/PATH` at the start of a document, or just after its `---`.
fn template_of(manifest: &Manifest<'_>) -> Option<TemplateFile> {
    let first = manifest.section.first_line;
    let mut lines = (first..first + 2).filter_map(|number| manifest.section.line(number));
    let name = lines.find_map(|line| line.strip_prefix("# Source: "))?;
    Some(TemplateFile { name: name.trim().into(), chart: None })
}
