//! Whether the API server is ready, and whether it got requests before it was.

use k8s_openapi::api::core::v1::Event;

use crate::{
    cluster::{api::ApiError, list, path, reader::Reader, readiness},
    snapshot::health::Readyz,
};

/// Where OpenShift's API server writes its events.
const EVENT_NAMESPACES: [&str; 2] = ["openshift-kube-apiserver", "default"];

pub async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let failing_checks = readiness::failing_checks(reader.api).await?;
    let mut early_requests = Vec::new();
    for namespace in EVENT_NAMESPACES.into_iter().filter(|_| failing_checks.is_none()) {
        let events = path::collection("v1", "events", namespace);
        let events = path::with_query(&events, "fieldSelector", "reason=NonReadyRequests");
        let latest = |message: &mut Option<String>, json: &str| {
            let event: Event = serde_json::from_str(json).map_err(|error| error.to_string())?;
            *message = event.message;
            Ok(())
        };
        match list::fold(reader.api, &events, None, latest).await {
            Ok(listed) => early_requests.extend(reader.state_of(listed)),
            Err(error) => reader.fail("Events", &error),
        }
    }
    reader.found.observe(Readyz { failing_checks, early_requests });
    Ok(())
}
