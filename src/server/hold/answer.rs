//! The finding `upgrade-held`, and how the client is told. Anyone can send a review in any user's
//! name, so an answer has verdicts and counts, and no name that the review did not.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    decide::{Decision, HoldVerdict, NoVerdict},
    subject::HeldCluster,
    triggers::Trigger,
    version::WantedVersion,
};
use crate::{
    finding::{
        Finding, Severity,
        fix::{Command, Effect, Fix, kubectl},
    },
    k8s::{identity::ObjectRef, version::KubeVersion},
    server::review::answer::{WARNING_BYTES, envelope},
    text::{self, counted, printable, shorten},
};

pub const RULE: &str = "upgrade-held";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HoldResult {
    Held,
    WouldHold,
    Overridden,
    Warned,
    Passed,
}

impl HoldResult {
    pub fn name(self) -> &'static str {
        match self {
            Self::Held => "held",
            Self::WouldHold => "would-hold",
            Self::Overridden => "overridden",
            Self::Warned => "warned",
            Self::Passed => "passed",
        }
    }
}

/// The write that is being answered.
pub struct Case<'a> {
    pub trigger: &'a Trigger,
    pub object: &'a ObjectRef,
    pub is_creation: bool,
}

pub struct HoldAnswer {
    pub outcome: HoldResult,
    pub finding: Finding,
}

impl Case<'_> {
    /// `None` if there is nothing to say. `lenience` is why nothing is denied, if nothing is.
    pub fn answer(&self, decision: Decision, lenience: Option<&str>) -> Option<HoldAnswer> {
        let subject = &self.trigger.subject;
        let warned =
            |message: String| Some(self.with(HoldResult::Warned, &message, self.audit(None)));
        let (target, verdict) = match decision {
            Decision::Free => return None,
            Decision::Patch(Ok(verdict)) if verdict.summary.errors.is_empty() => return None,
            Decision::Patch(Ok(verdict)) => {
                let errors = errors(&verdict);
                return warned(format!(
                    "A patch release is never held, but {subject} has {errors}."
                ));
            }
            Decision::Unasked(doubt) | Decision::Patch(Err(doubt)) => {
                let (reason, _) = explained(&doubt);
                return warned(format!(
                    "A patch release or a rollback is never held, but upgate could not check \
                     {subject}: {reason}."
                ));
            }
            Decision::Upgrade(target, verdict) => (target, verdict),
        };
        let (cause, advice) = match verdict {
            Ok(verdict) if verdict.summary.errors.is_empty() => {
                return Some(self.without_errors(&verdict, target));
            }
            Ok(verdict) if verdict.age.is_some() => (
                format!(" by {}", errors(&verdict)),
                "Apply each error's fix, and try again in a minute, when a new audit has seen it.",
            ),
            Ok(verdict) => {
                (format!(" by {}", errors(&verdict)), "Apply each error's fix and try again.")
            }
            Err(doubt) => {
                let (reason, advice) = explained(&doubt);
                (format!(", as there is no verdict: {reason}"), advice)
            }
        };
        let (outcome, is) = match lenience {
            None => (HoldResult::Held, "is"),
            Some(_) => (HoldResult::WouldHold, "would be"),
        };
        let but = lenience.map(|because| format!(", but for {because}")).unwrap_or_default();
        let message = format!("{} {is} held{cause}{but}.", self.upgrade(target));
        let fix = self.audit(target).say(format!(" {advice} ")).then(self.way_out());
        Some(self.with(outcome, &message, fix))
    }

    fn upgrade(&self, target: Option<KubeVersion>) -> String {
        match target {
            Some(target) => format!("The upgrade of {} to {target}", self.trigger.subject),
            None => format!("The upgrade of {}", self.trigger.subject),
        }
    }

    /// The hold denies only on proof, so a risk passes with a warning.
    fn without_errors(&self, verdict: &HoldVerdict, target: Option<KubeVersion>) -> HoldAnswer {
        let risks = &verdict.summary.risks;
        let (outcome, state) = if risks.is_empty() {
            (HoldResult::Passed, "has no errors".into())
        } else {
            let risks = counted_by_rule(risks.iter().copied(), "risk");
            (HoldResult::Warned, format!("is at risk: it has no errors, but {risks}"))
        };
        let message = format!(
            "{} {state}{}. Not checked: {}.",
            self.upgrade(target),
            as_of(verdict),
            text::list(&verdict.summary.unchecked, usize::MAX),
        );
        self.with(outcome, &message, self.audit(target))
    }

    /// It runs with the reader's own rights.
    fn audit(&self, target: Option<KubeVersion>) -> Fix {
        let mut audit = vec!["upgate".to_owned(), "audit".to_owned()];
        if let Some(target) = target {
            audit.extend(["--target-version".into(), target.to_string()]);
        }
        Fix::new("For the details, run ").run(Command::new(Effect::Reads, audit)).say(
            match self.trigger.subject {
                HeldCluster::This => ".",
                HeldCluster::Workload(_) => " on that cluster, not on this one.",
            },
        )
    }

    pub fn overridden(&self, by: &str) -> HoldAnswer {
        let subject = &self.trigger.subject;
        let message = format!("The upgrade of {subject} goes ahead unchecked, on account of {by}.");
        let fix = Fix::new("Remove that afterwards, or it lets the next upgrade through too.");
        self.with(HoldResult::Overridden, &message, fix)
    }

    fn way_out(&self) -> Fix {
        let fix = Fix::new("To upgrade anyway, ");
        if self.trigger.wanted == WantedVersion::NextRelease {
            return fix
                .say("or to a patch release, give kubeadm --ignore-preflight-errors=CreateJob.");
        }
        if self.is_creation {
            return fix.say(format!("give the object the annotation upgate.dev/allow: {RULE}."));
        }
        let mut annotate = kubectl("annotate", self.object);
        annotate.push(format!("upgate.dev/allow={RULE}"));
        fix.say("first run ").run(Command::new(Effect::NeedsDecision, annotate)).say(".")
    }

    fn with(&self, outcome: HoldResult, message: &str, fix: Fix) -> HoldAnswer {
        let finding = Finding {
            rule: RULE,
            severity: if outcome == HoldResult::Held { Severity::Error } else { Severity::Warning },
            object: self.object.clone(),
            message: printable(message).into(),
            fix,
            related: Vec::new(),
            doubt: None,
            release: self.trigger.wanted.release(),
            team: None,
            owner: None,
            source: None,
            exemption: None,
            part: None,
            position: None,
            victim_fixes: Vec::new(),
            victim_harms: Vec::new(),
            harms: Vec::new(),
            // kubeadm's Job has another name at each try.
            identity: format!("{RULE} {} {}", self.object.kind.name(), self.trigger.subject),
        };
        HoldAnswer { outcome, finding }
    }
}

