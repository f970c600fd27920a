//! Decides, as the API server would, whether a webhook is called for a request. It mirrors
//! `ShouldCallHook` in
//! <https://github.com/kubernetes/kubernetes/blob/v1.34.1/staging/src/k8s.io/apiserver/pkg/admission/plugin/webhook/generic/webhook.go>.

use crate::{
    analysis::{
        conditions::{
            ConditionEvaluator, ConditionResult,
            fields::{LABELS, Question},
        },
        requests::request::Request,
    },
    k8s::{
        labels::{KnownLabels, Selector},
        request::Shape,
        webhook::{RuleWithOperations, Webhook},
    },
    text,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Match {
    No,
    /// Says what could not be decided.
    Maybe(String),
    Yes,
    /// The call fails before it is made.
    Raises(Raised),
}

/// An error in a match condition.
#[derive(Clone, Debug, PartialEq)]
pub struct Raised {
    pub condition: String,
    pub missing: Question,
}

impl Raised {
    /// Whether every request of the same shape lacks that, whatever its labels.
    pub fn is_structural(&self) -> bool {
        !matches!(
            self.missing,
            Question::Label(_) | Question::HasLabel(_) | Question::Value(LABELS)
        )
    }
}

impl Match {
    /// A miss outweighs an error, so any doubt does too.
    fn and(self, next: impl FnOnce() -> Match) -> Match {
        if self == Match::No {
            return self;
        }
        match (self, next()) {
            (_, Match::No) => Match::No,
            (doubt @ Match::Maybe(_), _) | (_, doubt @ Match::Maybe(_)) => doubt,
            (Match::Yes, other) | (other, _) => other,
        }
    }
}

pub fn matches(webhook: &Webhook, request: &Request, conditions: &ConditionEvaluator) -> Match {
    if !covers(webhook, request.shape) {
        return Match::No;
    }
    let in_namespace = request.namespace.as_ref().map_or(Match::Yes, |namespace| {
        let owner = || format!("namespace {}", namespace.name);
        selects(&webhook.namespace_selector, &namespace.labels, owner)
    });
    let selected = in_namespace.and(|| {
        let owner = || format!("the {}", request.shape.kind);
        selects(&webhook.object_selector, request.object_labels(), owner)
    });
    let called = webhook.match_conditions.iter().fold(selected, |so_far, condition| {
        so_far.and(|| match conditions.evaluate(&condition.expression, request) {
            ConditionResult::Is(true) => Match::Yes,
            ConditionResult::Is(false) => Match::No,
            ConditionResult::Raises(missing) => {
                Match::Raises(Raised { condition: condition.name.clone(), missing })
            }
            ConditionResult::Unknown => Match::Maybe(format!(
                "its match condition {:?} cannot be evaluated ahead of the request",
                condition.name
            )),
        })
    });
    called.and(|| request.doubt.clone().map_or(Match::Yes, Match::Maybe))
}

pub fn covers(webhook: &Webhook, shape: Shape) -> bool {
    webhook.rules.iter().any(|rule| rule_covers(rule, shape))
}

pub fn rule_covers(rule: &RuleWithOperations, shape: Shape) -> bool {
    let lists = |entries: &[String], wanted: &str| {
        entries.iter().any(|entry| entry == "*" || entry == wanted)
    };
    rule.resources.iter().any(|entry| shape.is_covered_by(entry))
        && lists(&rule.api_groups, shape.group)
        && lists(&rule.api_versions, "v1")
        && lists(&rule.operations, shape.operation.name())
        && rule.scope.as_deref().is_none_or(|scope| scope == "*" || scope == shape.scope())
}

fn selects(selector: &Selector, known: &KnownLabels, owner: impl FnOnce() -> String) -> Match {
    match selector.decide(known) {
        Some(true) => Match::Yes,
        Some(false) => Match::No,
        None => {
            let keys = text::list(selector.keys_outside(&known.labels), 3);
            Match::Maybe(format!("it turns on the label {keys} of {}, which is not known", owner()))
        }
    }
}
