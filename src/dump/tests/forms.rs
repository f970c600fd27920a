//! One small cluster, in each form that a dump can have.

use std::{
    collections::BTreeMap,
    io::{Cursor, Write},
};

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use crate::{input::small_yaml, k8s::identity::Kind};

/// The contents of each, by its path.
pub type Files = BTreeMap<String, Vec<u8>>;

pub fn objects() -> Vec<Value> {
    small_yaml(include_str!("cluster.yaml")).unwrap()
}

pub fn kind_of(object: &Value) -> Kind {
    Kind::written(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap())
}

pub fn list(objects: &[Value]) -> Value {
    json!({"apiVersion": "v1", "items": objects, "kind": "List", "metadata": {}})
}

pub fn as_json(value: &Value) -> String {
    serde_json::to_string_pretty(value).unwrap() + "\n"
}

/// In block style with sorted keys, as kubectl prints it.
pub fn as_yaml(value: &Value) -> String {
    fn lines(value: &Value) -> Vec<String> {
        let mut all = Vec::new();
        match value {
            Value::Object(members) if !members.is_empty() => {
                for (key, member) in members {
                    let indent = match member {
                        Value::Object(inner) if !inner.is_empty() => "  ",
                        Value::Array(items) if !items.is_empty() => "",
                        _ => {
                            all.push(format!("{key}: {member}"));
                            continue;
                        }
                    };
                    all.push(format!("{key}:"));
                    all.extend(lines(member).iter().map(|line| format!("{indent}{line}")));
                }
            }
            Value::Array(items) if !items.is_empty() => {
                for (number, line) in items.iter().flat_map(|item| (0..).zip(lines(item))) {
                    all.push(format!("{} {line}", if number == 0 { '-' } else { ' ' }));
                }
            }
            scalar => all.push(scalar.to_string()),
        }
        all
    }
    lines(value).join("\n") + "\n"
}

/// The objects of one kind in one namespace, which is empty for cluster-scoped ones.
struct Collection {
    kind: Kind,
    namespace: String,
    objects: Vec<Value>,
}

fn collections() -> Vec<Collection> {
    let mut all: BTreeMap<(Kind, String), Vec<Value>> = BTreeMap::new();
    for object in objects() {
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default().into();
        all.entry((kind_of(&object), namespace)).or_default().push(object);
    }
    let collection = |((kind, namespace), objects)| Collection { kind, namespace, objects };
    all.into_iter().map(collection).collect()
}

impl Collection {
    /// As an API server answers: only the list says what its items are.
    fn typed_list(&self) -> Value {
        let mut items = self.objects.clone();
        for item in &mut items {
            item.as_object_mut().unwrap().retain(|key, _| key != "kind" && key != "apiVersion");
        }
        let kind = format!("{}List", self.kind.name());
        json!({"apiVersion": self.kind.api_version(), "kind": kind, "items": items})
    }
}

/// What `kubectl cluster-info dump` prints, but for every kind.
pub fn cluster_info_stream(print: fn(&Value) -> String, separator: &str) -> String {
    let log = "==== START logs for container main of pod shop/web-1-a ====\n{\"kind\": \"x\n---\n\
               no line break==== END logs for container main of pod shop/web-1-a ====\n";
    let lists = collections().into_iter().map(|collection| print(&collection.typed_list()) + log);
    Vec::from_iter(lists).join(separator)
}

/// What it writes with `--output-directory`, but for every kind.
pub fn cluster_info_folder() -> Files {
    let file = |collection: Collection| {
        let path = format!("dump/{}/{}.json", collection.namespace, collection.kind.resource());
        (path.replace("//", "/"), as_json(&collection.typed_list()).into())
    };
    let mut files: Files = collections().into_iter().map(file).collect();
    files.insert("dump/shop/web-1-a/logs.txt".into(), "{{{".into());
    files
}

pub fn troubleshoot() -> Files {
    let mut files = Files::new();
    for collection in collections() {
        let Collection { kind, namespace, objects } = &collection;
        let (name, text) = match kind.name() {
            "Plan" => {
                let yaml = as_yaml(&json!(objects)).replace("true", "***HIDDEN***");
                let path = "b/cluster-resources/custom-resources/plans.upgrade.cattle.io";
                files.insert(format!("{path}/{namespace}.yaml"), yaml.into());
                continue;
            }
            // Older bundles have bare arrays, of objects that do not say what they are.
            "PersistentVolumeClaim" => ("pvcs".into(), collection.typed_list()["items"].take()),
            "PodDisruptionBudget" => ("pod-disruption-budgets".into(), collection.typed_list()),
            _ => (kind.resource(), collection.typed_list()),
        };
        let path = format!("b/cluster-resources/{name}/{namespace}.json").replace("/.", ".");
        files.insert(path, as_json(&text).into());
    }
    let collector = json!({"apiVersion": "v1", "kind": "Pod", "spec": {"nodeName": "a"},
        "metadata": {"name": "collector", "namespace": "shop"}, "status": {"phase": "Running"}});
    for (path, text) in [
        ("b/a-collector/pod.json", collector.to_string()),
        ("b/analysis.json", "{ not JSON".into()),
        (
            "b/cluster-info/cluster_version.json",
            json!({"info": {"gitVersion": "v1.33.2"}}).to_string(),
        ),
        ("b/cluster-resources/auth-cani-list/shop.json", "[1]".into()),
        ("b/cluster-resources/._nodes.json", "\0".into()),
    ] {
        files.insert(path.into(), text.into());
    }
    files
}

pub fn rancher() -> Files {
    let file = |Collection { kind, namespace, objects }| {
        let scope = if namespace.is_empty() { "cluster" } else { "namespaced/" };
        let path =
            format!("b/yamls/{scope}{namespace}/{}/{}.yaml", kind.api_version(), kind.resource());
        let yaml = as_yaml(&list(&objects)).replace(": null", ": \"null\"");
        (path, yaml.replace("1000000000", "1e+09").into())
    };
    let mut files: Files = collections().into_iter().map(file).collect();
    files.insert("b/metadata.yaml".into(), "kubernetesversion: v1.33.2\n".into());
    files
}

pub fn must_gather() -> Files {
    let mut files = Files::new();
    for collection in collections() {
        let Collection { kind, namespace, objects } = &collection;
        let group = if kind.group().is_empty() { "core" } else { kind.group() };
        let resource = kind.resource();
        if namespace.is_empty() {
            for (number, object) in objects.iter().enumerate() {
                let path =
                    format!("m/image/cluster-scoped-resources/{group}/{resource}/{number}.yaml");
                files.insert(path, format!("---\n{}", as_yaml(object)).into());
            }
        } else {
            let path = format!("m/image/namespaces/{namespace}/{group}/{resource}.yaml");
            files.insert(path, format!("---\n{}", as_yaml(&collection.typed_list())).into());
        }
    }
    files
}

pub fn tar(files: &Files) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, contents) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(contents.len() as u64);
        archive.append_data(&mut header, path, &contents[..]).unwrap();
    }
    archive.into_inner().unwrap()
}

pub fn zip(files: &Files) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, contents) in files {
        archive.start_file(path, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(contents).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

pub fn xz(bytes: &[u8]) -> Vec<u8> {
    let options = lzma_rust2::XzOptions::with_preset(0);
    let mut packer = lzma_rust2::XzWriter::new(Vec::new(), options).unwrap();
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

/// As Windows PowerShell's `>` writes it.
pub fn utf16(text: &str) -> Vec<u8> {
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}
