//! Rewrites a match condition so that it reads what a request lacks as empty, and raises no error.

use crate::analysis::conditions::fields::{LABELS, Question};

/// `None` if the expression does not spell the question in a way that is known here.
pub fn guarded(expression: &str, missing: &Question) -> Option<String> {
    let has_label = |key: &str| format!("has({LABELS}) && '{key}' in {LABELS}");
    let replacements = match missing {
        // The webhook's rules ask for this operation, so the webhook is called.
        Question::Within(root) => return Some(format!("{root} == null || ({expression})")),
        Question::Has(_) => return None,
        Question::Value(path) => {
            let empty = if *path == LABELS { "{}" } else { "''" };
            vec![(path.to_string(), format!("(has({path}) ? {path} : {empty})"))]
        }
        Question::Label(key) | Question::HasLabel(key) if key.contains(['\'', '"', '\\']) => {
            return None;
        }
        Question::Label(key) => {
            let value = format!("({} ? {LABELS}['{key}'] : '')", has_label(key));
            let spellings = [format!("['{key}']"), format!("[\"{key}\"]"), format!(".{key}")];
            spellings.map(|index| (format!("{LABELS}{index}"), value.clone())).into()
        }
        Question::HasLabel(key) => {
            let spellings = [
                format!("'{key}' in {LABELS}"),
                format!("\"{key}\" in {LABELS}"),
                format!("has({LABELS}.{key})"),
            ];
            spellings.map(|test| (test, format!("({})", has_label(key)))).into()
        }
    };
    let mut repaired = expression.to_owned();
    for (old, new) in &replacements {
        repaired = replace_whole(&repaired, old, new);
    }
    (repaired != expression).then_some(repaired)
}

/// Leaves alone what is part of a longer name, or the argument of `has`.
fn replace_whole(text: &str, old: &str, new: &str) -> String {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let mut replaced = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(old) {
        let before = &text[..start];
        let after = &text[start + old.len()..];
        let is_part = before.ends_with(is_name) || after.starts_with(is_name);
        if !is_part && !before.trim_end().ends_with("has(") {
            replaced.extend([&text[copied..start], new]);
            copied = start + old.len();
        }
    }
    replaced + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::{
        conditions::{ConditionEvaluator, ConditionResult},
        requests::{
            shapes::{NODE, POD, POD_DELETION},
            table::first_shaped,
        },
    };

    #[test]
    fn a_repaired_condition_keeps_its_meaning() {
        for (shape, source, expected) in [
            (NODE, "request.namespace != 'kube-system'", true),
            (NODE, "request.namespace.startsWith('team-')", false),
            (NODE, "has(request.namespace) || request.namespace == 'a'", false),
            (NODE, "object.metadata.labels[\"pool\"] != 'system'", true),
            (POD, "object.metadata.labels.inject == 'on'", false),
            (POD, "!('skip' in object.metadata.labels)", true),
            (POD, "!has(object.metadata.labels.skip)", true),
            (POD_DELETION, "object.spec.hostNetwork", true),
        ] {
            let evaluate =
                |source| ConditionEvaluator::default().evaluate(source, &first_shaped(shape));
            let ConditionResult::Raises(missing) = evaluate(source) else { panic!("{source}") };
            let repaired = guarded(source, &missing).unwrap();
            assert_eq!(evaluate(&repaired), ConditionResult::Is(expected), "{repaired}");
        }
    }

    #[test]
    fn a_spelling_that_is_not_known_is_left_alone() {
        let missing = Question::Label("a".into());
        assert_eq!(guarded("object.metadata.labels[ 'a' ] == 'b'", &missing), None);
        assert_eq!(guarded("object.metadata.labels.ab == 'b'", &missing), None);
    }
}
