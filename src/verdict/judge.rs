//! Two questions: what does a change introduce, and what is wrong with a cluster.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{
    addons, affected, config_use,
    coverage::{Coverage, beyond_the_roll, beyond_upgate, unasked_cloud, untried_installer},
    evaluation::{Evaluation, Graded},
    findings::FindingWriter,
    introduced,
    plan::{self, PlanQuestion},
    rollout, stalling,
};
use crate::{
    analysis::{
        already_broken,
        context::{Context, Moment},
        fault::Fault,
        releases::unknowns,
        rollout::node_pools::NodePools,
        teams,
    },
    config::{Config, SelfRegistered},
    finding::{
        Caveat,
        report::{Audited, Report},
    },
    k8s::{identity::ObjectRef, object::Object, version::KubeVersion},
    knowledge::upgrade_path::UpgradePath,
    rules::{
        self, rollout::pod_cannot_schedule, rule_context::RuleContext, webhooks::installer_blocked,
    },
    snapshot::{Snapshot, inputs::Input, view::View},
};

pub struct Judge<'a> {
    pub config: &'a Config,
    /// Without one, an audit judges the next minor release.
    pub target: Option<KubeVersion>,
    /// Whatever more access would have checked stands in the way of "safe".
    pub is_strict: bool,
    pub now: Timestamp,
}

/// One write, as admission sees it.
pub struct Change {
    pub object: Object,
    pub old: Option<Object>,
    pub user: String,
}

