//! What a file is, by its place in a bundle.

use crate::{
    cluster::recording::resource_name, k8s::identity::Kind, knowledge::releases::kinds::BuiltInKind,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bundle {
    /// <https://troubleshoot.sh/docs/collect/cluster-resources/>
    Troubleshoot,
    /// <https://github.com/rancher/support-bundle-kit#support-bundle-contents>
    Rancher,
    /// What `oc adm inspect` writes: <https://github.com/openshift/must-gather>
    MustGather,
}

#[derive(Debug, Default, PartialEq)]
pub struct FileRole {
    /// `None` for a file that is not in one of the places where bundles keep objects.
    pub bundle: Option<Bundle>,
    /// The one namespace that it is about.
    pub namespace: Option<String>,
    /// What its objects are, unless they say otherwise.
    pub kind: Option<Kind>,
    /// The resource that it lists, even if it is empty.
    pub resource: Option<String>,
    /// True if it has no objects, but the errors that kept some out of the bundle.
    pub holds_errors: bool,
    pub is_gzipped: bool,
}

/// What `kubectl cluster-info dump` writes into the folder of each namespace.
const CLUSTER_INFO_FILES: [&str; 7] = [
    "daemonsets",
    "deployments",
    "events",
    "pods",
    "replicasets",
    "replication-controllers",
    "services",
];

impl Bundle {
    /// Whether a path shows beyond doubt that it is in such a bundle.
    pub fn shown_by(path: &str) -> Option<Self> {
        let parts = Vec::from_iter(path.split(['/', '\\']));
        parts.windows(2).find_map(|pair| match pair {
            ["cluster-resources", "nodes.json" | "namespaces.json"] => Some(Self::Troubleshoot),
            ["yamls", "cluster" | "namespaced"] => Some(Self::Rancher),
            ["cluster-scoped-resources", _] => Some(Self::MustGather),
            _ => None,
        })
    }
}

/// `None` for a file that is not read, such as a log.
pub fn role_of(path: &str) -> Option<FileRole> {
    let unpacked = path.strip_suffix(".gz").unwrap_or(path);
    let (stem, extension) = unpacked.rsplit_once('.')?;
    if !["json", "yaml", "yml"].iter().any(|known| extension.eq_ignore_ascii_case(known)) {
        return None;
    }
    // PowerShell's Compress-Archive writes backslashes.
    let parts = Vec::from_iter(stem.split(['/', '\\']));
    // macOS adds a `._NAME` for the attributes of each file.
    if parts.last()?.starts_with('.') || parts.contains(&".git") {
        return None;
    }
    let mut tails = (0..parts.len()).map(|start| &parts[start..]);
    let role = tails.find_map(in_a_bundle).unwrap_or_else(|| Some(loose(&parts)))?;
    Some(FileRole { is_gzipped: unpacked != path, ..role })
}

/// The outer `None` if `parts` do not begin at a bundle's root.
fn in_a_bundle(parts: &[&str]) -> Option<Option<FileRole>> {
    Some(match parts {
        ["cluster-info", "cluster_version"] => Some(FileRole::within(Bundle::Troubleshoot, None)),
        ["cluster-resources", rest @ ..] => in_troubleshoot(rest),
        ["yamls", "cluster", rest @ ..] => in_rancher(None, rest),
        ["yamls", "namespaced", namespace, rest @ ..] => in_rancher(Some(namespace), rest),
        ["cluster-scoped-resources", _, ..] => Some(FileRole::within(Bundle::MustGather, None)),
        ["namespaces", namespace, _, ..] => {
            Some(FileRole::within(Bundle::MustGather, Some(namespace)))
        }
        _ => return None,
    })
}

impl FileRole {
    fn within(bundle: Bundle, namespace: Option<&str>) -> Self {
        Self { bundle: Some(bundle), namespace: namespace.map(String::from), ..Self::default() }
    }
}

fn loose(parts: &[&str]) -> FileRole {
    match parts {
        [.., namespace, file] if CLUSTER_INFO_FILES.contains(file) => {
            FileRole { namespace: Some((*namespace).into()), ..FileRole::default() }
        }
        _ => FileRole::default(),
    }
}

fn in_troubleshoot(parts: &[&str]) -> Option<FileRole> {
    let within = |namespace| FileRole::within(Bundle::Troubleshoot, namespace);
    match *parts {
        ["custom-resources", name] if name.ends_with("-errors") => None,
        ["custom-resources", _] => Some(within(None)),
        ["custom-resources", _, namespace] => Some(within(Some(namespace))),
        [name] => match name.strip_suffix("-errors") {
            Some(name) => {
                let kind = troubleshoots_kind(name).filter(|kind| kind.known().is_some())?;
                Some(FileRole { kind: Some(kind), holds_errors: true, ..within(None) })
            }
            None => Some(FileRole { kind: Some(troubleshoots_kind(name)?), ..within(None) }),
        },
        [name, namespace] => {
            Some(FileRole { kind: Some(troubleshoots_kind(name)?), ..within(Some(namespace)) })
        }
        _ => None,
    }
}

/// Older bundles say nowhere else what their objects are.
fn troubleshoots_kind(name: &str) -> Option<Kind> {
    let resource = match name {
        "pvs" => "persistentvolumes".into(),
        "pvcs" => "persistentvolumeclaims".into(),
        "ingress" => "ingresses".into(),
        "network-policy" => "networkpolicies".into(),
        "resource-quota" => "resourcequotas".into(),
        _ => name.replace('-', ""),
    };
    built_in_kind(&resource)
}

/// The kind with this plural name, in a stable version.
pub fn built_in_kind(resource: &str) -> Option<Kind> {
    let rows = BuiltInKind::all().filter(|row| row.resource == resource && row.is_stable());
    // Events are in the core group and in one other.
    let row = rows.min_by_key(|row| row.group())?;
    Some(Kind::written(row.api_version, row.kind))
}

fn in_rancher(namespace: Option<&str>, parts: &[&str]) -> Option<FileRole> {
    let resource = match *parts {
        // It takes most keys out of them, which would then look missing.
        ["v1", "secrets"] => return None,
        [_version, resource] => resource_name("", resource),
        [group, _version, resource] => resource_name(group, resource),
        _ => return Some(FileRole::within(Bundle::Rancher, namespace)),
    };
    Some(FileRole { resource: Some(resource), ..FileRole::within(Bundle::Rancher, namespace) })
}
