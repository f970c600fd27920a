//! A rule: its documentation, its example and its check.

use super::rule_context::RuleContext;
use crate::{
    analysis::fault::Fault,
    finding::Severity,
    k8s::{identity::Kind, object::Object},
};

pub struct Rule {
    pub name: &'static str,
    pub severity: Severity,
    pub summary: &'static str,
    pub what: &'static str,
    pub why: &'static str,
    pub example: Example,
    pub check: Check,
}

type ObjectCheck = fn(&RuleContext<'_>, &Object) -> Vec<Fault>;

pub enum Check {
    /// Judges one object of these kinds. An install can have several of one name, of which the
    /// view has the last.
    Object(&'static [Kind], ObjectCheck),
    /// Judges each incoming object, whatever its kind, and in an audit the cluster as a whole.
    /// Admission runs neither.
    Install { object: ObjectCheck, live: Option<fn(&RuleContext<'_>) -> Vec<Fault>> },
    /// Judges the running cluster, in an audit only.
    Live(fn(&RuleContext<'_>) -> Vec<Fault>),
    /// The server raises it itself, from the findings of other rules.
    Server,
}

pub enum Example {
    /// YAML, which is also the rule's test fixture.
    Manifests {
        config: &'static str,
        existing: &'static str,
        bad: &'static str,
        good: &'static str,
    },
    /// Two states of a cluster, in words. A test in the rule's file builds them.
    Cluster { bad: &'static str, good: &'static str },
}