impl<'a> Judge<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self { config, target: None, is_strict: false, now: Timestamp::now() }
    }

    /// A check of one object. The errors in the report are the reasons to deny the change.
    ///
    /// No rule is skipped for a gap: the caller confirms what a denial rests on.
    pub fn admit(&self, snapshot: &Snapshot, change: &Change) -> Report {
        // The review knows the old object better than a watch does.
        let mut existing = snapshot.clone();
        match &change.old {
            Some(old) => existing.apply(old.clone()),
            None => existing.delete(&change.object.id),
        };
        let incoming = std::slice::from_ref(&change.object);
        let after = applied(&existing, incoming);
        let moment = Moment::Admission { existing: &existing, written: &change.object.id };
        let mut faults = self.compare(&existing, &after, incoming, moment).faults;
        if self.config.self_registered == SelfRegistered::Warn {
            let is_excused = |graded: &&mut Graded| {
                graded.is_error() && is_self_registered(change, &graded.fault)
            };
            let excused = faults.iter_mut().filter(is_excused);
            excused.for_each(|graded| graded.lower(Caveat::SelfRegistered));
        }
        let mut report = Report::default();
        self.writer(&after, incoming).add(faults, &mut report);
        report
    }

    /// Judges `incoming` as one install over `existing`. Later objects come second in a clash.
    pub fn check(&self, existing: &Snapshot, incoming: Vec<Object>) -> Report {
        let apply = |object: Object| {
            let live = existing.get(&object.id);
            object.applied_over(live)
        };
        let incoming: &[Object] = &incoming.into_iter().map(apply).collect::<Vec<_>>();
        let after = applied(existing, incoming);
        let moment = Moment::Check { existing, incoming };
        let mut evaluation = self.compare(existing, &after, incoming, moment);
        evaluation.note_subjects(&self.context(&after, moment));
        let coverage = Coverage { snapshot: existing, is_strict: self.is_strict, is_audit: false };
        let mut report = coverage.settle(&mut evaluation);
        addons::describe(&self.context(&after, moment), &mut report);
        report.teams = teams::directory(&after, self.config).into();
        self.writer(&after, incoming).add(evaluation.faults, &mut report);
        self.with_config(report)
    }

    /// The faults before and after a change, over everything that it can affect.
    fn compare(
        &self,
        existing: &Snapshot,
        after: &Snapshot,
        incoming: &[Object],
        moment: Moment<'_>,
    ) -> Evaluation {
        let changed: BTreeSet<&ObjectRef> = incoming.iter().map(|object| &object.id).collect();
        let untouched = affected::by(&changed, after);
        let untouched = || untouched.iter().map(|&object| (None, object));
        // Of two objects that clash, the later one is judged first, and so gets the finding.
        let placed = incoming.iter().enumerate().rev().map(|(at, object)| (Some(at), object));
        let mut now = Evaluation::default();
        now.judge_objects(&self.context(after, moment), placed.chain(untouched()));

        // Most changes bring no error and touch no old fault, and need no second judging.
        let needs_history = |graded: &Graded| graded.is_error() || graded.position.is_none();
        if now.faults.iter().any(needs_history) {
            let replaced = changed.iter().filter_map(|id| Some((None, existing.get(id)?)));
            let mut before = Evaluation::default();
            before.judge_objects(&self.context(existing, moment), replaced.chain(untouched()));
            now.faults = introduced::compare(now.faults, &before.faults, &changed);
        }
        now
    }

    pub fn audit(&self, snapshot: &Snapshot) -> Report {
        self.audit_since(snapshot, snapshot)
    }

    /// An audit of `observed`, with cluster-scoped objects as `watched` has them now. Whatever is
    /// judged together with an observation stays as it was when that was made.
    pub fn audit_since(&self, watched: &Snapshot, observed: &Snapshot) -> Report {
        self.audit_and_plan(watched, observed, None)
    }

    /// An audit, with the steps of the upgrade.
    pub fn plan(&self, snapshot: &Snapshot, question: PlanQuestion) -> Report {
        self.audit_and_plan(snapshot, snapshot, Some(question))
    }

    fn audit_and_plan(
        &self,
        watched: &Snapshot,
        observed: &Snapshot,
        question: Option<PlanQuestion>,
    ) -> Report {
        let mut current = observed.clone();
        current.adopt_watched(watched);
        let path = UpgradePath::audited(observed.release, self.target);
        if let Some(target) = path.target {
            for (input, gap) in unknowns::gaps(&View::new(observed), target) {
                current.add_gap(&input, gap);
            }
        }
        let now =
            RuleContext::from(Context::new(&current, self.config, path.target, Moment::Audit));
        let then =
            RuleContext::from(Context::new(observed, self.config, path.target, Moment::Audit));

        let mut evaluation = Evaluation::default();
        let cluster_scoped =
            affected::everything(&current).filter(|object| object.id.namespace.is_none());
        evaluation.judge_objects(&now, cluster_scoped.map(|object| (None, object)));
        let namespaced =
            affected::everything(observed).filter(|object| object.id.namespace.is_some());
        evaluation.judge_objects(&then, namespaced.map(|object| (None, object)));
        evaluation.judge_cluster(&then, rules::all());
        evaluation.note_subjects(&now);

        let coverage = Coverage { snapshot: &current, is_strict: self.is_strict, is_audit: true };
        let mut report = coverage.settle(&mut evaluation);
        if self.config.is_on(pod_cannot_schedule::RULE.name)
            && let Some(roll) = then.roll()
        {
            report.unchecked.extend(beyond_the_roll(roll));
        }
        if self.config.is_on(installer_blocked::RULE.name) {
            report.unchecked.extend(untried_installer(&now, self.is_strict));
        }
        addons::describe(&then, &mut report);
        report.already_broken = already_broken::all(&then.view);
        report.unchecked.extend(unasked_cloud(observed));
        report.unchecked.extend(beyond_upgate(path));
        let pools = NodePools::of(&then);
        report.unchecked.extend(rollout::unread_settings(&pools));

        report.teams = teams::directory(&current, self.config).into();
        self.writer(&current, &[]).add(evaluation.faults, &mut report);
        report.sort();
        report.rollout = rollout::assumptions(&pools, &stalling::nodes(&then, &report.findings));
        report.plan = question.map(|question| plan::of(&then, &pools, &report.findings, question));
        let time = observed.read_at(&Input::Version).unwrap_or(self.now);
        report.audited =
            Some(Audited { cluster: None, release: path.running, target: path.target, time });
        let mut report = self.with_config(report);
        if let Some(config) = &mut report.config {
            config.notes.extend(config_use::idle_team_label(self.config, &current));
        }
        report
    }

    fn with_config(&self, report: Report) -> Report {
        Report { config: config_use::describe(self.config, self.now, &report), ..report }
    }

    pub(super) fn context<'b>(
        &'b self,
        snapshot: &'b Snapshot,
        moment: Moment<'b>,
    ) -> RuleContext<'b> {
        RuleContext::from(Context::new(snapshot, self.config, self.target, moment))
    }

    pub(super) fn writer<'b>(
        &'b self,
        snapshot: &'b Snapshot,
        incoming: &'b [Object],
    ) -> FindingWriter<'b> {
        FindingWriter { config: self.config, now: self.now, snapshot, incoming }
    }
}

fn applied(existing: &Snapshot, incoming: &[Object]) -> Snapshot {
    let mut after = existing.clone();
    for object in incoming {
        after.apply(object.clone());
    }
    after
}

/// Whether a ServiceAccount of the backend's namespace wrote the faulty webhook.
fn is_self_registered(change: &Change, fault: &Fault) -> bool {
    let webhook =
        change.object.webhooks().iter().find(|webhook| fault.part.as_ref() == Some(&webhook.name));
    let backend = webhook.and_then(|webhook| webhook.backend.service.as_ref());
    backend.is_some_and(|backend| {
        change.user.starts_with(&format!("system:serviceaccount:{}:", backend.namespace))
    })
}
