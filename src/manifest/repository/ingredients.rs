//! The files and folders of the repository that an install is built from.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use super::{
    boundary::Boundary,
    kustomization::Kustomizations,
    recipe::{Form, ValuesSource},
};

/// Many installs share a base, which is read once.
pub struct Ingredients<'a> {
    boundary: &'a Boundary,
    kustomizations: Kustomizations,
    pieces: HashMap<PathBuf, Vec<PathBuf>>,
}

impl<'a> Ingredients<'a> {
    pub fn new(boundary: &'a Boundary) -> Self {
        Self { boundary, kustomizations: Kustomizations::default(), pieces: HashMap::new() }
    }

    /// Canonical paths. A chart is given by its folder alone.
    pub fn of(&mut self, form: &Form) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        match form {
            Form::Folder { files, .. } => {
                paths.extend(files.iter().filter_map(|file| file.canonicalize().ok()));
            }
            Form::Chart(release) => {
                paths.extend(form.folder().cloned());
                for values in &release.values {
                    if let ValuesSource::File(file) = values {
                        paths.push(file.clone());
                    }
                }
            }
            Form::Kustomization(overlay) => {
                overlay.included().for_each(|path| self.add_layers(path, &mut paths));
            }
        }
        paths
    }

    fn add_layers(&mut self, path: &Path, paths: &mut Vec<PathBuf>) {
        paths.extend(path.canonicalize());
        // A failure is reported when the overlay is built.
        self.kustomizations.load(path, self.boundary).ok();
        for layer in self.kustomizations.layers(path).unwrap_or_default() {
            paths.push(layer.folder.clone());
            let pieces = self.pieces.entry(layer.folder.clone()).or_insert_with(|| layer.pieces());
            paths.extend(pieces.iter().cloned());
        }
    }
}
