//! One page that needs nothing else, to attach to a change request.

mod hops;

use super::{
    digest::{Digest, DigestEntry, FindingGroup},
    markup::escape,
    notes::Brief,
    subject::Subject,
    summary,
    table::Table,
    wrap::{Paragraph, paragraphs},
};
use crate::finding::report::Verdict;

/// The browser itself then refuses any outside request.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

pub fn render(digest: &Digest<'_>) -> String {
    let sentence = escape(&summary::sentence(digest));
    let (verdict, tally) = summary::verdict_and_tally(digest);
    let (verdict, tally) = (escape(&verdict), escape(&tally));
    let causes = digest.causes();
    let findings = causes.iter().enumerate().map(|(index, cause)| article(digest, index, cause));
    let exempted = digest.exempted.iter().map(|entry| {
        let reason = entry.finding.exemption.clone().unwrap_or_default();
        (format!("{} on {}", entry.finding.rule, entry.name()), reason)
    });
    let Brief { skipped, unchecked } = digest.notes.brief();
    let skipped =
        skipped.into_iter().map(|(rules, why)| (format!("Skipped: {}", rules.join(", ")), why));
    let paragraphs = |lines: &[String]| {
        String::from_iter(lines.iter().map(|line| format!("<p>{}</p>\n", escape(line))))
    };
    let table = summary::tables(digest.subject).pop().map(|table| grid(digest.subject, &table));
    let is_fleet = matches!(digest.subject, Subject::Fleet(_));
    let sections = [
        section(if is_fleet { "Clusters" } else { "Installs" }, &table.unwrap_or_default()),
        section("Hop by hop", &hops::steps(digest, &causes)),
        section("Findings", &findings.collect::<String>()),
        section("Not checked", &definitions("notes", skipped.chain(unchecked))),
        section("Exempted", &definitions("notes", exempted)),
        section("Rollout", &paragraphs(&digest.notes.rollout)),
        section("Config", &paragraphs(&digest.notes.config)),
    ];
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\"/>\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\"/>\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\"/>\n\
         <link rel=\"icon\" href=\"data:,\"/>\n\
         <title>{sentence}</title>\n<style>\n{style}</style>\n</head>\n<body>\n\
         <header class=\"{tone}\">\n<h1>{verdict}</h1>\n<p>{tally}</p>\n{facts}</header>\n\
         <main>\n{sections}</main>\n<footer>upgate {version}</footer>\n\
         <script>\n{script}</script>\n</body>\n</html>\n",
        style = include_str!("page.css"),
        tone = tone(digest.subject.verdict()),
        facts = definitions("labels", summary::facts(digest.subject)),
        sections = sections.concat(),
        version = env!("CARGO_PKG_VERSION"),
        script = include_str!("copy.js"),
    )
}

fn tone(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Safe => "safe",
        Verdict::CannotTell => "unknown",
        Verdict::DoNotUpgrade => "error",
    }
}

fn section(heading: &str, html: &str) -> String {
    if html.is_empty() {
        return String::new();
    }
    format!("<section>\n<h2>{heading}</h2>\n{html}</section>\n")
}

fn definitions(class: &str, pairs: impl IntoIterator<Item = (impl AsRef<str>, String)>) -> String {
    let pair = |(term, text): (_, String)| {
        format!("<div><dt>{}</dt><dd>{}</dd></div>\n", escape(AsRef::as_ref(&term)), escape(&text))
    };
    let pairs: String = pairs.into_iter().map(pair).collect();
    if pairs.is_empty() { pairs } else { format!("<dl class=\"{class}\">\n{pairs}</dl>\n") }
}

fn grid(subject: Subject<'_>, table: &Table) -> String {
    let (hop_headings, hop_cells) = hops::columns(subject);
    let headings: String = table.headings.iter().map(|it| format!("<th>{it}</th>")).collect();
    let rows = table.rows.iter().enumerate().map(|(index, row)| {
        let cells = table.headings.iter().zip(&row.cells).map(|(&heading, cell)| match heading {
            "Verdict" => format!("<td class=\"{}\">{}</td>", tone(row.verdict), escape(cell)),
            _ => format!("<td>{}</td>", escape(cell)),
        });
        let hops = hop_cells.get(index).map_or("", String::as_str);
        format!("<tr>{}{hops}</tr>\n", cells.collect::<String>())
    });
    format!(
        "<div class=\"grid\"><table>\n<thead><tr>{headings}{hop_headings}</tr></thead>\n\
         <tbody>\n{}</tbody>\n</table></div>\n",
        rows.collect::<String>()
    )
}

fn article(digest: &Digest<'_>, index: usize, cause: &FindingGroup<'_, '_>) -> String {
    let (severity, rule) = (cause.first.finding.severity.name(), cause.first.finding.rule);
    let instances = cause.by_fix.iter().map(|entries| {
        format!(
            "<div class=\"instance\">\n{}{}<div class=\"fix\"><h4>Fix</h4>\n{}</div>\n</div>\n",
            entries.iter().map(|entry| message(entry)).collect::<String>(),
            definitions("labels", digest.labels(entries[0])),
            fix(entries[0]),
        )
    });
    format!(
        "<article id=\"cause-{index}\">\n<h3><span class=\"badge {severity}\">{severity}</span> \
         {} <code>{rule}</code></h3>\n{}</article>\n",
        escape(&cause.title()),
        instances.collect::<String>(),
    )
}

fn message(entry: &DigestEntry<'_>) -> String {
    let place = (entry.finding.source.as_ref())
        .map(|it| format!("<p class=\"place\">{}:{}</p>\n", escape(&it.file), it.line));
    format!("{}<p>{}</p>\n", place.unwrap_or_default(), escape(&entry.finding.message))
}

fn command(line: &str) -> String {
    format!("<div class=\"command\"><pre>{}</pre></div>\n", escape(line))
}

fn fix(entry: &DigestEntry<'_>) -> String {
    let own = paragraphs(&entry.finding.fix).into_iter().map(|paragraph| match paragraph {
        Paragraph::Words(words) => format!("<p>{}</p>\n", escape(&words)),
        Paragraph::Command(line) => command(&line),
    });
    let others = entry.for_the_others().map(|words| {
        let commands = entry.parts.iter().skip(1).flat_map(|(_, finding)| finding.fix.commands());
        let commands: String = commands.map(|it| command(&it.to_string())).collect();
        format!("<details><summary>{words}</summary>\n{commands}</details>\n")
    });
    own.chain(others).collect()
}
