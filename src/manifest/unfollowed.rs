//! What deploys manifests that `check` never sees, and so must say that it did not judge.

use std::{collections::BTreeMap, path::Path};

use crate::{
    finding::report::Unchecked,
    k8s::identity::ObjectRef,
    snapshot::inputs::GapCause,
    text::{counted, list, printable},
};

/// Each kind's group and name, and what reports call it.
const KINDS: [(&str, &str, &str); 5] = [
    ("helm.toolkit.fluxcd.io", "HelmRelease", "Flux HelmRelease"),
    ("kustomize.toolkit.fluxcd.io", "Kustomization", "Flux Kustomization"),
    ("argoproj.io", "Application", "Argo CD Application"),
    ("argoproj.io", "ApplicationSet", "Argo CD ApplicationSet"),
    ("helm.cattle.io", "HelmChart", "k3s HelmChart"),
];

pub fn among_objects<'a>(ids: impl Iterator<Item = &'a ObjectRef>) -> Vec<Unchecked> {
    entries(ids.filter_map(|id| {
        let is_it = |(group, name, _): &&_| (id.kind.group(), id.kind.name()) == (*group, *name);
        Some((KINDS.iter().find(is_it)?.2, id.name.to_string()))
    }))
}

/// What reports call such a file, if it is another tool's source.
pub fn sort_of_file(path: &Path) -> Option<&'static str> {
    let name = path.file_name()?.to_str()?;
    let is_yaml = [".yaml", ".yml", ".gotmpl"].iter().any(|end| name.ends_with(end));
    let is_helmfile = name.starts_with("helmfile.") || path.parent()?.ends_with("helmfile.d");
    if is_yaml && is_helmfile {
        Some("helmfile")
    } else {
        name.ends_with(".jsonnet").then_some("Jsonnet file")
    }
}

/// One entry for each sort.
pub fn entries(named: impl Iterator<Item = (&'static str, String)>) -> Vec<Unchecked> {
    let mut by_sort = BTreeMap::<_, Vec<String>>::new();
    named.for_each(|(sort, name)| by_sort.entry(sort).or_default().push(name));
    let entry = |(sort, names): (&str, Vec<String>)| {
        let subject = format!("{} ({})", counted(names.len(), sort), list(&names, 3));
        passed_over(
            &subject,
            "upgate does not follow these; pipe what they render to `upgate check -`",
        )
    };
    by_sort.into_iter().map(entry).collect()
}

/// Something that might be applied, and that no install covers.
pub fn passed_over(subject: &str, reason: &str) -> Unchecked {
    Unchecked {
        subject: printable(subject).into(),
        reason: printable(reason).into(),
        topic: "manifests".into(),
        cause: GapCause::NotAsked,
        blocks_verdict: false,
    }
}
