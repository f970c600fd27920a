//! SARIF 2.1.0, as GitHub's code scanning reads it.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{
    digest::{Digest, DigestEntry, Label},
    json::pretty,
    notes::Topic,
    summary, tables,
};
use crate::{
    rules::{self, rule::Rule},
    text::{printable, shorten},
};

/// GitHub's limit on a rule's description.
const LONGEST_DESCRIPTION: usize = 1024;
/// What is percent-encoded within one segment of a path.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'*').remove(b'-').remove(b'.').remove(b'_');

pub fn render(digest: &Digest<'_>) -> String {
    let driver = json!({
        "name": "upgate",
        "version": env!("CARGO_PKG_VERSION"),
        "rules": Value::from_iter(rules::all().map(descriptor)),
    });
    let invocation = json!({
        "executionSuccessful": digest.subject.is_complete(),
        "toolExecutionNotifications": notifications(digest),
    });
    pretty(&json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": driver},
            "invocations": [invocation],
            "results": Value::from_iter(digest.findings.iter().map(|entry| result(digest, entry))),
            "properties": properties(digest),
        }],
    }))
}

fn descriptor(rule: &Rule) -> Value {
    json!({
        "id": rule.name,
        "shortDescription": message(rule.summary),
        "fullDescription": message(&shorten(rule.what, LONGEST_DESCRIPTION)),
        "help": message(rule.why),
        "defaultConfiguration": {"level": rule.severity},
    })
}

/// In SARIF, `[text](target)` is a link and `{0}` a placeholder.
fn message(text: &str) -> Value {
    json!({"text": printable(text).replace("](", "\\](").replace('{', "{{").replace('}', "}}")})
}

fn notifications(digest: &Digest<'_>) -> Vec<Value> {
    let mut notifications = Vec::new();
    for note in digest.notes_on(Topic::Skipped) {
        let message = message(&note.text_with_remedy());
        for rule in &note.rules {
            notifications.push(
                json!({"level": "error", "associatedRule": {"id": rule}, "message": message}),
            );
        }
    }
    for note in digest.notes_on(Topic::Unchecked) {
        let subject = note.subject.as_deref().unwrap_or_default();
        let text = format!("Not checked: {subject}: {}", note.text_with_remedy());
        let level = if note.blocks_verdict { "error" } else { "note" };
        notifications.push(json!({"level": level, "message": message(&text)}));
    }
    notifications
}

fn properties(digest: &Digest<'_>) -> Value {
    let mut properties = json!({"verdict": summary::sentence(digest)});
    for Label { name, value } in summary::facts(digest.subject) {
        properties[name.to_lowercase()] = value.into();
    }
    if let Some(table) = tables::of_parts(digest.subject) {
        let keys = || table.headings.iter().map(|heading| heading.to_lowercase());
        let rows = table.rows.iter().map(|row| Value::from_iter(keys().zip(row.cells.clone())));
        properties[format!("{}s", digest.subject.noun())] = rows.collect();
    }
    for topic in Topic::ALL {
        let notes = digest.notes_on(topic);
        let key = match topic {
            // They are not results, since GitHub opens an alert for a suppressed one too.
            Topic::Exempted => {
                let entries = notes.map(|note| {
                    json!({
                        "ruleId": note.rules.first(),
                        "object": note.subject,
                        "justification": note.text,
                    })
                });
                properties["exempted"] = entries.collect();
                continue;
            }
            // These are notifications.
            Topic::Skipped | Topic::Unchecked => continue,
            Topic::Team => "teams",
            Topic::AddOn => "addons",
            Topic::AlreadyBroken => "alreadyBroken",
            Topic::Config | Topic::Rollout | Topic::Support => topic.label(),
        };
        let lines: Vec<&str> = notes.map(|note| note.text.as_str()).collect();
        if !lines.is_empty() {
            properties[key] = lines.into();
        }
    }
    properties
}

fn result(digest: &Digest<'_>, entry: &DigestEntry<'_>) -> Value {
    let finding = entry.finding;
    let mut text = finding.message.clone();
    for Label { name, value } in digest.labels(entry) {
        text += &format!(" ({name}: {value})");
    }
    text += &format!(" Fix: {}", finding.fix);
    text.extend(entry.hint_for_other_clusters().map(|hint| format!(" {hint}")));

    let mut result = json!({
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": message(&text),
        "locations": [{
            "physicalLocation": physical_location(digest, entry),
            "logicalLocations": [
                {"fullyQualifiedName": finding.object.to_string(), "kind": "resource"}
            ],
        }],
        "partialFingerprints": {"upgate/v1": finding.fingerprint()},
    });
    if digest.threshold.baseline.is_some() {
        result["baselineState"] = if entry.is_in_baseline { "unchanged" } else { "new" }.into();
    }
    result
}

fn physical_location(digest: &Digest<'_>, entry: &DigestEntry<'_>) -> Value {
    let Some(source) = &entry.finding.source else {
        let uri = uri_of_live_object(digest, entry);
        return json!({"artifactLocation": {"uri": uri}, "region": {"startLine": 1}});
    };
    let snippet = json!({"text": source.snippet.lines().next().unwrap_or_default()});
    json!({
        "artifactLocation": {"uri": uri_of_file(&source.file)},
        "region": {"startLine": source.line, "snippet": snippet},
    })
}

/// GitHub refuses a whole upload for one result without a file, so a live object gets a path.
fn uri_of_live_object(digest: &Digest<'_>, entry: &DigestEntry<'_>) -> String {
    let cluster = match entry.occurrences.first() {
        Some(first) => Some(first.part),
        None => digest.subject.audited().and_then(|audited| audited.cluster.as_deref()),
    };
    let object = &entry.finding.object;
    let segments = [
        "cluster",
        cluster.unwrap_or_default(),
        object.kind.name(),
        object.namespace(),
        &object.name,
    ];
    encoded_path(segments.into_iter().filter(|segment| !segment.is_empty()))
}

fn uri_of_file(path: &str) -> String {
    // A stream has a name such as `<stdin>`.
    let stream = path.strip_prefix('<').and_then(|name| name.strip_suffix('>'));
    let name = stream.unwrap_or(path).trim_start_matches("./");
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    format!("{scheme}{}", encoded_path(name.split(std::path::is_separator)))
}

fn encoded_path<'a>(segments: impl Iterator<Item = &'a str>) -> String {
    let encoded = segments.map(|segment| utf8_percent_encode(segment, ENCODED).to_string());
    encoded.collect::<Vec<_>>().join("/")
}
