//! How far ahead a removal counts.

use crate::{analysis::context::Context, k8s::version::KubeVersion};

#[derive(Clone, Copy)]
pub struct JudgedReleases {
    /// `None` offline.
    pub running: Option<KubeVersion>,
    /// The target; without one the running release, and offline the oldest that upgate supports.
    pub certain: KubeVersion,
    has_target: bool,
}

impl JudgedReleases {
    pub fn of(context: &Context<'_>) -> Self {
        let path = context.path();
        let certain = path.target.max(path.running).unwrap_or_else(oldest);
        Self { running: path.running, certain, has_target: path.target.is_some() }
    }

    /// Without a target, every known removal is reported.
    pub fn reaches(self, release: KubeVersion) -> bool {
        !self.has_target || release <= self.certain
    }

    /// Whether something that works today stops in `release`.
    pub fn crosses(self, release: KubeVersion) -> bool {
        self.running.unwrap_or_else(oldest) < release && self.reaches(release)
    }
}

fn oldest() -> KubeVersion {
    KubeVersion::known().next().unwrap_or(KubeVersion(0))
}
