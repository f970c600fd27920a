//! Findings and reports, in the shape of the JSON output.

use std::{fmt, sync::Arc};

use serde::Serialize;

use super::identity::ObjectRef;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Severity::Error => "error",
            Severity::Warning => "warning",
        }
    }
}

/// `message` and `fix` are single lines of printable text.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub rule: &'static str,
    pub severity: Severity,
    pub object: ObjectRef,
    pub message: String,
    pub fix: String,
    pub related: Vec<ObjectRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// Why it does not count. Set on the entries of `Report::exempted`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exemption: Option<String>,
    /// The webhook meant, within a webhook configuration.
    #[serde(skip)]
    pub part: Option<String>,
    /// Stays the same for as long as the same fault lasts, whatever the message's figures.
    #[serde(skip)]
    pub identity: String,
}

impl Finding {
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] {} Fix: {}", self.rule, self.message, self.fix)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Source {
    pub file: Arc<str>,
    pub line: usize,
    /// The lines from `line` on.
    #[serde(skip)]
    pub snippet: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Skipped {
    pub rule: &'static str,
    pub reason: String,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub exempted: Vec<Finding>,
    pub skipped: Vec<Skipped>,
}

impl Report {
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    /// Errors first, then in the order of the input.
    pub fn sort(&mut self) {
        let key = |finding: &Finding| {
            let place = finding.source.as_ref().map(|source| (source.file.clone(), source.line));
            (finding.severity, place, finding.object.clone(), finding.rule)
        };
        self.findings.sort_by_cached_key(key);
        self.exempted.sort_by_cached_key(key);
    }
}
