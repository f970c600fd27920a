//! The teams that have findings, each with a link to its own.

use maud::{Markup, html};

use super::pieces::folded;
use crate::report::digest::Digest;

/// One team's list would only repeat the page.
pub fn list(digest: &Digest<'_>) -> Markup {
    if digest.teams.len() < 2 {
        return html! {};
    }
    let lines = digest.teams.iter().map(|list| {
        html! {
            p { a href="#findings" data-team=(list.team) { (list.team) } ": " (list.summary()) }
        }
    });
    folded(lines.collect(), "teams")
}