/// `2 errors (a-rule, b-rule)`, from the rule of each finding.
fn counted_by_rule(rules: impl ExactSizeIterator<Item = &'static str>, noun: &str) -> String {
    format!("{} ({})", counted(rules.len(), noun), text::list(BTreeSet::from_iter(rules), 5))
}

fn errors(verdict: &HoldVerdict) -> String {
    counted_by_rule(verdict.summary.errors.values().copied(), "error") + &as_of(verdict)
}

fn as_of(verdict: &HoldVerdict) -> String {
    verdict.age.map(|age| format!(" in the audit of {} s ago", age.as_secs())).unwrap_or_default()
}

/// The reason, and when to try again.
fn explained(doubt: &NoVerdict) -> (String, &'static str) {
    match doubt {
        NoVerdict::StillRunning => ("its audit is not done yet".into(), "Try again in a minute."),
        NoVerdict::Unreachable => (
            "its API server could not be read".into(),
            "The gate's log says why. Try again once that is mended.",
        ),
        NoVerdict::WorkloadClustersOff => {
            ("the chart's workloadClusters is off".into(), "Try again once that is turned on.")
        }
        NoVerdict::UnreadableVersion(text) => (
            format!("upgate cannot tell which release {text:?} is"),
            "Try again with the version spelled out.",
        ),
        NoVerdict::UnknownRelease => {
            ("this upgate does not know that release".into(), "Try again with a newer upgate.")
        }
        NoVerdict::ReleaseBeforeTables => (
            "its audit found no error, but that release is older than upgate's tables".into(),
            "Read that release's notes for what it removes.",
        ),
        NoVerdict::LeftOut(what) => (
            format!("its audit found no error, but left out {what}"),
            "Try again once the gate can read all of that.",
        ),
    }
}

impl HoldAnswer {
    pub fn review(&self, uid: &str) -> Value {
        let mut response = json!({
            "uid": uid,
            "allowed": self.outcome != HoldResult::Held,
            "auditAnnotations": {self.outcome.name(): self.finding.message},
        });
        let message = format!("upgate: {}", self.finding);
        if self.outcome == HoldResult::Held {
            response["status"] = json!({"code": 403, "reason": "Forbidden", "message": message});
        } else {
            response["warnings"] = json!([shorten(&message, WARNING_BYTES)]);
        }
        envelope(response)
    }
}
