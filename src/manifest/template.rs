//! Tells an unrendered Helm template from YAML that is simply wrong.

use std::ops::Range;

use super::{error::Problem, section::Section, yaml};

pub const UNRENDERED: &str = "this is an unrendered Helm template; render it first: \
    helm template CHART --include-crds | upgate check -";

/// Blames a template action only if the syntax error goes away with the actions. Annotations and
/// ConfigMaps hold other programs' templates, which are plain text to YAML.
pub fn explain(section: &Section, error: Problem) -> Problem {
    let actions = actions(&section.text);
    let lines = actions.iter().map(|action| section.line_at(action.start));
    let Some(line) = lines.take_while(|&line| line <= error.line).last() else { return error };
    match yaml::parse_text(&without(&section.text, &actions), section.first_line) {
        Err(remaining)
            if remaining.line == error.line && error.cause.starts_with(&remaining.cause) =>
        {
            error
        }
        _ => Problem::new(line, UNRENDERED),
    }
}

/// The text as YAML can read it, with everything else in its place.
pub fn without_actions(text: &str) -> String {
    without(text, &actions(text))
}

/// Where each `{{ … }}` is.
fn actions(text: &str) -> Vec<Range<usize>> {
    let mut from = 0;
    let next = || {
        let start = from + text[from..].find("{{")?;
        from = start + text[start..].find("}}")? + 2;
        Some(start..from)
    };
    std::iter::from_fn(next).collect()
}

/// Turns an action that begins a line into a comment and any other into a word, moving nothing.
fn without(text: &str, actions: &[Range<usize>]) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut from = 0;
    for action in actions {
        let before = &text[from..action.start];
        let begins_line = match before.trim_end_matches(' ') {
            "" => from == 0,
            before => before.ends_with('\n'),
        };
        let filler = if begins_line { '#' } else { 'x' };
        plain.push_str(before);
        let blank = |byte| if b"\r\n".contains(&byte) { char::from(byte) } else { filler };
        plain.extend(text[action.clone()].bytes().map(blank));
        from = action.end;
    }
    plain + &text[from..]
}
