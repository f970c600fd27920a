//! What a snapshot's gaps mean for the rules that read it.

use super::evaluation::Evaluation;
use crate::{
    analysis::{installer, provider, requests::kubeadm, rollout::roll::Roll},
    finding::report::{Report, Skipped, Unchecked},
    k8s::{identity::Kept, version::KubeVersion},
    knowledge::upgrade_path::UpgradePath,
    rules::{
        self,
        rollout::{pod_cannot_schedule, workload_goes_down},
        rule_context::RuleContext,
    },
    snapshot::{
        Snapshot,
        inputs::{Gap, GapCause, Input},
        view::View,
    },
    text::{list, printable},
};

const MOST_WORKLOADS_NAMED: usize = 5;
const MOST_REFUSERS_NAMED: usize = 10;

fn skips_rules(gap: &Gap) -> bool {
    matches!(gap.cause, GapCause::Failed | GapCause::Refused)
}

/// Missing objects look like absent ones, and some rules find fault with an absence. Any other
/// input that is missing only makes for fewer findings.
fn misleads(input: &Input) -> bool {
    match input {
        Input::Objects(kind) => matches!(kind.kept(), Kept::Watched | Kept::Listed),
        other => *other == Input::Version,
    }
}

pub struct Coverage<'a> {
    pub snapshot: &'a Snapshot,
    pub is_strict: bool,
    /// An audit answers for every gap, and a check for those that its rules ran into.
    pub is_audit: bool,
}

impl Coverage<'_> {
    /// Drops the faults that may come from a gap. Returns a report of what was not judged.
    pub fn settle(&self, evaluation: &mut Evaluation) -> Report {
        let mut report = Report::default();
        self.skip_rules(evaluation, &mut report);
        for (input, gap) in self.snapshot.gaps() {
            self.list_gap(input, gap, evaluation, &mut report);
        }
        for object in self.snapshot.objects() {
            if let Some(reason) = object.unreadable.as_deref() {
                let gap = Gap {
                    subject: object.id.to_string(),
                    reason: reason.into(),
                    cause: GapCause::Unreadable,
                };
                self.list_gap(
                    &Input::Objects(object.id.kind.clone()),
                    &gap,
                    evaluation,
                    &mut report,
                );
            }
        }
        report
    }

    /// Lists the rules that read an input with a gap, and the inputs that nobody has tried to read.
    fn skip_rules(&self, evaluation: &mut Evaluation, report: &mut Report) {
        for rule in rules::all() {
            let Some(reads) = evaluation.reads.get(rule.name) else { continue };
            let gap_in = |input| self.snapshot.gaps_in(input).iter().find(|gap| skips_rules(gap));
            if let Some(gap) = reads.needed.iter().find_map(gap_in) {
                let reason = printable(&gap.reason).into();
                report.skipped.push(Skipped { rule: rule.name, reason, cause: gap.cause });
            }
            if reads.needed.iter().any(|input| misleads(input) && gap_in(input).is_some()) {
                evaluation.faults.retain(|graded| graded.rule.name != rule.name);
            }
            let is_untried = |input: &&Input| {
                self.snapshot.read_at(input).is_none() && self.snapshot.gaps_in(input).is_empty()
            };
            let asked_for = reads.needed.iter().chain(&reads.consulted);
            report.wanted.extend(asked_for.filter(is_untried).cloned());
        }
    }

    fn list_gap(&self, input: &Input, gap: &Gap, evaluation: &Evaluation, report: &mut Report) {
        let is_needed = evaluation.reads.values().any(|reads| reads.needed.contains(input));
        if !(self.is_audit || is_needed || *input == Input::GateConfig) {
            return;
        }
        if gap.cause == GapCause::Refused {
            report.refused.push(input.clone());
        }
        let is_listed_as_skipped = is_needed && skips_rules(gap);
        if !is_listed_as_skipped {
            report.unchecked.push(Unchecked {
                subject: printable(&gap.subject).into(),
                reason: printable(&gap.reason).into(),
                rules: readers_of(input, evaluation),
                topic: input.to_string(),
                cause: gap.cause,
                blocks_verdict: gap.cause.blocks_verdict(self.is_strict),
            });
        }
    }
}

