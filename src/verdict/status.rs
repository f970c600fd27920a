//! The verdict of `upgate status`.

use super::{coverage::Coverage, evaluation::Evaluation, judge::Judge};
use crate::{
    analysis::{
        context::Moment,
        status_question::StatusQuestion,
        teams,
        upgrade::{progress, regressions::regressions, survey::Survey},
    },
    finding::{
        Finding,
        progress::UpgradeState,
        report::{Audited, Report},
    },
    rules::{
        rollout::pool_will_not_roll,
        upgrade::{self, upgrade_stalled},
    },
    snapshot::{Snapshot, inputs::Input},
};

impl Judge<'_> {
    /// How far an upgrade is, why it has stalled, and what is worse than before.
    pub fn status(&self, snapshot: &Snapshot, question: &StatusQuestion<'_>) -> Report {
        let context = self.context(snapshot, Moment::Status(question));
        let mut evaluation = Evaluation::default();
        evaluation.judge_cluster(
            &context,
            upgrade::RULES.iter().copied().chain([&pool_will_not_roll::RULE]),
        );
        let coverage = Coverage { snapshot, is_strict: false, is_audit: true };
        let mut report = coverage.settle(&mut evaluation);
        report.teams = teams::directory(snapshot, self.config).into();
        self.writer(snapshot, &[]).add(evaluation.faults, &mut report);
        report.sort();

        let mut progress = progress::describe(&Survey::of(&context));
        for regression in regressions(&context) {
            if regression.may_return {
                progress.returning.push(regression.object);
            }
        }
        if report.findings.iter().any(is_a_stall) {
            progress.state = UpgradeState::Stalled;
        }
        let time = snapshot.read_at(&Input::Version).unwrap_or(self.now);
        let audited = Audited { cluster: None, release: snapshot.release, target: None, time };
        Report { audited: Some(audited), progress: Some(progress), ..report }
    }
}

/// A pool that only may not roll, or will go on by itself soon, is still on its way.
fn is_a_stall(finding: &Finding) -> bool {
    finding.rule == upgrade_stalled::RULE.name
        || (finding.rule == pool_will_not_roll::RULE.name && finding.is_error())
}
