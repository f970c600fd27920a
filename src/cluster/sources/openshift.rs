//! OpenShift's pools and operators, and the Events in which its API server says that it got
//! requests before it was ready.

use k8s_openapi::api::core::v1::Event;

use super::{custom_kinds::installed, objects::list_with_objects};
use crate::{
    cluster::{list, path, reader::Reader},
    k8s::openshift::{FailingOperator, MachineConfigPool},
    snapshot::openshift::OpenShiftState,
};

const EVENT_NAMESPACES: [&str; 2] = ["openshift-kube-apiserver", "default"];

/// `None` on any other platform. A hosted cluster has operators, but no pools.
pub async fn state(reader: &mut Reader<'_>) -> Option<OpenShiftState> {
    let mut pools = None;
    if let Some(kind) = installed(reader, "machineconfiguration.openshift.io", "MachineConfigPool")
    {
        pools = list_with_objects(reader, &kind, MachineConfigPool::from_json).await;
    }
    let mut operators = None;
    if let Some(kind) = installed(reader, "config.openshift.io", "ClusterOperator") {
        operators = list_with_objects(reader, &kind, FailingOperator::from_json).await;
    }
    if pools.is_none() && operators.is_none() {
        return None;
    }
    let failing = operators.into_iter().flatten().flatten().collect();
    Some(OpenShiftState::new(pools.unwrap_or_default(), failing))
}

/// The message of the latest such Event in each namespace where the server writes them.
pub async fn early_requests(reader: &mut Reader<'_>) -> Vec<String> {
    let keep_latest = |message: &mut Option<String>, json: &str| {
        let event: Event = serde_json::from_str(json).map_err(|error| error.to_string())?;
        *message = event.message;
        Ok(())
    };
    let mut messages = Vec::new();
    for namespace in EVENT_NAMESPACES {
        let events = path::collection("v1", "events", namespace);
        let events = path::with_query(&events, "fieldSelector", "reason=NonReadyRequests");
        match list::fold(reader.api, &events, None, keep_latest).await {
            Ok(listed) => messages.extend(reader.state_of(listed)),
            Err(error) => reader.fail("Events", &error),
        }
    }
    messages
}
