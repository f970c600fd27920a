//! Finds what a build would fetch before it runs: kustomize has no flag to forbid that.

use std::path::PathBuf;

use serde_json::Value;

use super::kustomization::{Kustomization, Kustomizations, url_in};
use crate::manifest::{
    error::ManifestError,
    file,
    place::shown,
    reader::{self, Contents, Manifest},
};

pub const REMOTE_CHART: &str = "the chart is remote; --allow-remote fetches it";

pub fn refuse_remotes(
    all: &Kustomizations,
    layers: &[&Kustomization],
) -> Result<(), ManifestError> {
    for layer in layers {
        let address = match layer.remote() {
            Some(address) => Some(address.to_owned()),
            None => plugin_configurations(all, layer)?.iter().find_map(|text| address_in(text)),
        };
        if let Some(address) = address {
            if layer.charts().any(|(_, repository)| repository == Some(&address)) {
                return Err(ManifestError::NotFollowed(REMOTE_CHART));
            }
            return Err(ManifestError::Remote { file: shown(&layer.file).to_string(), address });
        }
    }
    Ok(())
}

fn plugin_configurations(
    all: &Kustomizations,
    layer: &Kustomization,
) -> Result<Vec<String>, ManifestError> {
    let (mut texts, mut files) = (Vec::new(), Vec::<PathBuf>::new());
    for entry in layer.plugins() {
        match layer.resolve(entry) {
            Some(folder) if folder.is_dir() => {
                files.extend(all.layers(&folder)?.into_iter().flat_map(Kustomization::pieces));
            }
            Some(file) => files.push(file),
            None => texts.push(entry.to_owned()),
        }
    }
    for path in files {
        texts.push(file::text(&path)?.text);
    }
    Ok(texts)
}

fn address_in(configuration: &str) -> Option<String> {
    let mut address = None;
    let look = |manifest: Manifest<'_>| {
        let fields: Value = serde_json::from_str(manifest.json).unwrap_or_default();
        let found = fields["repo"].as_str().or_else(|| url_in("", &fields));
        address = address.take().or(found.map(String::from));
        Ok(())
    };
    // Kustomize reports a configuration that cannot be read.
    reader::read(configuration.as_bytes(), Contents::Anything, look).ok();
    address
}
