//! The sections of a plan: a timeline, and then each step.

use maud::{Markup, html};

use super::{
    fixes::{self, ClusterFix},
    pieces::folded,
};
use crate::{
    finding::{Finding, time_range::TimeRange},
    report::{
        digest::DigestEntry,
        plan::{
            outline::{ClusterPlan, NumberedStep, Outline},
            words::{self, Remark},
        },
    },
    text::printable,
};

/// Of the workloads that go down in one roll. The JSON has them all.
const MOST_NAMED: usize = 200;

pub fn sections(outline: &Outline<'_, '_>) -> Markup {
    html! {
        @if !outline.shared.is_empty() {
            section {
                h2 { (words::SHARED_HEADING) }
                @for (position, entry) in outline.shared.iter().enumerate() {
                    (shared_fix(position + 1, entry))
                }
            }
        }
        @for (position, cluster) in outline.clusters.iter().enumerate() {
            (PlanSection { outline, cluster, position }.render())
        }
    }
}

fn shared_anchor(number: usize) -> String {
    format!("shared-{number}")
}

fn shared_fix(number: usize, entry: &DigestEntry<'_>) -> Markup {
    let occurrences = entry.occurrences.iter();
    let copies = occurrences.map(|each| ClusterFix { cluster: each.part, fix: each.fix });
    html! {
        article.step id=(shared_anchor(number)) {
            h3 { "S" (number) ". " (words::shared_title(entry)) }
            (due_fix(entry.finding, &Vec::from_iter(copies)))
        }
    }
}

fn due_fix(finding: &Finding, copies: &[ClusterFix<'_>]) -> Markup {
    let severity = finding.severity.name();
    html! {
        div.due {
            p {
                span.badge.(severity) { (severity) } " " code { (finding.rule) } " "
                (finding.message)
            }
            @if let Some(source) = &finding.source {
                p.place { (printable(&source.file)) ":" (source.line) }
            }
            div.fix { (fixes::render(&finding.fix, copies)) }
        }
    }
}

struct PlanSection<'p, 'a> {
    outline: &'p Outline<'p, 'a>,
    cluster: &'p ClusterPlan<'a>,
    /// That of the cluster in its fleet.
    position: usize,
}

impl<'a> PlanSection<'_, 'a> {
    fn render(&self) -> Markup {
        let cluster = self.cluster;
        html! {
            section.plan {
                h2 { (words::heading(cluster)) }
                p { (words::summary(cluster)) }
                (self.timeline())
                @for steps in cluster.hops() {
                    h3.hop { (words::hop_heading(steps[0].hop)) }
                    @for step in steps { (self.article(step)) }
                }
                @if let Some(advice) = words::advice_left(cluster) { p { (advice) } }
            }
        }
    }

    fn anchor(&self, step: &NumberedStep<'_>) -> String {
        format!("step-{}-{}", self.position + 1, step.number)
    }

    fn timeline(&self) -> Markup {
        let whole = self.cluster.roll_time.unwrap_or_default();
        html! {
            ol.timeline {
                @for step in &self.cluster.steps {
                    li.(step.kind()) {
                        a href={ "#" (self.anchor(step)) } {
                            (step.number) ". " (words::title(step))
                        }
                        (bar(step, whole))
                    }
                }
            }
            @if whole.most > 0 {
                p.related {
                    "A bar is solid for a roll's least time, and striped up to its most. The axis \
                     has only the rolls, since the cluster does not show how long the other steps \
                     take."
                }
            }
        }
    }

    fn article(&self, step: &NumberedStep<'a>) -> Markup {
        let due =
            step.fixes().map(|finding| match self.outline.shared_number(self.cluster, finding) {
                Some(number) => html! {
                    p {
                        a href={ "#" (shared_anchor(number)) } { "S" (number) }
                        ": " (printable(&finding.object.to_string()))
                    }
                },
                None => due_fix(finding, &[]),
            });
        html! {
            article.step id=(self.anchor(step)) {
                h4 { (step.number) ". " (words::title(step)) }
                (folded(due.collect(), "fixes"))
                @if let Some(planned) = step.planned() {
                    (fixes::render(&planned.directions.how, &[]))
                }
                @for Remark { label, text } in words::remarks(step, MOST_NAMED) {
                    p.remark.warning[label == words::WARNING] { strong { (label) ": " } (text) }
                }
                div.undo { (fixes::render(&words::undo(step.undo()), &[])) }
            }
        }
    }
}

/// A roll's bar, or the mark of another step, on an axis that ends with the most of `whole`.
fn bar(step: &NumberedStep<'_>, whole: TimeRange) -> Markup {
    let share = |seconds: u64| format!("{:.1}%", 100.0 * seconds as f64 / whole.most.max(1) as f64);
    let start = format!("left: {}", share(step.begins_after.most));
    let time = step.roll().and_then(|roll| roll.window.as_ref()).map(|window| window.time);
    html! {
        span.track aria-hidden="true" {
            @if let Some(time) = time {
                span.most style={ (start) "; width: " (share(time.most)) } {}
                span.least style={ (start) "; width: " (share(time.least)) } {}
            } @else {
                span.mark style=(start) {}
            }
        }
        span.time { @if let Some(time) = time { (time) } }
    }
}
