//! The outcome of one check or audit. Its parts have the shape of the JSON output.

use std::sync::Arc;

use jiff::{Timestamp, civil::Date};
use serde::Serialize;

use super::{
    Finding, Gravity, Severity, fix::Destination, plan::PlannedUpgrade, progress::UpgradeProgress,
    source_patch::SourcePatch, teams::TeamDirectory,
};
use crate::{
    k8s::{identity::ObjectRef, version::KubeVersion},
    knowledge::platform_table::Strategy,
    snapshot::inputs::{GapCause, Input},
};

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// `None` for a check.
    pub audited: Option<Audited>,
    pub findings: Vec<Finding>,
    pub exempted: Vec<Finding>,
    pub skipped: Vec<Skipped>,
    pub unchecked: Vec<Unchecked>,
    /// Inputs that the rules asked for and that nobody has tried to read.
    pub wanted: Vec<Input>,
    /// Inputs that RBAC refused, and that the auditor's ClusterRole grants.
    pub refused: Vec<Input>,
    pub config: Option<ConfigUse>,
    pub rollout: Vec<AssumedRoll>,
    pub addons: Vec<FoundAddon>,
    pub already_broken: Vec<BrokenWorkload>,
    pub support: Option<Support>,
    /// Only `status` has it.
    pub progress: Option<UpgradeProgress>,
    /// Only `plan` has it.
    pub plan: Option<PlannedUpgrade>,
    pub destination: Destination,
    pub teams: Arc<TeamDirectory>,
    /// Made only for `-o diff`. It is one patch for all the installs or clusters of a run.
    pub source_patch: Option<Arc<SourcePatch>>,
    /// Set if it is only one team's part of a report.
    pub scope: Option<TeamScope>,
}

#[derive(Clone, Debug)]
pub struct TeamScope {
    pub team: String,
    /// That of the whole cluster.
    pub verdict: Verdict,
}

/// Which config was used, and what is amiss with it. All of it is printable.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ConfigUse {
    pub source: String,
    pub notes: Vec<String>,
    #[serde(rename = "rulesOff", skip_serializing_if = "Vec::is_empty")]
    pub rules_off: Vec<&'static str>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Audited {
    /// The kubeconfig context, or another name for the cluster.
    pub cluster: Option<String>,
    pub release: Option<KubeVersion>,
    pub target: Option<KubeVersion>,
    pub time: Timestamp,
}

/// How one node pool is taken to be upgraded. All of it is printable.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AssumedRoll {
    pub pool: String,
    pub nodes: usize,
    pub strategy: Strategy,
    /// The most nodes that it has beyond its size.
    pub surge: usize,
    pub unavailable: usize,
    /// How many nodes are drained at once.
    pub at_once: usize,
    pub cordons_first: bool,
    /// `None` if a drain may take for ever.
    pub drain_limit_seconds: Option<u64>,
    pub reason: String,
    pub sources: RollSources,
    /// The nodes at which an error stalls it.
    pub stalls_at: Vec<String>,
    /// The other nodes at which a risk would.
    pub may_stall_at: Vec<String>,
}

/// Where each of a pool's settings came from: `user`, `default`, or what was read.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RollSources {
    pub strategy: String,
    pub surge: String,
    pub unavailable: String,
    pub drain_limit: String,
}

/// All of it is printable.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FoundAddon {
    pub name: String,
    pub object: ObjectRef,
    pub version: Option<String>,
    /// The releases that its makers state for that version, in words.
    pub stated: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oldest_release: Option<KubeVersion>,
    pub newest_release: Option<KubeVersion>,
    pub breaks_from: Option<KubeVersion>,
    pub first_for_target: Option<String>,
    /// The version to go to next, where this one does not reach the target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upgrade_to: Option<String>,
    /// The platform that ships it, and upgrades it with Kubernetes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upgraded_by: Option<&'static str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_ended: bool,
    pub source: Option<String>,
    /// Whether the table has a range for that version.
    #[serde(skip)]
    pub has_range: bool,
    /// Its makers state no range for any version.
    #[serde(skip)]
    pub is_rangeless: bool,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Support {
    /// Whose dates these are.
    pub by: &'static str,
    pub release_ends: Option<Date>,
    pub target_ends: Option<Date>,
    /// Left out if there is none, or the cluster is known not to be signed up for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release_extended_ends: Option<Date>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_extended_ends: Option<Date>,
    /// Of the oldest row about an add-on or a platform.
    pub tables_read: Date,
}

