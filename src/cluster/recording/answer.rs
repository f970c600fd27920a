//! Answers a GET from a recording, as the API server would have.

use http::{StatusCode, Uri};
use percent_encoding::percent_decode_str;
use serde_json::json;

use super::{RecordedKind, Recording, resource_name, selector::ListFilter};
use crate::{
    cluster::error::ApiError,
    k8s::{
        identity::{Kept, Kind},
        version::KubeVersion,
    },
    knowledge::releases::kinds::BuiltInKind,
};

/// A page ends with the object that takes it past this size, whatever limit was asked for.
const PAGE_BYTES: usize = 8 << 20;

/// What a request's path names. Each part is empty if the path lacks it.
#[derive(Default)]
struct Address<'a> {
    group: &'a str,
    namespace: &'a str,
    resource: &'a str,
    name: &'a str,
}

impl<'a> Address<'a> {
    /// As `--dumped` takes it: only a custom resource needs its group.
    fn resource_for_users(&self) -> String {
        let is_built_in = BuiltInKind::all().any(|row| row.group() == self.group);
        resource_name(if is_built_in { "" } else { self.group }, self.resource)
    }

    fn of(segments: &[&'a str]) -> Option<Self> {
        let (group, rest) = match segments {
            ["", "api", _version, rest @ ..] => ("", rest),
            ["", "apis", group, _version, rest @ ..] => (*group, rest),
            _ => return None,
        };
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            _ => ("", rest),
        };
        match *rest {
            [resource] => Some(Self { group, namespace, resource, name: "" }),
            [resource, name] => Some(Self { group, namespace, resource, name }),
            _ => None,
        }
    }
}

impl Recording {
    /// The body of the answer.
    pub(in crate::cluster) fn answer(&self, uri: &Uri) -> Result<String, ApiError> {
        let path = uri.path();
        let lacks = |what: &str| ApiError::NotInDump(what.into());
        if let ("/version", Some(version)) = (path, &self.git_version) {
            return Ok(json!({"gitVersion": version}).to_string());
        }
        let decoded = path.split('/').map(|part| percent_decode_str(part).decode_utf8_lossy());
        let decoded = Vec::from_iter(decoded);
        let segments = Vec::from_iter(decoded.iter().map(|segment| &**segment));
        let address = Address::of(&segments).ok_or_else(|| lacks(path))?;

        let not_found = || ApiError::Status {
            request: format!("GET {path}"),
            status: StatusCode::NOT_FOUND,
            message: "not found".into(),
            retry_after: None,
        };
        let resource = resource_name(address.group, address.resource);
        let Some(recorded) = self.kinds.get(&resource) else {
            return Err(if self.predates(&address) {
                not_found()
            } else {
                lacks(&address.resource_for_users())
            });
        };
        if let Some(json) = recorded.get(address.namespace, address.name) {
            return Ok(json.into());
        }
        let is_across_the_cluster = address.namespace.is_empty() && address.name.is_empty();
        if !is_across_the_cluster && !self.is_whole(&resource, address.namespace) {
            return Err(lacks(&format!("some {}", address.resource_for_users())));
        }
        if !address.name.is_empty() {
            return Err(not_found());
        }
        Ok(page(recorded, address.namespace, uri.query().unwrap_or_default()))
    }

    /// Whether the resource is one that only newer releases than the dump's serve.
    fn predates(&self, address: &Address<'_>) -> bool {
        let release = self.git_version.as_ref().and_then(|text| text.parse::<KubeVersion>().ok());
        let is_named = |kind: &&Kind| {
            kind.kept() == Kept::Listed
                && kind.group() == address.group
                && kind.resource() == address.resource
        };
        let (Some(release), Some(kind)) = (release, Kind::all_known().find(is_named)) else {
            return false;
        };
        !BuiltInKind::all().any(|row| {
            row.api_version == kind.api_version() && row.kind == kind.name() && row.is_in(release)
        })
    }
}

/// One page of a list. Its continue token is the number of objects that came before.
fn page(recorded: &RecordedKind, namespace: &str, query: &str) -> String {
    let mut filter = ListFilter::default();
    let mut start = 0;
    for (key, value) in form_urlencoded::parse(query.as_bytes()) {
        match &*key {
            "labelSelector" => filter.require_labels(&value),
            "fieldSelector" => filter.require_fields(&value),
            "continue" => start = value.parse().unwrap_or(0),
            _ => {}
        }
    }
    let objects: Box<dyn Iterator<Item = &str>> = match namespace {
        "" => Box::new(recorded.objects.values().map(|json| &**json)),
        _ => Box::new(recorded.within(namespace).map(|(_, json)| json)),
    };

    let mut items = String::new();
    let mut next = String::new();
    for (position, json) in objects.enumerate().skip(start) {
        if items.len() >= PAGE_BYTES {
            next = position.to_string();
            break;
        }
        if filter.matches(json) {
            items += if items.is_empty() { "" } else { "," };
            items += json;
        }
    }
    format!(r#"{{"metadata":{{"continue":"{next}"}},"items":[{items}]}}"#)
}
