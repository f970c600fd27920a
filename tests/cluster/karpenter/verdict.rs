//! What a report says of one case, against what became of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Rolled,
    /// An old node is left, or a pod did not come back.
    Failed,
    /// The same, for a cause that ends by itself, or that the cluster does not show.
    FailedForNow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Warned {
    Nothing,
    Risk,
    Error,
}

/// By a case's name.
pub type Outcomes = BTreeMap<String, Outcome>;

/// The case's name is in that of its pool, its nodes and its namespace.
pub fn findings_on<'f>(case: &str, findings: &'f [Value]) -> Vec<&'f Value> {
    let is_about_it =
        |finding: &&Value| format!("{}{}", finding["object"], finding["related"]).contains(case);
    findings.iter().filter(is_about_it).collect()
}

pub fn warned(finding: &Value) -> Warned {
    if finding["severity"] == "error" {
        Warned::Error
    } else if finding["doubt"].is_object() {
        Warned::Risk
    } else {
        Warned::Nothing
    }
}

#[derive(Default)]
pub struct Tally {
    pub counts: BTreeMap<(Outcome, Warned), usize>,
    pub wrong: Vec<String>,
}

impl Tally {
    pub fn add(&mut self, outcomes: &Outcomes, findings: &[Value]) {
        for (case, &outcome) in outcomes {
            let findings = findings_on(case, findings);
            let worst =
                findings.iter().map(|finding| warned(finding)).max().unwrap_or(Warned::Nothing);
            *self.counts.entry((outcome, worst)).or_default() += 1;
            let is_right = match outcome {
                Outcome::Rolled => worst < Warned::Error,
                Outcome::Failed => worst == Warned::Error,
                Outcome::FailedForNow => worst > Warned::Nothing,
            };
            if !is_right {
                self.wrong.push(format!("{case} is {outcome:?}, with {}", messages(&findings)));
            }
        }
    }
}

pub fn messages(findings: &[&Value]) -> String {
    let grave = findings.iter().filter(|finding| warned(finding) > Warned::Nothing);
    let shown = grave.map(|finding| format!("{} {}", finding["severity"], finding["message"]));
    format!("[{}]", Vec::from_iter(shown).join(", "))
}