/// `None` for an input that bears on every rule, though none reads it.
fn readers_of(input: &Input, evaluation: &Evaluation) -> Option<Vec<&'static str>> {
    if matches!(input, Input::Dump | Input::GateConfig) {
        return None;
    }
    let readers = (evaluation.reads.iter())
        .filter(|(_, reads)| reads.needed.contains(input) || reads.consulted.contains(input));
    Some(readers.map(|(&rule, _)| rule).collect())
}

/// Something that no access would let upgate check.
pub fn entry(subject: &str, reason: &str, blocks_verdict: bool) -> Unchecked {
    Unchecked {
        rules: None,
        topic: subject.into(),
        subject: subject.into(),
        reason: printable(reason).into(),
        cause: GapCause::Unknowable,
        blocks_verdict,
    }
}

/// The workloads that the simulated roll could not judge.
pub fn beyond_the_roll(roll: &Roll) -> Vec<Unchecked> {
    let on_scheduling = |reason: &str, blocks_verdict| Unchecked {
        rules: Some(vec![pod_cannot_schedule::RULE.name, workload_goes_down::RULE.name]),
        ..entry("scheduling", reason, blocks_verdict)
    };
    let mut all = Vec::new();
    if !roll.too_costly.is_empty() {
        let workloads = list(&roll.too_costly, MOST_WORKLOADS_NAMED);
        let reason = format!(
            "the roll was played without {workloads}, whose placement rules are past upgate's \
             bound; give them fewer or narrower selectors"
        );
        all.push(on_scheduling(&reason, true));
    }
    if !roll.not_modelled.is_empty() {
        let workloads = list(&roll.not_modelled, MOST_WORKLOADS_NAMED);
        let reason =
            format!("another scheduler, or a resource claim, places the pods of {workloads}");
        all.push(on_scheduling(&reason, false));
    }
    all
}

pub fn untried_installer(context: &RuleContext<'_>, is_strict: bool) -> Option<Unchecked> {
    let refusers = list(installer::untried_refusers(context), MOST_REFUSERS_NAMED);
    let reason =
        format!("{refusers} could refuse them; --rehearse tries them, as an administrator");
    let is_kubeadm = kubeadm::settings(&context.view).is_some();
    let subject = if is_kubeadm { "kubeadm's writes" } else { "the Plans' pods" };
    let entry = Unchecked { cause: GapCause::NotAsked, ..entry(subject, &reason, is_strict) };
    (!refusers.is_empty()).then_some(entry)
}

/// For the gate, a dump, an older file, or a kubeconfig that some other tool wrote.
pub fn unasked_cloud(snapshot: &Snapshot) -> Option<Unchecked> {
    if snapshot.read_at(&Input::Cloud).is_some() || !snapshot.gaps_in(&Input::Cloud).is_empty() {
        return None;
    }
    let provider = provider::of(&View::new(snapshot));
    let reason = format!(
        "`upgate audit` asks {} through a kubeconfig that `{}` wrote",
        provider.name,
        provider.writes_kubeconfig.as_ref()?
    );
    Some(entry(&Input::Cloud.to_string(), &reason, false))
}

/// The hops of an audit that lie outside upgate's tables, or at their edge.
pub fn beyond_upgate(path: UpgradePath) -> Vec<Unchecked> {
    let mut all = Vec::new();
    let mut known = KubeVersion::known();
    let (Some(target), Some(oldest), Some(newest)) = (path.target, known.next(), known.next_back())
    else {
        return all;
    };
    if let Some(first_hop) = path.hops().first().filter(|&&hop| hop < oldest) {
        let reason = format!(
            "upgate knows what each release drops only from {oldest} on; read the release notes \
             of the ones before it"
        );
        all.push(entry(&format!("Kubernetes {first_hop}"), &reason, true));
    }
    if newest < target {
        let reason =
            format!("this upgate knows the releases up to {newest}; a newer one would add it");
        all.push(entry(&format!("Kubernetes {target}"), &reason, true));
    } else if target.is_known_from_notes_alone() {
        let reason = "upgate has only the notes and plans from before its release";
        all.push(entry(&format!("late changes in Kubernetes {target}"), reason, false));
    }
    all
}
