//! The AdmissionReview wire format.

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::{
    config::Mode,
    model::{
        finding::{Finding, Report},
        identity::Kind,
        object::{DecodeError, Object},
    },
    text::{counted, shorten},
    verdict::Change,
};

const API_VERSION: &str = "admission.k8s.io/v1";
const MOST_FINDINGS: usize = 4;
/// Once warnings total 4,096 characters, the API server cuts each to 256, and the fix with it.
const WARNING_BYTES: usize = 1000;

pub struct Review {
    pub uid: String,
    /// The client asked for a dry run, so nothing may be written about it.
    pub is_dry_run: bool,
    /// `None` for whatever upgate does not judge.
    pub change: Option<Change>,
}

#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    #[error("the body is not an AdmissionReview: {0}")]
    Syntax(String),
    #[error("request.object is missing")]
    NoObject,
    #[error("request.{0} cannot be read: {1}")]
    Object(&'static str, DecodeError),
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    uid: String,
    kind: GroupKind,
    operation: String,
    sub_resource: Option<String>,
    namespace: Option<String>,
    dry_run: Option<bool>,
    user_info: Option<UserInfo>,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    #[serde(borrow)]
    old_object: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct GroupKind {
    #[serde(default)]
    group: String,
    kind: String,
}

#[derive(Deserialize)]
struct UserInfo {
    #[serde(default)]
    username: String,
}

impl Review {
    pub fn parse(body: &[u8]) -> Result<Self, ReviewError> {
        let syntax = |error: &dyn std::error::Error| ReviewError::Syntax(error.to_string());
        let text = str::from_utf8(body).map_err(|error| syntax(&error))?;
        let Envelope { request } = serde_json::from_str(text).map_err(|error| syntax(&error))?;
        let is_write = matches!(request.operation.as_str(), "CREATE" | "UPDATE")
            && request.sub_resource.as_deref().is_none_or(str::is_empty);
        let kind = Kind::kept(&request.kind.group, &request.kind.kind)
            .filter(|kind| is_write && Kind::JUDGED.contains(kind));
        let change = kind.map(|kind| request.change(kind)).transpose()?;
        Ok(Self { uid: request.uid, is_dry_run: request.dry_run == Some(true), change })
    }

    pub fn answer(&self, report: &Report, mode: Mode) -> Value {
        let (errors, others): (Vec<&Finding>, Vec<&Finding>) =
            report.findings.iter().partition(|finding| finding.is_error());
        let is_denied = mode == Mode::Enforce && !errors.is_empty();
        let mut response = json!({"uid": self.uid, "allowed": !is_denied});
        if !errors.is_empty() {
            let mut rules: Vec<&str> = errors.iter().map(|finding| finding.rule).collect();
            rules.dedup();
            response["auditAnnotations"] =
                json!({if is_denied { "denied" } else { "would-deny" }: rules.join(",")});
        }
        let mut warnings: Vec<String> =
            others.iter().map(|finding| format!("upgate: {finding}")).collect();
        if is_denied {
            let message = capped(errors.iter().map(ToString::to_string).collect()).join("\n");
            response["status"] = json!({"code": 403, "reason": "Forbidden", "message": format!("upgate: {message}")});
        } else {
            warnings.splice(
                0..0,
                errors
                    .iter()
                    .map(|finding| format!("upgate would deny this (dry-run mode): {finding}")),
            );
        }
        if !warnings.is_empty() {
            response["warnings"] =
                capped(warnings).iter().map(|warning| shorten(warning, WARNING_BYTES)).collect();
        }
        envelope(response)
    }

    pub fn allow_unjudged(&self, warning: &str) -> Value {
        envelope(json!({"uid": self.uid, "allowed": true, "warnings": [warning]}))
    }
}

impl Request<'_> {
    fn change(&self, kind: Kind) -> Result<Change, ReviewError> {
        let read = |field, json: &RawValue| {
            let mut object = Object::from_json(kind, json.get())
                .map_err(|error| ReviewError::Object(field, error))?;
            if kind.is_namespaced() && object.id.namespace().is_empty() {
                object.id.namespace = self.namespace.as_deref().map(Into::into);
            }
            Ok(object)
        };
        Ok(Change {
            object: read("object", self.object.ok_or(ReviewError::NoObject)?)?,
            old: self.old_object.map(|json| read("oldObject", json)).transpose()?,
            user: self.user_info.as_ref().map(|user| user.username.clone()).unwrap_or_default(),
        })
    }
}

fn envelope(response: Value) -> Value {
    let mut review = json!({"apiVersion": API_VERSION, "kind": "AdmissionReview"});
    review["response"] = response;
    review
}

fn capped(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > MOST_FINDINGS {
        let rest = lines.split_off(MOST_FINDINGS).len();
        lines.push(format!(
            "upgate: {}; `upgate check --cluster` lists all.",
            counted(rest, "more finding")
        ));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        config::Config,
        model::view::View,
        testing::{for_all, mutations_of},
        verdict::Judge,
    };

    const REVIEW: &str = r#"{"request":{"uid":"1","operation":"UPDATE","userInfo":{"username":"u"},
        "kind":{"group":"apiextensions.k8s.io","kind":"CustomResourceDefinition"},
        "object":{"metadata":{"name":"as.b.io"},"spec":{"group":"b.io","names":{"plural":"as","kind":"A"},
        "versions":[{"name":"v1","served":true,"schema":{"openAPIV3Schema":{"properties":{"é":{"enum":["\u0092"]}}}}}]}},
        "oldObject":null}}"#;

    #[test]
    fn deletes_subresources_and_other_kinds_are_not_judged() {
        assert!(Review::parse(REVIEW.as_bytes()).unwrap().change.is_some());
        for (from, to) in [
            ("UPDATE", "DELETE"),
            (r#""uid""#, r#""subResource":"status","uid""#),
            ("apiextensions.k8s.io", "b.io"),
        ] {
            assert!(
                Review::parse(REVIEW.replace(from, to).as_bytes()).unwrap().change.is_none(),
                "{to}"
            );
        }
    }

    #[test]
    fn a_damaged_review_is_refused_or_answered_under_its_uid() {
        let config = Config::default();
        for_all(mutations_of(REVIEW), |bytes| {
            let Ok(review) = Review::parse(&bytes) else { return };
            let report = review
                .change
                .as_ref()
                .map(|change| Judge::new(&config).admit(&View::default(), change));
            assert_eq!(
                review.answer(&report.unwrap_or_default(), Mode::Enforce)["response"]["uid"],
                review.uid
            );
        });
    }
}
