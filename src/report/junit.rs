//! JUnit XML, for CI test tabs. A case fails exactly when its finding fails the run.

use std::collections::HashMap;

use super::{
    digest::{Digest, DigestEntry},
    markup::escape,
    notes::Note,
    summary,
};
use crate::finding::Source;

struct Case<'a> {
    class: &'a str,
    name: String,
    source: Option<&'a Source>,
    outcome: CaseResult,
    /// The first is also the `message` attribute, which GitLab does not show.
    lines: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum CaseResult {
    Passed,
    Failure,
    Error,
    Skipped,
}

pub fn render(digest: &Digest<'_>) -> String {
    let findings = digest.findings.iter().chain(&digest.exempted).map(|it| of_finding(digest, it));
    let skipped =
        digest.notes.skipped.iter().map(|note| of_note(note.subject, "could not run", note));
    let unchecked =
        digest.notes.unchecked.iter().map(|note| of_note("not checked", note.subject, note));
    let mut cases: Vec<Case<'_>> = findings.chain(skipped).collect();
    if cases.is_empty() && digest.subject.is_complete() {
        // CI systems take a suite that ran no case for a broken run.
        let (name, lines) = ("no findings".into(), vec![summary::sentence(digest)]);
        cases.push(Case {
            class: "upgate",
            name,
            source: None,
            outcome: CaseResult::Passed,
            lines,
        });
    }
    cases.extend(unchecked);
    number_repeats(&mut cases);
    let [failures, errors, skipped] = [CaseResult::Failure, CaseResult::Error, CaseResult::Skipped]
        .map(|outcome| cases.iter().filter(|case| case.outcome == outcome).count());
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  \
         <testsuite name=\"upgate\" tests=\"{}\" failures=\"{failures}\" errors=\"{errors}\" \
         skipped=\"{skipped}\">\n    <properties>\n{}    </properties>\n{}  \
         </testsuite>\n</testsuites>\n",
        cases.len(),
        properties(digest),
        cases.iter().map(element).collect::<String>(),
    )
}

fn properties(digest: &Digest<'_>) -> String {
    let mut properties = vec![("verdict".to_owned(), summary::sentence(digest))];
    let facts = summary::facts(digest.subject).into_iter();
    properties.extend(facts.map(|(name, value)| (name.to_lowercase(), value)));
    properties.extend(digest.notes.config.iter().map(|line| ("config".into(), line.clone())));
    if let Some(table) = summary::table_of_parts(digest.subject) {
        properties.extend(table.rows.iter().map(|row| {
            let cells = table.headings.iter().zip(&row.cells).skip(1);
            let cells = cells.map(|(heading, cell)| format!("{}: {cell}", heading.to_lowercase()));
            let name = format!("{} {}", digest.subject.noun(), row.cells[0]);
            (name, cells.collect::<Vec<_>>().join(", "))
        }));
    }
    let property = |(name, value): &(String, String)| {
        format!("      <property name=\"{}\" value=\"{}\"/>\n", escape(name), escape(value))
    };
    properties.iter().map(property).collect()
}

fn of_finding<'a>(digest: &Digest<'_>, entry: &DigestEntry<'a>) -> Case<'a> {
    let finding = entry.finding;
    let (outcome, lead) = match &finding.exemption {
        Some(reason) => (CaseResult::Skipped, Some(reason.clone())),
        None if entry.is_in_baseline => (CaseResult::Skipped, Some("In the baseline.".into())),
        None if digest.threshold.is_grave(finding) => (CaseResult::Failure, None),
        None => {
            (CaseResult::Passed, Some(format!("{}[{}]", finding.severity.name(), finding.rule)))
        }
    };
    let mut lines: Vec<String> = lead.into_iter().chain([finding.message.clone()]).collect();
    lines.extend(finding.source.as_ref().map(|it| format!("at: {}:{}", it.file, it.line)));
    lines.extend(digest.labels(entry).iter().map(|(name, value)| format!("{name}: {value}")));
    lines.push(format!("Fix: {}", finding.fix));
    lines.extend(entry.for_the_others().map(String::from));
    let part = finding.part.as_ref().map(|part| format!(", {part}")).unwrap_or_default();
    let name = format!("{}{part}", entry.name());
    Case { class: finding.rule, name, source: finding.source.as_ref(), outcome, lines }
}

fn of_note<'a>(class: &'a str, name: &str, note: &Note<'_>) -> Case<'a> {
    let outcome = if note.blocks_verdict { CaseResult::Error } else { CaseResult::Skipped };
    Case { class, name: name.into(), source: None, outcome, lines: vec![note.why()] }
}

/// GitLab keeps one case of each class and name.
fn number_repeats(cases: &mut [Case<'_>]) {
    let mut seen = HashMap::new();
    for case in cases {
        let count = seen.entry((case.class, case.name.clone())).or_insert(0);
        *count += 1;
        if *count > 1 {
            case.name += &format!(" ({count})");
        }
    }
}

fn element(case: &Case<'_>) -> String {
    let lines: Vec<String> = case.lines.iter().map(|line| escape(line)).collect();
    let (message, text) = (&lines[0], lines.join("\n"));
    let with_message = |tag: &str| format!("<{tag} message=\"{message}\">{text}</{tag}>");
    let body = match case.outcome {
        CaseResult::Passed => format!("<system-out>{text}</system-out>"),
        CaseResult::Failure => with_message("failure"),
        CaseResult::Error => with_message("error"),
        CaseResult::Skipped => with_message("skipped"),
    };
    let place =
        case.source.map(|it| format!(" file=\"{}\" line=\"{}\"", escape(&it.file), it.line));
    format!(
        "    <testcase classname=\"{}\" name=\"{}\"{}>{body}</testcase>\n",
        case.class,
        escape(&case.name),
        place.unwrap_or_default()
    )
}
