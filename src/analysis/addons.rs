//! The add-ons among a cluster's or an install's workloads.

use std::{collections::HashSet, rc::Rc};

use super::context::{Context, Moment};
use crate::{
    finding::report::FoundAddon,
    k8s::{
        identity::{Kind, ObjectRef},
        object::Object,
        version::{KubeVersion, Version},
    },
    knowledge::addons::{Addon, KnownBreak, Stated},
    text::printable,
};

pub struct InstalledAddon {
    pub row: Rc<Addon>,
    /// The first of its workloads in its namespace.
    pub object: ObjectRef,
    pub version: Option<Version>,
    pub stated: Stated,
    pub known_break: Option<KnownBreak>,
}

/// In a check, only those that the install brings.
pub fn installed(context: &Context<'_>) -> Vec<InstalledAddon> {
    match context.moment {
        Moment::Check { incoming, .. } => {
            let is_workload = |object: &&Object| Kind::WORKLOADS.contains(&object.id.kind);
            among(context, incoming.iter().filter(is_workload))
        }
        _ => among(context, Kind::WORKLOADS.iter().flat_map(|kind| context.view.all(kind))),
    }
}

fn among<'a>(
    context: &Context<'_>,
    objects: impl Iterator<Item = &'a Object>,
) -> Vec<InstalledAddon> {
    let rows = Vec::from_iter(context.config.addons().cloned().map(Rc::new));
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    for object in objects {
        let Some(workload) = object.workload() else { continue };
        if workload.replicas == Some(0) {
            continue;
        }
        for row in &rows {
            let Some(container) = row.container_in(workload) else { continue };
            let version = row.version(workload, container);
            // One install often runs the same image in several workloads.
            if !seen.insert((&row.name, object.id.namespace(), version.clone())) {
                continue;
            }
            found.push(InstalledAddon {
                row: row.clone(),
                object: object.id.clone(),
                stated: version.as_ref().map_or(Stated::Nothing, |version| row.stated_for(version)),
                known_break: version
                    .as_ref()
                    .and_then(|version| row.break_of(version, container))
                    .cloned(),
                version,
            });
        }
    }
    found
}

impl InstalledAddon {
    pub fn title(&self) -> String {
        match &self.version {
            Some(version) => format!("{} {version}", self.row.name),
            None => self.row.name.clone(),
        }
    }

    pub fn newest_release(&self) -> Option<KubeVersion> {
        self.stated.range()?.newest
    }

    /// A version past the table is taken to need at least what the table's last one does.
    pub fn oldest_release(&self) -> Option<KubeVersion> {
        match self.stated {
            Stated::Range(range) | Stated::NewerThanTable { last: range } => range.oldest,
            Stated::OlderThanTable { .. } | Stated::Nothing => None,
        }
    }

    pub fn first_for(&self, release: KubeVersion) -> Option<Version> {
        self.row.first_for(self.version.as_ref()?, release)
    }

    fn stated_in_words(&self) -> String {
        let stated = match &self.stated {
            Stated::Range(range) => range.to_string(),
            Stated::OlderThanTable { first } => {
                format!("older than upgate's table, which starts at {first}")
            }
            Stated::NewerThanTable { .. } => "not in upgate's table".into(),
            Stated::Nothing if self.row.states_ranges() => "no version to read".into(),
            Stated::Nothing => "its makers state no range".into(),
        };
        match &self.row.note {
            Some(note) => format!("{stated}; {note}"),
            None => stated,
        }
    }

    pub fn described(&self, target: Option<KubeVersion>) -> FoundAddon {
        let first_for_target = target.and_then(|target| self.first_for(target));
        FoundAddon {
            name: printable(&self.row.name).into(),
            object: self.object.clone(),
            version: self.version.as_ref().map(Version::to_string),
            stated: printable(&self.stated_in_words()).into(),
            newest_release: self.newest_release(),
            breaks_from: self.known_break.as_ref().map(|known| known.from),
            first_for_target: first_for_target.as_ref().map(Version::to_string),
            source: self.row.source.as_deref().map(|source| printable(source).into()),
            has_range: self.stated.range().is_some(),
        }
    }
}
