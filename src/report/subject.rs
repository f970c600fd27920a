//! What a report is about: the installs of a check, one cluster, or a fleet.

use std::{collections::BTreeSet, sync::Arc};

use serde::Serialize;

use crate::{
    finding::report::{Audited, Report, Verdict},
    k8s::version::KubeVersion,
    text::list,
};

#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Check(&'a Checked),
    Audit(&'a Report),
    Fleet(&'a [ClusterOutcome]),
}

#[derive(Clone, Default)]
pub struct Checked {
    pub installs: Vec<InstallOutcome>,
    /// What belongs to no one install.
    pub rest: Report,
    pub target: Option<KubeVersion>,
    pub not_checked: NotChecked,
}

/// All of a check's input that was not judged. The notes in `rest` say why.
#[derive(Clone, Default, Serialize)]
pub struct NotChecked {
    /// Those that were not followed, such as `Flux HelmRelease shop/web`.
    pub installs: BTreeSet<String>,
    /// Those with objects that are in no install that was built.
    pub files: BTreeSet<String>,
}

#[derive(Clone)]
pub struct InstallOutcome {
    /// `None` if plain files are all that was checked.
    pub name: Option<Arc<str>>,
    pub objects: usize,
    /// Why it, or one of its files, could not be read.
    pub failure: Option<String>,
    pub report: Report,
}

#[derive(Clone)]
pub struct ClusterOutcome {
    pub context: String,
    /// The error is why the cluster could not be audited.
    pub report: Result<Report, String>,
}

/// One install or cluster of a subject.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub name: Option<&'a str>,
    pub report: &'a Report,
}

/// A cluster of a fleet that could not be audited.
pub struct UnreachableCluster<'a> {
    pub name: &'a str,
    pub reason: &'a str,
}

impl InstallOutcome {
    fn part(&self) -> Part<'_> {
        Part { name: self.name.as_deref(), report: &self.report }
    }
}

impl ClusterOutcome {
    fn part(&self) -> Option<Part<'_>> {
        Some(Part { name: Some(&self.context), report: self.report.as_ref().ok()? })
    }

    pub fn verdict(&self) -> Verdict {
        self.report.as_ref().map_or(Verdict::CannotTell, Report::verdict)
    }
}

impl<'a> Subject<'a> {
    /// Leaves out the clusters that could not be audited.
    pub fn parts(self) -> Vec<Part<'a>> {
        match self {
            Self::Audit(report) => vec![Part { name: None, report }],
            Self::Check(Checked { installs, rest, .. }) => {
                let rest = Part { name: None, report: rest };
                installs.iter().map(InstallOutcome::part).chain([rest]).collect()
            }
            Self::Fleet(clusters) => clusters.iter().filter_map(ClusterOutcome::part).collect(),
        }
    }

    pub fn is_fleet(self) -> bool {
        matches!(self, Self::Fleet(_))
    }

    /// Empty unless this is a fleet.
    pub fn clusters(self) -> &'a [ClusterOutcome] {
        if let Self::Fleet(clusters) = self { clusters } else { &[] }
    }

    pub fn unreachable(self) -> impl Iterator<Item = UnreachableCluster<'a>> {
        self.clusters().iter().filter_map(|cluster| {
            Some(UnreachableCluster {
                name: &cluster.context,
                reason: cluster.report.as_ref().err()?,
            })
        })
    }

    /// Counts the unreachable clusters too.
    pub fn named_part_count(self) -> usize {
        self.parts().iter().filter(|part| part.name.is_some()).count() + self.unreachable().count()
    }

    /// How many installs could not be built or read, in whole or in part.
    pub fn unbuilt_count(self) -> usize {
        let Self::Check(checked) = self else { return 0 };
        checked.installs.iter().filter(|install| install.failure.is_some()).count()
    }

    /// Of the first cluster that was audited.
    pub fn audited(self) -> Option<&'a Audited> {
        self.parts().into_iter().find_map(|part| part.report.audited.as_ref())
    }

    /// The team whose part of a report this is.
    pub fn team(self) -> Option<&'a str> {
        self.parts().into_iter().find_map(|part| Some(part.report.scope.as_ref()?.team.as_str()))
    }

    pub fn is_complete(self) -> bool {
        self.unreachable().next().is_none()
            && self.parts().iter().all(|part| part.report.is_complete())
    }

    /// The worst of its parts'.
    pub fn verdict(self) -> Verdict {
        let unreachable = self.unreachable().map(|_| Verdict::CannotTell);
        let verdicts = self.parts().into_iter().map(|part| part.report.verdict());
        verdicts.chain(unreachable).max().unwrap_or(Verdict::CannotTell)
    }

    /// What its parts are called.
    pub fn noun(self) -> &'static str {
        if matches!(self, Self::Check(_)) { "install" } else { "cluster" }
    }
}

/// Such as ` (in eu, us)`, to end a line with. Nothing if there are no names.
pub fn within(parts: &[&str]) -> String {
    if parts.is_empty() { String::new() } else { format!(" (in {})", list(parts, 10)) }
}
