//! Publishes the background audit as OpenReports: one Report in each namespace that has findings,
//! and a ClusterReport for the rest.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::core::{DynamicObject, PartialObjectMeta, TypeMeta};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    auditor::LatestReport,
    own::{self, NAME},
};
use crate::{
    cluster::{
        api::{Api, ApiError, found},
        cache::WatchCache,
        list::{self, Paging},
        path,
        readiness::Readiness,
        typed::Typed,
    },
    finding::{Finding, report::Report},
    k8s::identity::{Kind, ObjectRef},
    text::{fingerprint, shorten},
};

const API_VERSION: &str = "openreports.io/v1alpha1";
/// Together these keep a report under etcd's 1.5 MiB.
const MOST_RESULTS: usize = 400;
const TEXT_BYTES: usize = 1200;
/// An unchanged report is written again this often, in case it was deleted or edited.
const REWRITE: Duration = Duration::from_secs(600);

pub struct Publisher {
    pub api: Api,
    pub readiness: Arc<Readiness>,
    pub cache: WatchCache,
}

/// By namespace.
type Written = BTreeMap<String, LastWrite>;

struct LastWrite {
    fingerprint: String,
    at: Instant,
}

impl Publisher {
    pub async fn run(self, mut latest: LatestReport) {
        let mut written = Written::new();
        while latest.changed().await.is_ok() {
            self.readiness.wait().await;
            let report = latest.borrow_and_update().clone().unwrap_or_default();
            match found(self.publish(&report, &mut written).await) {
                Ok(Some(())) => {}
                Ok(None) => tracing::debug!("the OpenReports CRDs are not installed"),
                Err(error) => tracing::warn!(%error, "cannot publish the OpenReports"),
            }
        }
    }

    async fn publish(&self, report: &Report, written: &mut Written) -> Result<(), ApiError> {
        let existing = self.namespaces_with_reports().await?;
        let contents = contents(report);
        written.retain(|namespace, last| {
            last.at.elapsed() < REWRITE && (namespace.is_empty() || existing.contains(namespace))
        });
        for (namespace, content) in &contents {
            let fingerprint = fingerprint(&content.to_string());
            if written.get(namespace).is_some_and(|last| last.fingerprint == fingerprint) {
                continue;
            }
            let object = self.object(namespace, content);
            match self.reports_in(namespace).apply(&object).discard().await {
                Ok(()) => {
                    written
                        .insert(namespace.clone(), LastWrite { fingerprint, at: Instant::now() });
                }
                // A namespace that is being deleted must not keep the others from their reports.
                Err(error) => tracing::warn!(%error, "cannot publish an OpenReport"),
            }
        }
        // A rule that was skipped may have findings in the namespaces that now look clean.
        if report.skipped.is_empty() {
            for namespace in existing.iter().filter(|&namespace| !contents.contains_key(namespace))
            {
                found(self.reports_in(namespace).delete(NAME).discard().await)?;
            }
        }
        Ok(())
    }

    async fn namespaces_with_reports(&self) -> Result<Vec<String>, ApiError> {
        let all = path::collection(API_VERSION, "reports", "");
        let ours = path::with_query(&all, "fieldSelector", &format!("metadata.name={NAME}"));
        let add = |namespaces: &mut Vec<String>, json: &str| {
            let report: PartialObjectMeta<DynamicObject> =
                serde_json::from_str(json).map_err(|error| error.to_string())?;
            namespaces.extend(report.metadata.namespace);
            Ok(())
        };
        Ok(list::fold_pages(&self.api, &ours, Paging::METADATA, Vec::new(), add).await?.state)
    }

    fn reports_in(&self, namespace: &str) -> Typed<DynamicObject> {
        let resource = if namespace.is_empty() { "clusterreports" } else { "reports" };
        Typed::at(&self.api, path::collection(API_VERSION, resource, namespace))
    }

    /// The webhook configuration owns it, since an owner in a namespace cannot own in others.
    fn object(&self, namespace: &str, content: &Value) -> DynamicObject {
        let id = ObjectRef::global(Kind::VALIDATING_WEBHOOKS, NAME);
        let uid = self.cache.read(|state| state.snapshot.get(&id)?.uid.clone());
        let owner = uid.map(|uid| OwnerReference {
            api_version: id.kind.api_version().into(),
            kind: id.kind.name().into(),
            name: NAME.into(),
            uid: uid.to_string(),
            ..OwnerReference::default()
        });
        let kind = if namespace.is_empty() { "ClusterReport" } else { "Report" };
        DynamicObject {
            types: Some(TypeMeta { api_version: API_VERSION.into(), kind: kind.into() }),
            metadata: own::metadata(NAME, owner),
            data: content.clone(),
        }
    }
}

/// By namespace. They carry no time, so that replicas which agree write the same.
fn contents(report: &Report) -> BTreeMap<String, Value> {
    let skipped = report.skipped.iter().map(|skipped| {
        let message = shorten(&skipped.reason, TEXT_BYTES);
        json!({"source": NAME, "policy": skipped.rule, "result": "error", "message": message})
    });
    let mut results = BTreeMap::from([(String::new(), skipped.collect::<Vec<_>>())]);
    for finding in report.findings.iter().chain(&report.exempted) {
        results
            .entry(finding.home().unwrap_or_default().into())
            .or_default()
            .push(result_of(finding));
    }
    let content = |mut results: Vec<Value>| {
        let count = |name| results.iter().filter(|result| result["result"] == name).count();
        let names = ["pass", "fail", "warn", "error", "skip"];
        let summary = BTreeMap::from(names.map(|name| (name, count(name))));
        results.truncate(MOST_RESULTS);
        json!({"source": NAME, "summary": summary, "results": results})
    };
    results.into_iter().map(|(namespace, results)| (namespace, content(results))).collect()
}

fn result_of(finding: &Finding) -> Value {
    let (result, severity) = match (&finding.exemption, finding.is_error()) {
        (Some(_), _) => ("skip", "info"),
        (None, true) => ("fail", "high"),
        (None, false) => ("warn", "low"),
    };
    json!({
        "source": NAME,
        "category": "Upgrade readiness",
        "policy": finding.rule,
        "result": result,
        "severity": severity,
        "message": shorten(&finding.message, TEXT_BYTES),
        "resources": [finding.object],
        "properties": {"fix": shorten(&finding.fix.to_string(), TEXT_BYTES)},
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{finding::Severity, testing::check};

    #[test]
    fn a_long_report_is_cut_and_its_summary_is_not() {
        let mut report = check("", "", include_str!("hold/blocked_drain.yaml"));
        report.findings[0].severity = Severity::Error;
        report.findings = vec![report.findings[0].clone(); MOST_RESULTS + 1];
        let contents = contents(&report);
        assert_eq!(Vec::from_iter(contents.keys()), ["", "shop"]);
        assert_eq!(contents["shop"]["summary"]["fail"], MOST_RESULTS + 1);
        assert_eq!(contents["shop"]["results"].as_array().unwrap().len(), MOST_RESULTS);
    }
}
