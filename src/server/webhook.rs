//! `POST /validate` and `POST /hold`.

use std::{sync::Arc, time::Instant};

use axum::{
    Router,
    body::Body,
    extract::State,
    response::{IntoResponse, Response},
    routing::post,
};
use http::{StatusCode, header::CONTENT_TYPE};
use serde_json::Value;

use super::{
    body::{self, BodyPool},
    events::{Events, Notice},
    gate::{self, Gate},
    hold::handler::Hold,
    ledger::Ledger,
    metrics::Metrics,
    review::{answer::discreet, request::Review},
};
use crate::{
    config::Mode,
    finding::report::Report,
    text::{printable, shorten},
    verdict::Change,
};

/// A parser's error can quote the request.
const LONGEST_REFUSAL: usize = 500;

pub struct WebhookServer {
    pub gate: Gate,
    pub hold: Hold,
    pub metrics: Arc<Metrics>,
    pub events: Events,
    pub ledger: Ledger,
    pub bodies: BodyPool,
}

impl WebhookServer {
    pub fn routes(self) -> Router {
        let routes = Router::new().route("/validate", post(validate)).route("/hold", post(hold));
        routes.fallback(not_found).with_state(Arc::new(self))
    }
}

async fn not_found(request: Body) -> impl IntoResponse {
    body::discard(request).await;
    (StatusCode::NOT_FOUND, "reviews go to POST /validate\n")
}

async fn validate(State(webhook): State<Arc<WebhookServer>>, request: Body) -> Response {
    let started = Instant::now();
    let response = match read(&webhook, request, Review::parse).await {
        Ok(review) => reply(&answer(&webhook, &review).await),
        Err(refusal) => refusal.into_response(),
    };
    webhook.metrics.review_seconds.observe(started.elapsed().as_secs_f64());
    response
}

async fn hold(State(webhook): State<Arc<WebhookServer>>, request: Body) -> Response {
    match read(&webhook, request, |body| webhook.hold.parse(body)).await {
        Ok(write) => reply(&webhook.hold.review(&write).await),
        Err(refusal) => refusal.into_response(),
    }
}

fn reply(review: &Value) -> Response {
    ([(CONTENT_TYPE, "application/json")], review.to_string()).into_response()
}

async fn read<T, E: ToString>(
    webhook: &WebhookServer,
    request: Body,
    parse: impl FnOnce(&[u8]) -> Result<T, E>,
) -> Result<T, (StatusCode, String)> {
    let outcome = match webhook.bodies.read(request).await {
        Ok(body) => {
            parse(&body.bytes).map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))
        }
        Err(error) => Err((error.status(), error.to_string())),
    };
    outcome.map_err(|(status, cause)| {
        let cause = shorten(&cause, LONGEST_REFUSAL);
        tracing::warn!(status = status.as_u16(), %cause, "refused a request");
        webhook.metrics.count_review("", "refused");
        (status, format!("{}\n", printable(&cause)))
    })
}

async fn answer(webhook: &WebhookServer, review: &Review) -> Value {
    let mode = webhook.gate.mode;
    let Some(change) = &review.change else {
        webhook.metrics.count_review("", "allowed");
        return review.answer(&Report::default(), mode);
    };
    let Some(report) = gate::judge(&webhook.gate, change).await else {
        webhook.metrics.count_review(kind_of(change), "unjudged");
        return review.allow_unjudged("upgate is still starting and did not judge this change");
    };
    record(webhook, review, change, &report);
    review.answer(&report, mode)
}

fn kind_of(change: &Change) -> &'static str {
    change.object.id.kind.known().map_or("", |kind| kind.name)
}

fn record(webhook: &WebhookServer, review: &Review, change: &Change, report: &Report) {
    let first_error = report.findings.iter().find(|finding| finding.is_error());
    let is_enforcing = webhook.gate.mode == Mode::Enforce;
    let verdict = match first_error {
        Some(_) if is_enforcing => "denied",
        Some(_) => "would-deny",
        None if report.findings.is_empty() => "allowed",
        None => "warned",
    };
    webhook.metrics.count_review(kind_of(change), verdict);
    for finding in report.findings.iter().chain(&report.exempted) {
        let outcome = match (&finding.exemption, finding.is_error()) {
            (Some(_), _) => "exempted",
            (None, true) => verdict,
            (None, false) => "warned",
        };
        webhook.metrics.count_finding(finding.rule, outcome);
        tracing::info!(
            outcome,
            rule = finding.rule,
            object = %finding.object,
            user = change.user,
            uid = review.uid,
            dry_run = review.is_dry_run,
            "{}", finding.message,
        );
    }
    if let Some(finding) = first_error
        && !review.is_dry_run
    {
        let errors = report.findings.iter().filter(|finding| finding.is_error());
        errors.for_each(|error| webhook.ledger.note(error, &change.user));
        let finding = discreet(finding, &change.object.id);
        let reason = if is_enforcing { "Denied" } else { "WouldDeny" };
        webhook.events.offer(Notice::new(reason, &finding, Some(&change.object), &review.uid));
    }
}