/// A workload whose pods fail before the upgrade has begun.
#[derive(Clone, Debug, Serialize)]
pub struct BrokenWorkload {
    pub object: ObjectRef,
    /// Such as `CrashLoopBackOff`. It is printable.
    pub state: String,
    pub pods: usize,
}

/// A rule that could not run.
#[derive(Clone, Debug, Serialize)]
pub struct Skipped {
    pub rule: &'static str,
    pub reason: String,
    #[serde(skip)]
    pub cause: GapCause,
}

/// Something that was not looked at.
#[derive(Clone, Debug, Serialize)]
pub struct Unchecked {
    pub subject: String,
    pub reason: String,
    /// The rules that might have found more with it. `None` if any might.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<Vec<&'static str>>,
    /// The subject, without any object's name.
    #[serde(skip)]
    pub topic: String,
    #[serde(skip)]
    pub cause: GapCause,
    #[serde(skip)]
    pub blocks_verdict: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Safe,
    AtRisk,
    CannotTell,
    DoNotUpgrade,
}

impl Report {
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    pub fn risks(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.gravity() == Gravity::Risk)
    }

    /// Whether having no error would mean that nothing is wrong.
    pub fn is_complete(&self) -> bool {
        self.skipped.is_empty() && !self.unchecked.iter().any(|entry| entry.blocks_verdict)
    }

    /// Whether RBAC refused a read that the auditor's ClusterRole grants.
    pub fn lacks_role(&self) -> bool {
        self.skipped.iter().any(|skipped| skipped.cause == GapCause::Refused)
            || self.unchecked.iter().any(|unchecked| unchecked.cause == GapCause::Refused)
    }

    pub fn verdict(&self) -> Verdict {
        if let Some(scope) = &self.scope {
            scope.verdict
        } else if self.count(Severity::Error) > 0 {
            Verdict::DoNotUpgrade
        } else if !self.is_complete() {
            Verdict::CannotTell
        } else if self.risks().next().is_some() {
            Verdict::AtRisk
        } else {
            Verdict::Safe
        }
    }

    /// Whether the finding holds up an upgrade that is under way. A pool that only may not roll, or
    /// will go on by itself soon, is still on its way. In an audit, it has not begun to.
    pub fn is_stalled_by(&self, finding: &Finding) -> bool {
        finding.rule == "upgrade-stalled"
            || (finding.rule == "pool-will-not-roll"
                && finding.is_error()
                && self.progress.is_some())
    }

    /// Whether it gives each team's list. An audit does, and any other report once a label is set.
    pub fn lists_teams(&self) -> bool {
        let is_audit = self.audited.is_some() && self.progress.is_none();
        self.scope.is_none() && (is_audit || self.teams.label.is_some())
    }

    /// With the exempted ones.
    pub fn all_findings_mut(&mut self) -> impl Iterator<Item = &mut Finding> {
        self.findings.iter_mut().chain(&mut self.exempted)
    }

    /// Among the exempted ones too.
    pub fn retain_findings(&mut self, is_kept: impl Fn(&Finding) -> bool) {
        self.findings.retain(&is_kept);
        self.exempted.retain(&is_kept);
    }

    pub fn aim_fixes_at(&mut self, destination: &Destination) {
        self.all_findings_mut().for_each(|finding| finding.fix.aim_at(destination));
        self.plan
            .iter_mut()
            .flat_map(PlannedUpgrade::fixes_mut)
            .for_each(|fix| fix.aim_at(destination));
        self.destination = destination.clone();
    }

    /// By rank, then in the order of the input.
    pub fn sort(&mut self) {
        let key = |finding: &Finding| {
            let place = finding.source.as_ref().map(|source| (source.file.clone(), source.line));
            (finding.rank(), place, finding.object.clone(), finding.rule)
        };
        self.findings.sort_by_cached_key(key);
        self.exempted.sort_by_cached_key(key);
    }
}
