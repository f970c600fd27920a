//! The verdict of `upgate status`.

use std::collections::BTreeSet;

use super::{
    coverage::{Coverage, entry},
    evaluation::Evaluation,
    judge::Judge,
};
use crate::{
    analysis::{
        context::{Context, Moment},
        rollout::node_pools::NodePools,
        status_question::{StatusQuestion, StatusScope},
        teams,
        upgrade::{progress, regressions::regressions, survey::Survey},
    },
    finding::{
        progress::UpgradeState,
        report::{Audited, Report, Unchecked},
    },
    rules::{rollout::pool_will_not_roll, upgrade},
    snapshot::{Snapshot, inputs::Input},
    text::list,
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

        report.unchecked.extend(missing_pools(&context, &question.scope));

        let mut progress = progress::describe(&Survey::of(&context));
        for regression in regressions(&context) {
            if regression.may_return {
                progress.returning.push(regression.object);
            }
        }
        let time = snapshot.read_at(&Input::Version).unwrap_or(self.now);
        report.audited =
            Some(Audited { cluster: None, release: snapshot.release, target: None, time });
        report.progress = Some(progress);
        let is_stalled = report.findings.iter().any(|finding| report.is_stalled_by(finding));
        if is_stalled && let Some(progress) = &mut report.progress {
            progress.state = UpgradeState::Stalled;
        }
        report
    }
}

/// A mistyped name must not pass for a pool that is done.
fn missing_pools(context: &Context<'_>, scope: &StatusScope) -> Vec<Unchecked> {
    let StatusScope::ControlPlaneAnd(names) = scope else { return Vec::new() };
    let pools = NodePools::of(context);
    let known = BTreeSet::from_iter(pools.all.iter().map(|pool| pool.policy.pool));
    let missing = names.iter().filter(|name| !known.contains(name.as_str()));
    let gap = |name: &String| {
        let reason = format!("no node is in {name:?}; the pools are: {}", list(&known, 20));
        entry("a pool", &reason, true)
    };
    missing.map(gap).collect()
}
