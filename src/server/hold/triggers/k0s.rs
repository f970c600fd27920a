//! The Plan of k0s's Autopilot.

use super::tool::{Tool, kubernetes_version};
use crate::{
    lazy_json::LazyJson,
    server::hold::{subject::HeldCluster, version::WantedVersion},
};

pub const PLAN: Tool = Tool {
    group: "autopilot.k0sproject.io",
    resource: "plans",
    wanted: furthest_version,
    subject: |write| (write.name() == "autopilot").then_some(HeldCluster::This),
};

/// The furthest that its commands go. One that cannot be read may go anywhere.
fn furthest_version(plan: LazyJson<'_>) -> Option<WantedVersion> {
    let mut furthest: Option<WantedVersion> = None;
    plan.at("spec.commands").for_each(|command| {
        let both =
            furthest.take().into_iter().chain(kubernetes_version(command.at("k0supdate.version")));
        furthest = both.max_by_key(|wanted| (wanted.version().is_none(), wanted.version()));
    });
    furthest
}
