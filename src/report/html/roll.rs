//! The roll as a picture: a square for each node, by pool.

use maud::{Markup, html};

use crate::{
    finding::report::{AssumedRoll, Report, Verdict},
    text::{counted, list},
};

/// A larger pool is drawn to scale.
const MOST_SQUARES: usize = 60;
const MOST_NAMED: usize = 5;

pub fn picture(report: &Report) -> Markup {
    let verdict = report.verdict();
    html! {
        @if !report.rollout.is_empty() {
            ol.cards { @for pool in &report.rollout { (card(pool, verdict)) } }
        }
    }
}

fn card(pool: &AssumedRoll, verdict: Verdict) -> Markup {
    let squares = MOST_SQUARES.min(pool.nodes);
    let to_scale = |nodes: &[String]| (nodes.len() * squares).div_ceil(pool.nodes.max(1));
    let stalling = to_scale(&pool.stalls_at);
    let at_risk = to_scale(&pool.may_stall_at);
    // An error can be felt at any node that its pods move to, and a gap can hide one anywhere.
    let others_are_clear = verdict <= Verdict::AtRisk;
    let words = caption(pool, verdict);
    html! {
        li {
            h3 { (pool.pool) ": " (counted(pool.nodes, "node")) ", " (pool.strategy) }
            div.nodes role="img" aria-label=(words) {
                @for square in 0..squares {
                    @if square < stalling { span.error { "✕" } }
                    @else if square < stalling + at_risk { span.warning { "!" } }
                    @else if others_are_clear { span.safe {} }
                    @else { span.unknown {} }
                }
            }
            p { (words) }
            (every_node("stalls", &pool.stalls_at))
            (every_node("may stall", &pool.may_stall_at))
        }
    }
}

/// The caption names only the first few.
fn every_node(verb: &str, nodes: &[String]) -> Markup {
    html! {
        @if nodes.len() > MOST_NAMED {
            details {
                summary { "All " (nodes.len()) " nodes at which it " (verb) }
                (nodes.join(", "))
            }
        }
    }
}

fn caption(pool: &AssumedRoll, verdict: Verdict) -> String {
    let mut sentences = Vec::new();
    if !pool.stalls_at.is_empty() {
        sentences.push(format!("It stalls at {}.", list(&pool.stalls_at, MOST_NAMED)));
    }
    if !pool.may_stall_at.is_empty() {
        sentences.push(format!("It may stall at {}.", list(&pool.may_stall_at, MOST_NAMED)));
    }
    match verdict {
        Verdict::CannotTell => {
            sentences.push("upgate could not check all that could stall it.".into())
        }
        Verdict::DoNotUpgrade if pool.stalls_at.is_empty() => {
            sentences
                .push("No node is known to stall, but the errors must be mended first.".into());
        }
        _ if sentences.is_empty() => sentences.push("Nothing stalls it.".into()),
        _ => {}
    }
    sentences.join(" ")
}
