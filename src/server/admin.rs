//! `/livez`, `/readyz`, `/metrics` and `/findings`.

use std::sync::Arc;

use axum::{
    Router,
    extract::{Path, State},
    response::{IntoResponse, Response},
    routing::get,
};
use http::{HeaderMap, StatusCode, Uri, header::CONTENT_TYPE};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{
    hold::audits::Audits,
    metrics::Metrics,
    readers::{Denial, Readers},
    tls::certificate::Certificate,
};
use crate::{
    cluster::cache::WatchCache,
    finding::{Finding, report::Report},
    report::audit_json,
};

pub struct Admin {
    pub cache: WatchCache,
    pub certificate: Arc<Certificate>,
    pub metrics: Arc<Metrics>,
    pub audits: Arc<Audits>,
    pub readers: Readers,
    pub namespace: String,
    pub policies_loading: CancellationToken,
    pub draining: CancellationToken,
}

impl Admin {
    pub fn routes(self) -> Router {
        Router::new()
            .route("/livez", get(async || "ok\n"))
            .route("/readyz", get(ready))
            .route("/metrics", get(metrics))
            .route("/findings", get(own_findings))
            .route("/findings/{*cluster}", get(findings))
            .with_state(Arc::new(self))
    }
}

/// The OpenAPI document is no blocker: a cluster that has lost it needs the gate most.
async fn ready(State(admin): State<Arc<Admin>>) -> (StatusCode, String) {
    let mut blockers: Vec<std::borrow::Cow<'_, str>> =
        admin.cache.read(|state| state.unsynced.iter().map(|kind| kind.resource()).collect());
    if !admin.certificate.is_loaded() {
        blockers.push("the certificate".into());
    }
    if !admin.policies_loading.is_cancelled() {
        blockers.push("the admission policies".into());
    }
    if admin.draining.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n".into())
    } else if blockers.is_empty() {
        (StatusCode::OK, "ok\n".into())
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, format!("waiting for {}\n", blockers.join(", ")))
    }
}

async fn metrics(State(admin): State<Arc<Admin>>, headers: HeaderMap, uri: Uri) -> Response {
    let may_know = admin.readers.admit(&headers, &uri).await.is_ok();
    let scheduled = admin.audits.scheduled();
    let clusters = scheduled.iter().map(|audit| {
        let label = if may_know { &*audit.name } else { &*audit.uid };
        (label, audit.outcome.as_deref().ok())
    });
    let text = admin.cache.read(|state| admin.metrics.render(state, clusters, may_know));
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
        .into_response()
}

async fn own_findings(admin: State<Arc<Admin>>, headers: HeaderMap, uri: Uri) -> Response {
    findings(admin, Path(String::new()), headers, uri).await
}

async fn findings(
    State(admin): State<Arc<Admin>>,
    Path(cluster): Path<String>,
    headers: HeaderMap,
    uri: Uri,
) -> Response {
    let refuse = |status, text: &str| (status, format!("{text}\n")).into_response();
    let may_know = match admin.readers.admit(&headers, &uri).await {
        Ok(()) => true,
        Err(Denial::NoToken) if cluster.is_empty() => false,
        Err(refusal) => return refuse(refusal.status(), &refusal.to_string()),
    };
    let scheduled = admin.audits.scheduled().into_iter().find(|audit| audit.name == cluster);
    let json = match scheduled.map(|audit| audit.outcome) {
        Some(Ok(report)) if may_know => audit_json(&report),
        Some(Ok(report)) => format!("{:#}\n", nameless(&report, &admin.namespace)),
        Some(Err(cause)) => return refuse(StatusCode::SERVICE_UNAVAILABLE, &cause),
        None if cluster.is_empty() => {
            return refuse(StatusCode::SERVICE_UNAVAILABLE, "the first audit has not run yet");
        }
        None => {
            return refuse(
                StatusCode::NOT_FOUND,
                "no workload cluster of that name has been audited",
            );
        }
    };
    ([(CONTENT_TYPE, "application/json")], json).into_response()
}

/// The report's shape, with what any pod may know.
fn nameless(report: &Report, namespace: &str) -> Value {
    let rules = |findings: &[Finding]| {
        Value::from_iter(
            findings
                .iter()
                .map(|finding| json!({"rule": finding.rule, "severity": finding.severity})),
        )
    };
    let mut json = json!(report.audited);
    json["verdict"] = json!(report.verdict());
    json["findings"] = rules(&report.findings);
    json["exempted"] = rules(&report.exempted);
    json["skipped"] = report.skipped.iter().map(|skipped| json!({"rule": skipped.rule})).collect();
    json["unchecked"] =
        report.unchecked.iter().map(|entry| json!({"subject": entry.topic})).collect();
    json["details"] = json!(format!(
        "kubectl get --raw \"/api/v1/namespaces/{namespace}/services/upgate:admin/proxy/findings\
         ?token=$(kubectl create token upgate -n {namespace} --audience upgate)\""
    ));
    json
}
