//! The Git generator: one Application for each folder that matches, or for each file's contents.
//!
//! <https://github.com/argoproj/argo-cd/blob/master/applicationset/generators/git.go>

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::templater::{Parameters, flattened, normalized};
use crate::manifest::repository::{
    checkout::{Checkout, Sameness},
    pattern::Star,
    spec::{self, ELSEWHERE, Reason},
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GitGenerator {
    #[serde(rename = "repoURL")]
    repo_url: String,
    /// If it has any, `files` is ignored.
    directories: Vec<PathRule>,
    files: Vec<PathRule>,
    path_param_prefix: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PathRule {
    path: String,
    exclude: bool,
}

impl GitGenerator {
    pub fn generate(&self, checkout: &Checkout, is_go: bool) -> Result<Vec<Parameters>, Reason> {
        let repository = checkout.sameness(&self.repo_url);
        if repository == Sameness::Other {
            return Err(ELSEWHERE);
        }
        let mut all = Vec::new();
        for path in self.paths(checkout) {
            let relative = checkout.relative(&path);
            if path.is_dir() {
                all.push(self.with_path(Map::new(), relative, None, is_go));
                continue;
            }
            let folder = relative.parent().filter(|folder| *folder != Path::new(""));
            let file_name = relative.file_name().unwrap_or_default().to_string_lossy();
            for fields in objects_in(&path)? {
                let fields = if is_go { fields } else { flattened(&fields.into()) };
                let folder = folder.unwrap_or(Path::new("."));
                all.push(self.with_path(fields, folder, Some(&file_name), is_go));
            }
        }
        if all.is_empty() && repository == Sameness::Possible {
            return Err(ELSEWHERE);
        }
        Ok(all)
    }

    /// A rule that excludes overrides one that includes, whatever their order.
    fn paths(&self, checkout: &Checkout) -> BTreeSet<PathBuf> {
        let rules = if self.directories.is_empty() { &self.files } else { &self.directories };
        let matched = |is_exclusion: bool| -> BTreeSet<PathBuf> {
            let chosen = rules.iter().filter(|rule| rule.exclude == is_exclusion);
            chosen.flat_map(|rule| self.matching(checkout, &rule.path)).collect()
        };
        &matched(false) - &matched(true)
    }

    fn matching(&self, checkout: &Checkout, pattern: &str) -> Vec<PathBuf> {
        let Some(root) = checkout.root() else { return Vec::new() };
        // Neither Go's `path.Match` nor `git ls-files` gives `**` a meaning of its own.
        let pattern = pattern.replace("**", "*");
        if self.directories.is_empty() {
            let mut files = checkout.matching(root, &pattern, Star::AnyText);
            files.retain(|path| path.is_file());
            return files;
        }
        let is_hidden = |path: &Path| {
            checkout.relative(path).iter().any(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        let mut folders = checkout.matching(root, &pattern, Star::PartOfName);
        folders.retain(|path| path.is_dir() && !is_hidden(path));
        folders
    }

    fn with_path(
        &self,
        mut fields: Map<String, Value>,
        folder: &Path,
        file_name: Option<&str>,
        is_go: bool,
    ) -> Parameters {
        let path = folder.to_string_lossy();
        let segments: Vec<&str> = path.split('/').collect();
        let basename = segments.last().copied().unwrap_or_default();
        let mut names = Map::new();
        for (key, name) in [("basename", Some(basename)), ("filename", file_name)] {
            if let Some(name) = name {
                names.insert(key.into(), name.into());
                names.insert(format!("{key}Normalized"), normalized(name).into());
            }
        }

        let prefix = &self.path_param_prefix;
        if is_go {
            names.extend([("path".into(), json!(path)), ("segments".into(), json!(segments))]);
            match &**prefix {
                "" => fields.insert("path".into(), names.into()),
                _ => fields.insert(prefix.clone(), json!({"path": names})),
            };
            return fields.into();
        }
        let key = if prefix.is_empty() { "path".into() } else { format!("{prefix}.path") };
        fields.extend(names.into_iter().map(|(name, value)| (format!("{key}.{name}"), value)));
        for (index, segment) in segments.iter().enumerate() {
            fields.insert(format!("{key}[{index}]"), json!(segment));
        }
        fields.insert(key, json!(path));
        fields.into()
    }
}

/// A file has one object, which may be empty, or a list of them.
fn objects_in(file: &Path) -> Result<Vec<Map<String, Value>>, Reason> {
    let objects = match spec::read_yaml(file)? {
        Value::Null => return Ok(vec![Map::new()]),
        list @ Value::Array(_) => list,
        object => json!([object]),
    };
    serde_json::from_value(objects).map_err(|_| "a file of its generator holds no object".into())
}
