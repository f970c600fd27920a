//! What the parts of a plan share: the upgrade that is asked for, and when in it a step is due.

use super::installer::Installer;
use crate::{
    finding::{Finding, plan::Step, time_range::TimeRange},
    k8s::version::KubeVersion,
    knowledge::{platform_table::Strategy, upgrade_path::UpgradePath},
    rules::rule_context::RuleContext,
};

#[derive(Clone, Copy, Debug, Default)]
pub struct PlanQuestion {
    /// How long a new or restarted node takes to be Ready, if the user has said so.
    pub node_time: Option<TimeRange>,
    /// That of `--rollout`, which the plan's own audits must be given too.
    pub rollout: Option<Strategy>,
}

/// When a step is due.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    /// The release that the control plane has, or gets in this step.
    pub release: KubeVersion,
    pub stage: Stage,
}

/// What is done on one release, in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    ControlPlane,
    /// The add-ons of which no version supports this release and the one before it.
    AddonsWithHop,
    PoolsTakenAlong,
    VerifyHop,
    /// From here on, the steps prepare the next hop, or end the upgrade.
    Addons,
    Pools,
    KubeProxy,
    VerifyEverything,
}

pub struct ScheduledStep {
    pub slot: Slot,
    pub step: Step,
}

/// What each part of the plan goes by.
pub struct Planner<'p, 'a> {
    pub context: &'p RuleContext<'a>,
    pub question: PlanQuestion,
    pub findings: &'p [Finding],
    pub installer: Installer<'a>,
    pub path: UpgradePath,
    pub running: KubeVersion,
    /// The release that the plan ends on.
    pub target: KubeVersion,
}

impl Planner<'_, '_> {
    /// The hop that a step in this slot belongs to.
    pub fn hop_of(&self, slot: Slot) -> KubeVersion {
        if slot.stage <= Stage::VerifyHop || slot.release >= self.target {
            slot.release
        } else {
            KubeVersion(slot.release.0 + 1)
        }
    }

    /// The identities of this rule's findings for which `is_settled` holds.
    pub fn findings_of(&self, rule: &str, is_settled: impl Fn(&Finding) -> bool) -> Vec<String> {
        let of_rule = self.findings.iter().filter(|finding| finding.rule == rule);
        let settled = of_rule.filter(|finding| is_settled(finding));
        settled.map(|finding| finding.identity.clone()).collect()
    }
}
