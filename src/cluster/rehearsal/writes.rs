//! The writes of a starting API server, as dry runs on objects that the cluster has.

use serde_json::{Value, json};

use super::{
    dry_run::{DryRunAnswer, DryRunWrite, Impersonated},
    rehearser::{RehearsalStep, Rehearser},
};
use crate::{
    analysis::requests::{
        request::{Impact, Request},
        startup,
    },
    cluster::path,
    k8s::{refusal::RefusalCause, request::Operation},
    knowledge::upgrade_path::UpgradePath,
    snapshot::{
        Snapshot,
        inputs::GapCause,
        rehearsal::{DryRun, RefusedWrite},
        view::View,
    },
};

const STEP: RehearsalStep = RehearsalStep {
    subject: "the rehearsal of the API server's writes",
    permission: "a cluster administrator's access",
};

pub async fn rehearse(
    rehearser: &Rehearser<'_>,
    snapshot: &Snapshot,
    path: UpgradePath,
) -> Vec<RefusedWrite> {
    let requests = startup::requests(&View::new(snapshot), path);
    let mut refused = Vec::new();
    for request in &requests {
        let (answer, as_writer) =
            ask(rehearser, request).await.unwrap_or_else(|answer| (answer, false));
        match rehearser.judge(&STEP, answer, as_writer).await {
            DryRun::Refused(refusal, doubt) => match refusal.cause {
                RefusalCause::Policy { .. } | RefusalCause::WebhookDenied { .. } => {
                    refused.push(RefusedWrite {
                        request: request.to_string(),
                        release: request.release,
                        stops_the_server: request.impact == Impact::Startup,
                        guess: request.doubt.clone(),
                        refusal,
                        doubt,
                    })
                }
                // Reading finds every webhook whose failure would stop the write.
                RefusalCause::WebhookFailed { .. } => {}
                _ => rehearser.add_gap(STEP.subject, GapCause::Unknowable, refusal.message).await,
            },
            DryRun::Admitted { as_writer: false } => {
                let reason = "the write was tried as you. It takes `impersonate` on the user \
                              system:apiserver and the group system:masters";
                rehearser.add_gap(STEP.subject, GapCause::NotGranted, reason.into()).await;
            }
            DryRun::Admitted { .. } | DryRun::NotMade => {}
        }
    }
    refused
}

async fn ask(
    rehearser: &Rehearser<'_>,
    request: &Request,
) -> Result<(DryRunAnswer, bool), DryRunAnswer> {
    let shape = request.shape;
    let api_version = format!("{}/v1", shape.group);
    let api_version = api_version.trim_start_matches('/');
    let collection = &path::collection(api_version, shape.resource, request.namespace_name());
    let mut object = match model_for(rehearser, request, collection).await {
        // What is already gone is not deleted again.
        Err(DryRunAnswer::Gone) if shape.operation != Operation::Delete => {
            let reason = format!("this release has no {} to try {shape} on", shape.kind);
            return Err(DryRunAnswer::Impossible(reason));
        }
        outcome => outcome?,
    };
    let Some(name) = object["metadata"]["name"].as_str().map(str::to_owned) else {
        return Err(DryRunAnswer::Unanswered(format!(
            "{collection} gave an object without a name"
        )));
    };
    object["apiVersion"] = api_version.into();
    object["kind"] = shape.kind.into();
    let path = format!("{collection}/{}/{}", path::escape(&name), shape.subresource);
    let path = path.trim_end_matches('/');
    let write = match shape.operation {
        Operation::Create => {
            make_new(&mut object, request.name.as_deref().unwrap_or(&name), request);
            DryRunWrite::Create { collection, object: &object }
        }
        Operation::Update => DryRunWrite::Update { path, object: &object },
        Operation::Delete => DryRunWrite::Delete { path },
    };
    let writer = Impersonated { user: "system:apiserver".into(), groups: &["system:masters"] };
    Ok(rehearser.dry_runs.ask_as(Some(&writer), write).await)
}

/// The object that is written, or else one of its kind with its labels.
async fn model_for(
    rehearser: &Rehearser<'_>,
    request: &Request,
    collection: &str,
) -> Result<Value, DryRunAnswer> {
    if let Some(name) = &request.name {
        match rehearser.dry_runs.read(&format!("{collection}/{}", path::escape(name))).await {
            Err(DryRunAnswer::Gone) if request.shape.operation != Operation::Delete => {}
            outcome => return outcome,
        }
    }
    let labels = request.labels.labels.iter().map(|(key, value)| format!("{key}={value}"));
    let selector = labels.collect::<Vec<_>>().join(",");
    let first =
        path::with_query(&path::with_query(collection, "limit", "1"), "labelSelector", &selector);
    rehearser.dry_runs.read(&first).await?.pointer("/items/0").cloned().ok_or(DryRunAnswer::Gone)
}

fn make_new(object: &mut Value, name: &str, request: &Request) {
    let labels = object["metadata"]["labels"].take();
    object["metadata"] = json!({"name": name, "labels": labels});
    // An APIService is valid only under the name of its version and group.
    if let ("APIService", Some((version, group))) = (request.shape.kind, name.split_once('.')) {
        object["spec"] = json!({
            "group": group,
            "version": version,
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
        });
    }
}
