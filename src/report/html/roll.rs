//! The roll as a picture: a square for each node, by pool.

use maud::{Markup, html};

use crate::{
    finding::report::{AssumedRoll, Report},
    text::{counted, list},
};

/// A larger pool is drawn to scale.
const MOST_SQUARES: usize = 60;

pub fn picture(report: &Report) -> Markup {
    html! {
        @if !report.rollout.is_empty() {
            ol.cards { @for own in &report.rollout { (pool(own)) } }
        }
    }
}

fn pool(AssumedRoll { pool, nodes, strategy, stalls_at, .. }: &AssumedRoll) -> Markup {
    let squares = MOST_SQUARES.min(*nodes);
    let stalled = (stalls_at.len() * squares).div_ceil(*nodes.max(&1));
    let words = match stalls_at.len() {
        0 => "No error stalls it.".into(),
        _ => format!("It stalls at {}.", list(stalls_at, 5)),
    };
    html! {
        li {
            h3 { (pool) ": " (counted(*nodes, "node")) ", " (strategy) }
            div.nodes role="img" aria-label=(words) {
                @for nth in 0..squares {
                    @if nth < stalled { span.error { "✕" } } @else { span.safe {} }
                }
            }
            p { (words) }
        }
    }
}
