//! The objects of one file. They count only once all of it has been read.

use std::io::{BufReader, Read};

use serde::Deserialize;
use serde_json::Value;

use super::{
    layout::{Bundle, FileRole},
    limits::LimitUse,
    noise::{Start, WithoutNoise},
};
use crate::{
    cluster::{body::MAX_OBJECT_BYTES, recording::ObjectKey},
    input::decoded,
    k8s::{identity::Kind, version::KubeVersion},
    lazy_json::LazyJson,
};

/// About what the maps and names of one object take in memory, besides its JSON.
const OVERHEAD_BYTES: u64 = 200;

pub struct FileContents<'a> {
    role: &'a FileRole,
    memory: &'a LimitUse,
    /// The items of the list that is being read. Its kind may come after them.
    items: Vec<Box<str>>,
    pub objects: Vec<DumpedObject>,
    /// The kinds that it has a list of, even an empty one.
    pub listed_kinds: Vec<Kind>,
    pub has_list: bool,
    /// The API server's version, if the file states it.
    pub git_version: Option<String>,
}

pub struct DumpedObject {
    pub kind: Kind,
    pub key: ObjectKey,
    pub json: Box<str>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Header {
    api_version: Option<String>,
    kind: Option<String>,
    metadata: Option<Names>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Names {
    name: Option<String>,
    namespace: Option<String>,
}

pub fn too_large() -> String {
    format!("an object is larger than the limit of {} MiB", MAX_OBJECT_BYTES >> 20)
}

/// The text of a file without kubectl's messages, and where its first document begins.
pub fn text_of(
    input: &mut dyn Read,
) -> Result<Option<(WithoutNoise<impl std::io::BufRead>, Start)>, String> {
    let mut text = WithoutNoise::new(BufReader::with_capacity(64 << 10, decoded(input)));
    Ok(text.find_start()?.map(|start| (text, start)))
}

impl<'a> FileContents<'a> {
    pub fn new(role: &'a FileRole, memory: &'a LimitUse) -> Self {
        Self {
            role,
            memory,
            items: Vec::new(),
            objects: Vec::new(),
            listed_kinds: Vec::new(),
            has_list: false,
            git_version: None,
        }
    }

    pub fn add_item(&mut self, json: &str) -> Result<(), String> {
        let json = self.to_keep(json)?;
        self.items.push(json);
        Ok(())
    }

    /// `rest` is the list without its items.
    pub fn end_list(&mut self, rest: &str) -> Result<(), String> {
        let list: Header = serde_json::from_str(rest).unwrap_or_default();
        // kubectl writes a List's kind after its items, so a file that lacks it was cut.
        if list.api_version.is_some() && list.kind.is_none() {
            return Err("the list has no `kind`, so the file is cut short".into());
        }
        let stated = match (&list.api_version, list.kind.as_deref()) {
            (_, Some("List")) => None,
            (Some(api_version), Some(kind)) => {
                kind.strip_suffix("List").map(|kind| Kind::written(api_version, kind))
            }
            _ => None,
        };
        let kind = stated.or_else(|| self.role.kind.clone());
        for json in std::mem::take(&mut self.items) {
            self.add_object(json, kind.as_ref())?;
        }
        self.listed_kinds.extend(kind);
        self.has_list = true;
        Ok(())
    }

    /// A document that is not a list.
    pub fn add_document(&mut self, json: &str) -> Result<(), String> {
        if let Some(version) = stated_version(json) {
            self.git_version = Some(version);
            return Ok(());
        }
        let json = self.to_keep(json)?;
        self.add_object(json, self.role.kind.as_ref())
    }

    fn add_object(&mut self, json: Box<str>, of_list: Option<&Kind>) -> Result<(), String> {
        let header = serde_json::from_str::<Header>(&json);
        let Header { api_version, kind, metadata } = match header {
            Ok(header) => header,
            // Other programs' files lie beside the objects.
            Err(_) if of_list.is_none() && !json.contains("\"apiVersion\"") => return Ok(()),
            Err(_) => return Err("an object's kind or name is not text".into()),
        };
        let Some(Names { name: Some(name), namespace }) = metadata else {
            return match (kind, of_list) {
                (Some(kind), _) if kind == "List" => Err("a list lies within a list".into()),
                (None, Some(kind)) => Err(format!("a {} has no name", kind.name())),
                _ => Ok(()),
            };
        };
        let kind = match (api_version, kind, of_list) {
            (Some(api_version), Some(kind), _) => Kind::written(&api_version, &kind),
            (_, _, Some(kind)) => kind.clone(),
            _ => return Err(format!("the object {name} has no apiVersion or no kind")),
        };
        let key = ObjectKey { namespace: namespace.unwrap_or_default(), name };
        self.objects.push(DumpedObject { kind, key, json });
        Ok(())
    }

    fn to_keep(&self, json: &str) -> Result<Box<str>, String> {
        let mut json = compact(json);
        if self.role.bundle == Some(Bundle::Rancher) {
            json = with_values_restored(&json);
        }
        if json.len() > MAX_OBJECT_BYTES {
            return Err(too_large());
        }
        if !self.memory.spend(json.len() as u64 + OVERHEAD_BYTES) {
            return Err("the dump is too large".into());
        }
        Ok(json.into())
    }
}

/// From `kubectl version`, the server's `/version`, Troubleshoot's `cluster_version.json` or
/// Rancher's `metadata.yaml`.
fn stated_version(json: &str) -> Option<String> {
    let document = LazyJson::parse(json);
    let fields = ["serverVersion.gitVersion", "gitVersion", "info.gitVersion", "kubernetesversion"];
    let version = fields.iter().find_map(|field| document.at(field).text());
    version.filter(|version| version.parse::<KubeVersion>().is_ok())
}

/// Valid JSON without its indentation, which is half of what kubectl prints. No string can hold a
/// line break, so this changes none.
fn compact(json: &str) -> String {
    json.lines().map(str::trim_ascii).collect()
}

/// Rancher's collector writes `"null"` for each null and each empty string, and takes every number
/// for a fraction. See `toObjCommon` in
/// <https://github.com/rancher/support-bundle-kit/blob/master/pkg/manager/collectors/common.go>.
fn with_values_restored(json: &str) -> String {
    /// The fields of built-in kinds that an API server writes as null.
    const NULLABLE: [&str; 7] =
        ["drivers", "endpoints", "ports", "storedVersions", "conditions", "rules", "imageIDs"];

    fn restore(key: &str, value: &mut Value) {
        let is_time = ["Time", "Timestamp", "At"].iter().any(|end| key.ends_with(end));
        match value {
            Value::String(text) if text == "null" && (is_time || NULLABLE.contains(&key)) => {
                *value = Value::Null;
            }
            Value::String(text) if text == "null" => text.clear(),
            Value::Number(number) if number.is_f64() => {
                if let Some(whole) = number.as_f64().filter(|number| number.fract() == 0.0) {
                    *value = (whole as i64).into();
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| restore("", item)),
            Value::Object(members) => {
                members.iter_mut().for_each(|(key, member)| restore(key, member));
                members.retain(|_, member| !member.is_null());
            }
            _ => {}
        }
    }

    let Ok(mut object) = serde_json::from_str::<Value>(json) else { return json.into() };
    restore("", &mut object);
    object.to_string()
}
