//! JUnit XML, for CI test tabs. A case fails exactly when its finding fails the run.

use std::collections::HashMap;

use quick_junit::{NonSuccessKind, Property, TestCase, TestCaseStatus, TestSuite};

use super::{
    digest::{Digest, DigestEntry, Label},
    notes::{Note, Topic},
    summary, tables,
};
use crate::text::printable;

pub fn render(digest: &Digest<'_>) -> String {
    let mut suite = TestSuite::new("upgate");
    suite.add_properties(properties(digest));

    let mut cases: Vec<_> =
        digest.findings.iter().map(|entry| finding_case(digest, entry)).collect();
    for note in &digest.notes {
        match note.topic {
            Topic::Exempted | Topic::Skipped | Topic::Unchecked => cases.extend(note_cases(note)),
            Topic::Team
            | Topic::AlreadyBroken
            | Topic::Config
            | Topic::Rollout
            | Topic::AddOn
            | Topic::Support => {
                suite.add_property(Property::new(note.topic.label(), &note.text));
            }
        }
    }
    // CI systems take a suite that ran no case for a broken run.
    if digest.findings.is_empty() && digest.subject.is_complete() {
        let lines = [summary::sentence(digest)];
        cases.insert(0, case("upgate", "no findings", TestCaseStatus::success(), &lines));
    }
    number_repeats(&mut cases);
    suite.add_test_cases(cases);

    let mut report = quick_junit::Report::new("upgate");
    report.add_test_suite(suite);
    // It is written to memory, which cannot fail.
    report.to_string().unwrap_or_default()
}

/// The verdict, the facts of the audit, and the table of clusters or installs.
fn properties(digest: &Digest<'_>) -> Vec<Property> {
    let mut properties = vec![Property::new("verdict", summary::sentence(digest))];
    for Label { name, value } in summary::facts(digest.subject) {
        properties.push(Property::new(name.to_lowercase(), value));
    }
    let Some(table) = tables::of_parts(digest.subject) else { return properties };
    for row in &table.rows {
        let cells: Vec<String> = (table.headings.iter().zip(&row.cells).skip(1))
            .map(|(heading, cell)| format!("{}: {cell}", heading.to_lowercase()))
            .collect();
        let name = format!("{} {}", digest.subject.noun(), row.name());
        properties.push(Property::new(name, cells.join(", ")));
    }
    properties
}

fn finding_case(digest: &Digest<'_>, entry: &DigestEntry<'_>) -> TestCase {
    let finding = entry.finding;
    let mut lines = Vec::new();
    let status = if entry.is_in_baseline {
        lines.push("In the baseline.".into());
        TestCaseStatus::skipped()
    } else if digest.threshold.is_grave(finding) {
        TestCaseStatus::non_success(NonSuccessKind::Failure)
    } else {
        lines.push(format!("{}[{}]", finding.severity.name(), finding.rule));
        TestCaseStatus::success()
    };
    lines.push(finding.message.clone());
    if let Some(source) = &finding.source {
        lines.push(format!("at: {}:{}", printable(&source.file), source.line));
    }
    lines.extend(
        digest.labels(entry).iter().map(|label| format!("{}: {}", label.name, label.value)),
    );
    lines.push(format!("Fix: {}", finding.fix));
    lines.extend(entry.hint_for_other_clusters().map(String::from));

    let name = match &finding.part {
        Some(webhook) => format!("{}, {webhook}", entry.name()),
        None => entry.name(),
    };
    let mut case = case(finding.rule, &printable(&name), status, &lines);
    if let Some(source) = &finding.source {
        case.extra.insert("file".into(), printable(&source.file).into());
        case.extra.insert("line".into(), source.line.to_string().into());
    }
    case
}

/// One for each rule that the note is about, or else one for the note itself.
fn note_cases(note: &Note<'_>) -> Vec<TestCase> {
    let status = if note.blocks_verdict {
        TestCaseStatus::non_success(NonSuccessKind::Error)
    } else {
        TestCaseStatus::skipped()
    };
    let classes = if note.rules.is_empty() { vec![note.topic.label()] } else { note.rules.clone() };
    let name = note.subject.as_deref().unwrap_or("could not run");
    let lines = [note.text_with_remedy()];
    classes.into_iter().map(|class| case(class, name, status.clone(), &lines)).collect()
}

fn case(class: &str, name: &str, status: TestCaseStatus, lines: &[String]) -> TestCase {
    let mut case = TestCase::new(name, status);
    case.set_classname(class);
    // GitLab shows only the body, and other systems only the message.
    if matches!(case.status, TestCaseStatus::Success { .. }) {
        case.set_system_out(lines.join("\n"));
    } else {
        case.status.set_message(&lines[0]).set_description(lines.join("\n"));
    }
    case
}

/// GitLab keeps one case of each class and name.
fn number_repeats(cases: &mut [TestCase]) {
    let mut counts = HashMap::new();
    for case in cases {
        let count = counts.entry((case.classname.clone(), case.name.clone())).or_insert(0);
        *count += 1;
        if *count > 1 {
            case.name = format!("{} ({count})", case.name.as_str()).into();
        }
    }
}
