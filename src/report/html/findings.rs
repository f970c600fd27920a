//! The findings. Each carries what the page's filter asks of it.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::{
    hops::hop_of,
    pieces::{command, definitions, folded, prose},
};
use crate::{
    finding::Finding,
    report::{
        digest::{Digest, DigestEntry, FindingGroup},
        wrap::{Paragraph, paragraphs},
    },
    text::printable,
};

pub fn article(digest: &Digest<'_>, index: usize, cause: &FindingGroup<'_, '_>) -> Markup {
    let Finding { rule, severity, .. } = cause.first.finding;
    let instances = cause.by_fix.iter().map(|entries| {
        let messages = entries.iter().map(|entry| message(digest, entry));
        html! {
            div.instance {
                (folded(messages.collect(), "with the same fix"))
                (definitions("labels", digest.labels(entries[0])))
                div.fix { h4 { "Fix" } (fix(entries[0])) }
            }
        }
    });
    html! {
        article id={ "cause-" (index) } {
            h3 {
                span.badge.(severity.name()) { (severity.name()) }
                " " (cause.title()) " " code { (rule) }
            }
            (folded(instances.collect(), "findings"))
        }
    }
}

/// The values of one attribute. No printable text has a line break.
fn lines(values: impl IntoIterator<Item = impl ToString>) -> String {
    let values =
        BTreeSet::from_iter(values.into_iter().map(|it| printable(&it.to_string()).into_owned()));
    Vec::from_iter(values).join("\n")
}

fn message(digest: &Digest<'_>, entry: &DigestEntry<'_>) -> Markup {
    let finding = entry.finding;
    let namespaces =
        finding.related.iter().chain([&finding.object]).filter_map(|id| id.namespace.as_ref());
    let parts = digest.subject.parts();
    let own = parts
        .iter()
        .filter(|part| part.name.is_none_or(|name| entry.parts.iter().any(|it| it.0 == name)));
    let related =
        finding.related.iter().map(|id| html! { span { (printable(&id.to_string())) } " " });
    html! {
        div.finding
            data-severity=(finding.severity.name())
            data-namespace=(lines(namespaces))
            data-owner=(lines(&finding.owner))
            data-part=(lines(entry.parts.iter().map(|(name, _)| name)))
            data-hop=(lines(own.filter_map(|part| hop_of(part.report, finding))))
        {
            @if let Some(source) = &finding.source {
                p.place { (printable(&source.file)) ":" (source.line) }
            }
            p { (finding.message) }
            @if !finding.related.is_empty() {
                div.related { "Affects: " (folded(related.collect(), "objects")) }
            }
        }
    }
}

fn fix(entry: &DigestEntry<'_>) -> Markup {
    let differs = entry.for_the_others().is_some();
    let others = entry.parts.iter().skip(1).map(|(name, finding)| {
        html! {
            div.own data-part=(printable(name)) {
                p.place { "In " (printable(name)) ":" }
                @for own in finding.fix.commands() { (command(&own.to_string(), own.effect)) }
            }
        }
    });
    let first = entry.parts.first().filter(|_| differs).map(|(name, _)| printable(name));
    html! {
        @for paragraph in paragraphs(&entry.finding.fix) {
            @match paragraph {
                Paragraph::Words(words) => p { (prose(&words)) },
                Paragraph::Command(line, effect) => {
                    div.own data-part=[&first] { (command(&line, effect)) }
                }
            }
        }
        @if differs { (folded(others.collect(), "clusters")) }
    }
}
