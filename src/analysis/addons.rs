//! The add-ons among a cluster's or an install's workloads.

use std::rc::Rc;

use super::context::{Context, Moment};
use crate::{
    finding::report::FoundAddon,
    k8s::{
        identity::{Kind, ObjectRef},
        object::Object,
        version::{KubeVersion, Version},
    },
    knowledge::addons::{Addon, KnownBreak},
    text::printable,
};

pub struct InstalledAddon {
    pub row: Rc<Addon>,
    /// The first of its workloads in its namespace.
    pub object: ObjectRef,
    pub version: Option<Version>,
    pub known_break: Option<KnownBreak>,
}

/// In a check, only those that the install brings.
pub fn installed(context: &Context<'_>) -> Rc<Vec<InstalledAddon>> {
    context.derived(|| match context.moment {
        Moment::Check { incoming, .. } => {
            among(context, incoming.iter().filter(|it| Kind::WORKLOADS.contains(&it.id.kind)))
        }
        _ => among(context, Kind::WORKLOADS.iter().flat_map(|kind| context.view.all(kind))),
    })
}

fn among<'a>(
    context: &Context<'_>,
    objects: impl Iterator<Item = &'a Object>,
) -> Vec<InstalledAddon> {
    let (rows, mut found) =
        (Vec::from_iter(context.config.addons().cloned().map(Rc::new)), Vec::new());
    let mut seen = std::collections::HashSet::new();
    for object in objects {
        let Some(workload) = object.workload().filter(|it| it.replicas != Some(0)) else {
            continue;
        };
        for row in &rows {
            let Some(container) = row.container_in(workload) else { continue };
            let version = row.version(workload, container);
            if seen.insert((&row.name, object.id.namespace(), version.clone())) {
                let known_break =
                    version.as_ref().and_then(|it| row.break_of(it, container)).cloned();
                found.push(InstalledAddon {
                    row: row.clone(),
                    object: object.id.clone(),
                    version,
                    known_break,
                });
            }
        }
    }
    found
}

impl InstalledAddon {
    pub fn title(&self) -> String {
        let version = self.version.as_ref().map(|it| format!(" {it}")).unwrap_or_default();
        format!("{}{version}", self.row.name)
    }

    pub fn newest_release(&self) -> Option<KubeVersion> {
        self.row.range_of(self.version.as_ref()?)?.newest
    }

    pub fn first_for(&self, release: KubeVersion) -> Option<Version> {
        self.row.first_for(self.version.as_ref()?, release)
    }

    pub fn described(&self, target: Option<KubeVersion>) -> FoundAddon {
        let range = self.version.as_ref().and_then(|version| self.row.range_of(version));
        let stated = match range {
            Some(range) => range.to_string(),
            None if !self.row.states_ranges() => "its makers state no range".into(),
            None if self.version.is_none() => "no version to read".into(),
            None => "not in upgate's table".into(),
        };
        let note = self.row.note.as_ref().map(|note| format!("; {note}")).unwrap_or_default();
        FoundAddon {
            name: printable(&self.row.name).into(),
            object: self.object.clone(),
            version: self.version.as_ref().map(Version::to_string),
            stated: printable(&(stated + &note)).into(),
            newest_release: self.newest_release(),
            breaks_from: self.known_break.as_ref().map(|it| it.from),
            first_for_target: target.and_then(|it| self.first_for(it)).map(|it| it.to_string()),
            source: self.row.source.as_deref().map(|it| printable(it).into()),
            has_range: range.is_some(),
        }
    }
}
