//! What a report is about: the installs of a check, one cluster, or a fleet.

use std::sync::Arc;

use crate::{
    finding::report::{Report, Verdict},
    k8s::version::KubeVersion,
};

#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Check(&'a Checked),
    Audit(&'a Report),
    Fleet(&'a [ClusterOutcome]),
}

#[derive(Default)]
pub struct Checked {
    pub installs: Vec<InstallOutcome>,
    /// What belongs to no one install.
    pub rest: Report,
    pub target: Option<KubeVersion>,
}

pub struct InstallOutcome {
    /// `None` if plain files are all that was checked.
    pub name: Option<Arc<str>>,
    pub objects: usize,
    /// Why it, or one of its files, could not be read.
    pub failure: Option<String>,
    pub report: Report,
}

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

impl ClusterOutcome {
    pub fn verdict(&self) -> Verdict {
        self.report.as_ref().map_or(Verdict::CannotTell, Report::verdict)
    }
}

impl<'a> Subject<'a> {
    /// Leaves out the clusters that could not be audited.
    pub fn parts(self) -> Vec<Part<'a>> {
        match self {
            Self::Audit(report) => vec![Part { name: None, report }],
            Self::Check(Checked { installs, rest, .. }) => (installs.iter())
                .map(|install| Part { name: install.name.as_deref(), report: &install.report })
                .chain([Part { name: None, report: rest }])
                .collect(),
            Self::Fleet(clusters) => (clusters.iter())
                .filter_map(|it| {
                    Some(Part { name: Some(&it.context), report: it.report.as_ref().ok()? })
                })
                .collect(),
        }
    }

    /// Each cluster that could not be audited, and why.
    pub fn unreachable(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let clusters = if let Self::Fleet(clusters) = self { clusters } else { &[] };
        clusters.iter().filter_map(|it| Some((&*it.context, &**it.report.as_ref().err()?)))
    }

    pub fn is_complete(self) -> bool {
        self.unreachable().next().is_none() && self.parts().iter().all(|it| it.report.is_complete())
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
