//! Real add-ons' manifests: a folder of `NAME.yaml.gz` that `UPGATE_CORPUS` names.

use std::{collections::BTreeMap, env, fs, io, path::PathBuf};

use flate2::read::GzDecoder;
use serde_json::Value;

use super::objects;

pub fn folder() -> Option<PathBuf> {
    env::var_os("UPGATE_CORPUS").filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn required() -> PathBuf {
    folder().expect("UPGATE_CORPUS names the corpus")
}

pub fn names() -> Vec<String> {
    let files = fs::read_dir(required())
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<String> =
        files.filter_map(|file| file.strip_suffix(".yaml.gz").map(Into::into)).collect();
    names.sort();
    names
}

pub fn text(name: &str) -> String {
    io::read_to_string(GzDecoder::new(
        fs::File::open(required().join(format!("{name}.yaml.gz"))).unwrap(),
    ))
    .unwrap()
}

/// The objects whose kind ends in `kind`.
pub fn objects(name: &str, kind: &str) -> Vec<Value> {
    let text = text(name);
    let documents = text.split("\n---").filter(|document| document.contains(kind));
    let objects = documents.flat_map(|document| objects::parse(&format!("{document}\n")));
    objects
        .filter(|object| object["kind"].as_str().is_some_and(|own| own.ends_with(kind)))
        .collect()
}

pub fn distinct_crds() -> Vec<Value> {
    let crds = names().into_iter().flat_map(|name| objects(&name, "CustomResourceDefinition"));
    crds.map(|crd| (crd["metadata"]["name"].to_string(), crd))
        .collect::<BTreeMap<_, _>>()
        .into_values()
        .collect()
}
