//! SARIF 2.1.0, as GitHub's code scanning reads it.

use serde_json::{Value, json};

use super::{
    digest::{Digest, DigestEntry},
    summary,
};
use crate::{
    finding::Finding,
    rules,
    text::{fingerprint, printable, shorten},
};

/// GitHub's limit on a rule's description.
const LONGEST_DESCRIPTION: usize = 1024;

pub fn log(digest: &Digest<'_>) -> Value {
    let rules = rules::all().map(|rule| {
        json!({
            "id": rule.name,
            "shortDescription": message(rule.summary),
            "fullDescription": message(&shorten(rule.what, LONGEST_DESCRIPTION)),
            "help": message(rule.why),
            "defaultConfiguration": {"level": rule.severity},
        })
    });
    let driver = json!({
        "name": "upgate",
        "version": env!("CARGO_PKG_VERSION"),
        "rules": Value::from_iter(rules),
    });
    let invocation = json!({
        "executionSuccessful": digest.subject.is_complete(),
        "toolExecutionNotifications": notifications(digest),
    });
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": driver},
            "invocations": [invocation],
            "results": Value::from_iter(digest.findings.iter().map(|it| result(digest, it))),
            "properties": properties(digest),
        }],
    })
}

/// In SARIF, `[text](target)` is a link and `{0}` a placeholder.
fn message(text: &str) -> Value {
    json!({"text": printable(text).replace("](", "\\](").replace('{', "{{").replace('}', "}}")})
}

fn notifications(digest: &Digest<'_>) -> Value {
    let skipped = digest.notes.skipped.iter().map(|note| {
        let rule = json!({"id": note.subject});
        json!({"level": "error", "associatedRule": rule, "message": message(&note.why())})
    });
    let unchecked = digest.notes.unchecked.iter().map(|note| {
        let text = format!("Not checked: {}: {}", note.subject, note.why());
        let level = if note.blocks_verdict { "error" } else { "note" };
        json!({"level": level, "message": message(&text)})
    });
    skipped.chain(unchecked).collect()
}

/// Exempted findings are listed here, since GitHub opens an alert for a suppressed result too.
fn properties(digest: &Digest<'_>) -> Value {
    let exempted = digest.exempted.iter().map(|entry| {
        let Finding { rule, exemption, .. } = entry.finding;
        json!({"ruleId": rule, "object": entry.name(), "justification": exemption})
    });
    let mut properties =
        json!({"verdict": summary::sentence(digest), "exempted": Value::from_iter(exempted)});
    for (name, value) in summary::facts(digest.subject) {
        properties[name.to_lowercase()] = value.into();
    }
    if !digest.notes.config.is_empty() {
        properties["config"] = digest.notes.config.clone().into();
    }
    if let Some(table) = summary::table_of_parts(digest.subject) {
        let keys = || table.headings.iter().map(|heading| heading.to_lowercase());
        let rows = table.rows.iter().map(|row| Value::from_iter(keys().zip(row.cells.clone())));
        properties[format!("{}s", digest.subject.noun())] = rows.collect();
    }
    properties
}

fn result(digest: &Digest<'_>, entry: &DigestEntry<'_>) -> Value {
    let finding = entry.finding;
    let labels =
        digest.labels(entry).into_iter().map(|(name, value)| format!(" ({name}: {value})"));
    let others = entry.for_the_others().map(|words| format!(" {words}")).unwrap_or_default();
    let labels: String = labels.collect();
    let text = format!("{}{labels} Fix: {}{others}", finding.message, finding.fix);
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
        "partialFingerprints": {"upgate/v1": fingerprint(&finding.identity)},
    });
    if digest.threshold.baseline.is_some() {
        result["baselineState"] = if entry.is_in_baseline { "unchanged" } else { "new" }.into();
    }
    result
}

/// GitHub refuses a whole upload for one result without a file, so a live object gets a path.
fn physical_location(digest: &Digest<'_>, entry: &DigestEntry<'_>) -> Value {
    let Finding { source, object, .. } = entry.finding;
    let Some(source) = source else {
        let own_name =
            || digest.subject.parts().first()?.report.audited.as_ref()?.cluster.as_deref();
        let part = entry.parts.first().map(|(name, _)| *name).or_else(own_name).unwrap_or_default();
        let path = ["cluster", part, object.kind.name(), object.namespace(), &object.name];
        let path: Vec<String> = path.into_iter().filter(|it| !it.is_empty()).map(segment).collect();
        return json!({"artifactLocation": {"uri": path.join("/")}, "region": {"startLine": 1}});
    };
    let snippet = json!({"text": source.snippet.lines().next().unwrap_or_default()});
    json!({
        "artifactLocation": {"uri": uri(&source.file)},
        "region": {"startLine": source.line, "snippet": snippet},
    })
}

fn segment(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

fn uri(path: &str) -> String {
    let stream = path.strip_prefix('<').and_then(|name| name.strip_suffix('>'));
    let relative = stream.unwrap_or(path).trim_start_matches("./");
    let segments: Vec<String> = relative.split(std::path::is_separator).map(segment).collect();
    format!("{}{}", if path.starts_with('/') { "file://" } else { "" }, segments.join("/"))
}
