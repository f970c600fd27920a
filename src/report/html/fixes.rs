//! A fix, with its commands. Nothing else on the page has the class `paste`, and so a Copy button:
//! a name or a quoted message stays text, whatever it looks like.

use maud::{Markup, html};

use super::pieces::folded;
use crate::{
    finding::fix::{Command, Effect, Fix, Piece},
    report::paragraphs::{Paragraph, paragraphs},
    text::printable,
};

/// One cluster's copy of a fix, whose commands reach that cluster.
pub struct ClusterFix<'a> {
    pub cluster: &'a str,
    pub fix: &'a Fix,
}

/// In a fleet, `copies` has one for each cluster. A fix with commands then stands whole under each
/// cluster's name, since its sentences say when to run which.
pub fn render(fix: &Fix, copies: &[ClusterFix<'_>]) -> Markup {
    if copies.is_empty() || fix.main_command().is_none() {
        return whole(fix);
    }
    // The page's filter hides those of the other clusters once one is chosen.
    let blocks = copies.iter().map(|copy| {
        let cluster = printable(copy.cluster);
        html! {
            div.for-cluster data-part=(cluster) {
                p.place { "In " (cluster) ":" }
                (whole(copy.fix))
            }
        }
    });
    folded(blocks.collect(), "clusters")
}

fn whole(fix: &Fix) -> Markup {
    html! {
        @for paragraph in paragraphs(fix) {
            @match paragraph {
                Paragraph::Prose(words) => (prose(&words)),
                Paragraph::Command(line) => (command(line)),
            }
        }
    }
}

fn prose(words: &Fix) -> Markup {
    html! {
        p {
            @for piece in words.pieces() {
                @match piece {
                    Piece::Words(words) => (words),
                    Piece::Snippet(snippet) => code.paste { (snippet) },
                    Piece::Command(_) => {},
                }
            }
        }
    }
}

fn command(command: &Command) -> Markup {
    let (class, caution) = match (command.effect, &command.contested_by) {
        (Effect::Destroys, _) => {
            ("error", "Destructive: it deletes something, ends a protection or costs downtime.")
        }
        (Effect::NeedsDecision, _) => ("warning", "Not ready to run: fill it in, or decide first."),
        (_, Some(_)) => ("warning", "Its owner would undo this, or fail on it: change the source."),
        (Effect::Changes | Effect::Reads, None) => ("plain", ""),
    };
    html! {
        div.command.(class) {
            @if !caution.is_empty() { strong { (caution) } }
            pre.paste { (command) }
        }
    }
}
