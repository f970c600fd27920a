//! What may be applied and `check` did not judge, which its report must say.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use crate::{
    finding::report::Unchecked,
    snapshot::inputs::GapCause,
    text::{counted, list, printable},
};

pub const PIPE_IT: &str = "upgate does not follow these; pipe what they render to `upgate check -`";

pub const ENCRYPTED_FILE: &str = "encrypted file";

#[derive(Clone, Default)]
pub struct PassedOver {
    /// Things of one sort that were left for one reason are counted together.
    by_reason: BTreeMap<(&'static str, String), BTreeSet<String>>,
    /// Those of them that would each have been an install, such as `Flux HelmRelease shop/web`.
    pub installs: BTreeSet<String>,
}

impl PassedOver {
    pub fn add(&mut self, sort: &'static str, name: impl ToString, reason: &str) {
        self.by_reason.entry((sort, reason.into())).or_default().insert(name.to_string());
    }

    pub fn add_install(&mut self, sort: &'static str, name: &str, reason: &str) {
        self.installs.insert(format!("{sort} {name}"));
        self.add(sort, name, reason);
    }

    pub fn extend(&mut self, more: Self) {
        for (sort_and_reason, names) in more.by_reason {
            self.by_reason.entry(sort_and_reason).or_default().extend(names);
        }
        self.installs.extend(more.installs);
    }

    pub fn has(&self, sort: &str) -> bool {
        self.by_reason.keys().any(|(listed, _reason)| *listed == sort)
    }

    pub fn entries(&self) -> impl Iterator<Item = Unchecked> {
        self.by_reason.iter().map(|((sort, reason), names)| {
            entry(&format!("{} ({})", counted(names.len(), sort), list(names, 3)), reason, false)
        })
    }
}

pub fn entry(subject: &str, reason: &str, blocks_verdict: bool) -> Unchecked {
    Unchecked {
        rules: None,
        subject: printable(subject).into(),
        reason: printable(reason).into(),
        topic: "manifests".into(),
        cause: if blocks_verdict { GapCause::Failed } else { GapCause::NotAsked },
        blocks_verdict,
    }
}

/// What reports call such a file, if it is another tool's source.
pub fn sort_of_file(path: &Path) -> Option<&'static str> {
    let name = path.file_name()?.to_str()?;
    let is_yaml = [".yaml", ".yml", ".gotmpl"].iter().any(|end| name.ends_with(end));
    let is_in_its_folder = (path.parent())
        .is_some_and(|folder| folder.ends_with("helmfile") || folder.ends_with("helmfile.d"));
    if is_yaml && (name.starts_with("helmfile.") || is_in_its_folder) {
        Some("helmfile")
    } else {
        name.ends_with(".jsonnet").then_some("Jsonnet file")
    }
}
