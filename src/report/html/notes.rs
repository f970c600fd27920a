//! What the page says besides its findings.

use maud::{Markup, html};

use super::{
    fixes::{self, ClusterFix},
    pieces::folded,
};
use crate::report::{
    digest::Digest,
    notes::{GapRemedy, Note, Topic},
};

/// For the topics whose notes are only text.
pub fn lines(digest: &Digest<'_>, topic: Topic) -> Markup {
    folded(digest.notes_on(topic).map(|note| html! { p { (note.text) } }).collect(), "lines")
}

/// For the topics whose notes are about a rule or a subject.
pub fn definitions(digest: &Digest<'_>, topics: &[Topic]) -> Markup {
    let notes: Vec<_> = topics.iter().flat_map(|&topic| digest.notes_on(topic)).collect();
    html! {
        @if !notes.is_empty() {
            dl.notes {
                @for note in notes { div { dt { (term(note)) } dd { (note.text) (remedy(note)) } } }
            }
        }
    }
}

fn term(note: &Note<'_>) -> String {
    let rules = note.rules.join(", ");
    match &note.subject {
        Some(subject) if rules.is_empty() => subject.clone(),
        Some(subject) => format!("{rules} on {subject}"),
        None => format!("Skipped: {rules}"),
    }
}

fn remedy(note: &Note<'_>) -> Markup {
    let copies: Vec<ClusterFix<'_>> = (note.remedies.iter())
        .filter_map(|GapRemedy { cluster, fix }| Some(ClusterFix { cluster: (*cluster)?, fix }))
        .collect();
    html! { @if let Some(first) = note.remedies.first() { (fixes::render(&first.fix, &copies)) } }
}
