//! The config of the gate that is installed in a cluster, so that commands judge as it does.

use k8s_openapi::api::core::v1::ConfigMap;

use crate::{
    cluster::{api::ApiError, reader::Reader, typed::Typed},
    k8s::identity::{Kind, ObjectRef},
    snapshot::health::GateConfig,
};

/// Of the gate's webhook configuration and of its ConfigMap.
const NAME: &str = "upgate";
const KEY: &str = "config.yaml";

pub async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let gate = reader.known.get(&ObjectRef::global(Kind::VALIDATING_WEBHOOKS, NAME));
    let service = gate.and_then(|gate| gate.webhooks().first()?.backend.service.as_ref());
    let Some(namespace) = service.map(|service| &service.namespace) else { return Ok(()) };
    let config_map = Typed::<ConfigMap>::within(reader.api, namespace).get(NAME).await?;
    if let Some(yaml) = config_map.and_then(|map| map.data?.remove(KEY)) {
        reader.found.observe(GateConfig { source: format!("ConfigMap {namespace}/{NAME}"), yaml });
    }
    Ok(())
}
