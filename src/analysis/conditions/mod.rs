//! Evaluates `matchConditions` on a request that is known only in part.

mod compile;
pub mod fields;

use std::{cell::RefCell, collections::HashMap};

use cel::{Context, ExecutionError};
use serde_json::json;

use self::{
    compile::{Compiled, ENV, compile, variable},
    fields::{Answer, Question, User, identities},
};
use super::requests::request::Request;

#[derive(Clone, Debug, PartialEq)]
pub enum ConditionResult {
    Is(bool),
    /// It is certain to raise an error, because the request lacks what this asks for.
    Raises(Question),
    /// It depends on more than is known.
    Unknown,
}

/// Compiles each expression once.
#[derive(Default)]
pub struct ConditionEvaluator(RefCell<HashMap<String, Option<Compiled>>>);

impl ConditionEvaluator {
    pub fn evaluate(&self, source: &str, request: &Request) -> ConditionResult {
        let mut cache = self.0.borrow_mut();
        let Some(compiled) = cache.entry(source.into()).or_insert_with(|| compile(source)) else {
            return ConditionResult::Unknown;
        };
        let users = identities(request.actor);
        let outcomes = users.iter().map(|user| run(compiled, request, user));
        // The result holds only if it is the same for every identity that the actor may have.
        let agreed = |one, other| if one == other { one } else { ConditionResult::Unknown };
        outcomes.reduce(agreed).unwrap_or(ConditionResult::Unknown)
    }
}

fn run(compiled: &Compiled, request: &Request, user: &User) -> ConditionResult {
    let mut context = Context::with_env(ENV.clone());
    let mut is_all_known = !compiled.is_open;
    for (index, question) in compiled.questions.iter().enumerate() {
        let holder = match question.answer(request, user) {
            Answer::Unknown => None,
            Answer::Absent => Some(json!({})),
            Answer::Is(value) => Some(json!({variable(index): value})),
        };
        let is_bound =
            holder.is_some_and(|holder| context.add_variable(variable(index), holder).is_ok());
        is_all_known &= is_bound;
    }
    match context.resolve(&compiled.expression) {
        Ok(cel::Value::Bool(answer)) => ConditionResult::Is(answer),
        // With `&&` or `||`, an operand that is not known might have outweighed the error.
        Err(ExecutionError::NoSuchKey(key)) if is_all_known || !compiled.forgives_errors => {
            let mut questions = compiled.questions.iter().enumerate();
            let asked = questions.find(|(index, _)| variable(*index) == *key);
            asked.map_or(ConditionResult::Unknown, |(_, question)| {
                let null_root = question.null_root(request).map(Question::Within);
                ConditionResult::Raises(null_root.unwrap_or_else(|| question.clone()))
            })
        }
        _ => ConditionResult::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        analysis::{
            conditions::compile::{MAX_LENGTH, MAX_NESTING},
            requests::{
                shapes::{NODE, POD, POD_DELETION},
                table::first_shaped,
            },
        },
        k8s::request::Shape,
    };

    fn on(shape: Shape, source: &str) -> ConditionResult {
        ConditionEvaluator::default().evaluate(source, &first_shaped(shape))
    }

    #[test]
    fn what_is_known_of_the_request_is_decided() {
        for (shape, source, expected) in [
            (POD, "request.namespace != 'kube-system'", false),
            (POD, "!('system:nodes' in request.userInfo.groups)", true),
            (POD, "request.userInfo.groups.exists(g, g.startsWith('system:'))", true),
            (POD, "has(object.metadata.labels) && 'a' in object.metadata.labels", false),
            (POD, "object.spec.hostNetwork && request.resource.resource == 'nodes'", false),
            (POD, "object.spec.hostNetwork || oldObject == null", true),
            (POD, "has(request.subResource)", false),
            (POD_DELETION, "object != null && object.spec.hostNetwork", false),
            (
                NODE,
                "has(object.metadata.labels) && 'kubernetes.io/arch' in object.metadata.labels",
                true,
            ),
            (NODE, "object.metadata.labels['kubernetes.io/os'] == 'windows'", false),
            (NODE, "has(object.metadata.labels.pool)", false),
            (NODE, "request.namespace == 'a' && request.operation == 'DELETE'", false),
        ] {
            assert_eq!(on(shape, source), ConditionResult::Is(expected), "{source}");
        }
    }

    #[test]
    fn reading_what_the_request_lacks_raises_an_error() {
        for (shape, source, missing) in [
            (NODE, "request.namespace != 'kube-system'", "request.namespace"),
            (NODE, "!(request.namespace in ['a', 'b']) && !request.dryRun", "request.namespace"),
            (NODE, "object.metadata.labels.pool == 'a'", "the label pool"),
            (POD, "object.metadata.labels['x'] == 'y'", "the label x"),
            (POD, "'x' in object.metadata.labels", "object.metadata.labels"),
            (POD, "oldObject.spec.nodeName != ''", "a field of oldObject"),
            (POD_DELETION, "has(object.metadata.labels)", "a field of object"),
        ] {
            let ConditionResult::Raises(question) = on(shape, source) else { panic!("{source}") };
            assert_eq!(question.to_string(), missing);
        }
    }

    #[test]
    fn the_rest_is_unknown() {
        for (shape, source) in [
            (POD, "!has(object.spec.hostNetwork)"),
            (POD, "!has(object.metadata.annotations)"),
            (POD, "'annotations' in object.metadata"),
            (POD, "request.userInfo.username.startsWith('system:serviceaccount:')"),
            (POD, "!authorizer.group('').resource('pods').check('create').allowed()"),
            (POD, "[{'kind': 'x'}].all(object, object.kind == 'Pod')"),
            (POD, "not CEL at all"),
            (NODE, "object.metadata.labels['kubernetes.io/arch'] == 'arm64'"),
            (NODE, "object.metadata.labels['topology.kubernetes.io/zone'] == 'a'"),
            // The other side may outweigh the error.
            (NODE, "request.namespace == 'a' && object.spec.unschedulable"),
            (NODE, "object.spec.unschedulable || request.namespace == 'a'"),
            (NODE, "request.namespace == 'a' || 'A'.lowerAscii() == 'a'"),
            (NODE, "request.namespace == 'a' && request.options.kind == 'b'"),
        ] {
            assert_eq!(on(shape, source), ConditionResult::Unknown, "{source}");
        }
    }

    #[test]
    fn the_deepest_accepted_expression_fits_an_ordinary_stack() {
        let nested = |depth: usize| format!("{}true{}", "!(".repeat(depth), ")".repeat(depth));
        assert_eq!(on(POD, &nested(usize::from(MAX_NESTING))), ConditionResult::Is(true));
        assert_eq!(on(POD, &nested(usize::from(MAX_NESTING) + 2)), ConditionResult::Unknown);
    }

    #[test]
    fn costly_expressions_are_unknown_without_being_run() {
        let list = format!("[{}1]", "1,".repeat(200));
        for source in [
            format!("{}true{}", "(".repeat(3000), ")".repeat(3000)),
            format!("{}true", "!(".repeat(3000)),
            format!("1{} > 0", "+1".repeat(3000)),
            format!("'{}' != ''", "a".repeat(MAX_LENGTH)),
            format!("{list}.all(a, {list}.all(b, {list}.all(c, true)))"),
            format!("['a']{}.size() == 1", ".map(s, s+s+s+s+s+s)".repeat(20)),
        ] {
            assert_eq!(on(POD, &source), ConditionResult::Unknown);
        }
    }
}
