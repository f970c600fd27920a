//! The add-ons among a cluster's or an install's workloads, and what each needs for the upgrade.

pub mod managed;
pub mod membership;
mod programs;
pub mod unknown;

use std::collections::HashSet;

use super::{context::Context, releases::judged::JudgedReleases};
use crate::{
    k8s::{
        identity::ObjectRef,
        image::Image,
        version::{KubeVersion, Version},
    },
    knowledge::{
        addons::{
            Addon, KnownBreak,
            index::AddonIndex,
            ranges::{AddonVersion, Ceiling, Stated},
            route::{AddonUpgrade, Route},
        },
        bundled,
        upgrade_path::UpgradePath,
    },
};

pub struct InstalledAddon {
    pub row: Addon,
    /// The first of its workloads in its namespace.
    pub object: ObjectRef,
    pub image: Box<str>,
    pub version: Option<Version>,
    pub stated: Stated,
    pub known_break: Option<KnownBreak>,
    /// The platform that ships it, and upgrades it with Kubernetes.
    pub platform: Option<&'static str>,
}

/// Why an add-on needs its user's attention.
pub enum Concern<'a> {
    Breaks(&'a KnownBreak),
    /// The target is past this.
    PastItsRange(Ceiling),
    OlderThanTable {
        first: &'a AddonVersion,
    },
    /// It needs a later release than the target.
    TooNewForTarget {
        oldest: KubeVersion,
    },
    /// It needs a later release than the running one, and the upgrade gets there.
    TooNewUntilUpgrade {
        oldest: KubeVersion,
        running: KubeVersion,
    },
    Ended,
}

/// In a check, only those that the install brings.
pub fn installed(context: &Context<'_>) -> Vec<InstalledAddon> {
    let index = AddonIndex::new(context.config.addons());
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    for program in programs::all(context) {
        for container in program.containers() {
            let image = Image::parse(&container.image);
            let Some(row) = index.find(image, program.pods.labels) else { continue };
            let version = row.version(image, program.version_label);
            // One install often runs the same image in several workloads.
            if !seen.insert((&row.name, program.pods.namespace, version.clone())) {
                continue;
            }
            let known_break = version.as_ref().and_then(|version| row.break_of(version, container));
            let stated = version.as_ref().map(|version| row.ranges.stated_for(version));
            found.push(InstalledAddon {
                row: row.clone(),
                object: program.id.clone().into_owned(),
                image: container.image.clone(),
                stated: stated.unwrap_or(Stated::Nothing),
                known_break: known_break.cloned(),
                platform: bundled::platform_of(program.pods, context.view.git_version()),
                version,
            });
        }
    }
    found
}

impl InstalledAddon {
    pub fn ceiling(&self) -> Option<Ceiling> {
        self.row.ranges.ceiling_of(self.version.as_ref()?)
    }

    /// A version past the table is taken to need at least what the table's last one does.
    pub fn oldest_release(&self) -> Option<KubeVersion> {
        match self.stated {
            Stated::Range(range) | Stated::NewerThanTable { last: range } => range.oldest,
            Stated::OlderThanTable { .. } | Stated::Nothing => None,
        }
    }

    /// The gravest, if it has any.
    pub fn concern(&self, context: &Context<'_>) -> Option<Concern<'_>> {
        if let Some(known) = &self.known_break
            && JudgedReleases::of(context).reaches(known.from)
        {
            return Some(Concern::Breaks(known));
        }
        if self.platform.is_some() {
            return None;
        }
        // A check does not ask why a manifest has an add-on, only whether its version suits.
        let has_ended = context.is_audit() && self.row.ended.is_some();
        self.concern_of_range(context.path()).or(has_ended.then_some(Concern::Ended))
    }

    fn concern_of_range(&self, path: UpgradePath) -> Option<Concern<'_>> {
        let target = path.target.or(path.running)?;
        if let Stated::OlderThanTable { first } = &self.stated {
            return Some(Concern::OlderThanTable { first });
        }
        if let Some(ceiling) = self.ceiling().filter(|ceiling| ceiling.release < target) {
            return Some(Concern::PastItsRange(ceiling));
        }
        let oldest = self.oldest_release()?;
        if target < oldest {
            return Some(Concern::TooNewForTarget { oldest });
        }
        let running = path.running.filter(|&running| running < oldest)?;
        Some(Concern::TooNewUntilUpgrade { oldest, running })
    }

    /// The next version to go to. `None` if it needs none, or if the table has none.
    pub fn upgrade(&self, context: &Context<'_>) -> Option<AddonUpgrade<AddonVersion>> {
        self.route(context)?.upgrades.into_iter().next()
    }

    /// All the versions to go to on the way to the target. `None` if it needs none.
    pub fn route(&self, context: &Context<'_>) -> Option<Route<AddonVersion>> {
        let path = context.path();
        let target = match self.concern(context)? {
            Concern::Breaks(known) => JudgedReleases::of(context).certain.max(known.from),
            Concern::PastItsRange(_) | Concern::OlderThanTable { .. } => {
                path.target.or(path.running)?
            }
            _ => return None,
        };
        self.row.route_for(self.version.as_ref()?, path.running.unwrap_or(target), target)
    }
}
