//! The config of the gate that is installed in a cluster, so that commands judge as it does.

use http::StatusCode;
use k8s_openapi::api::core::v1::ConfigMap;

use super::{api::Api, typed::Typed};
use crate::{
    config::Config,
    k8s::identity::{Kind, ObjectRef},
    rules,
    snapshot::{
        Snapshot,
        inputs::{Gap, GapCause, Input},
    },
};

/// Of the gate's webhook configuration and of its ConfigMap.
const NAME: &str = "upgate";
const KEY: &str = "config.yaml";

/// The defaults if there is no gate. If its config cannot be read, that is also a gap.
pub async fn read(api: &Api, snapshot: &mut Snapshot) -> Config {
    let config = installed(api, snapshot).await.unwrap_or_else(|(cause, problem)| {
        let reason = format!("{problem}; --config can name the same file");
        snapshot.add_gap(&Input::GATE_CONFIG, Gap::of(&Input::GATE_CONFIG, cause, reason));
        None
    });
    config.unwrap_or_else(|| Config::default().read_from("the defaults"))
}

async fn installed(api: &Api, snapshot: &Snapshot) -> Result<Option<Config>, (GapCause, String)> {
    let gate = snapshot.get(&ObjectRef::global(Kind::VALIDATING_WEBHOOKS, NAME));
    let service = gate.and_then(|gate| gate.webhooks().first()?.backend.service.as_ref());
    let Some(namespace) = service.map(|service| &service.namespace) else { return Ok(None) };
    let config_map =
        Typed::<ConfigMap>::within(api, namespace).get(NAME).await.map_err(|error| {
            let is_refused = error.status() == Some(StatusCode::FORBIDDEN);
            (if is_refused { GapCause::Refused } else { GapCause::Failed }, error.to_string())
        })?;
    let Some(yaml) = config_map.and_then(|map| map.data?.remove(KEY)) else { return Ok(None) };
    let source = format!("ConfigMap {namespace}/{NAME}");
    match Config::parse(&yaml, &rules::known_to_config()) {
        Ok(config) => Ok(Some(config.read_from(&source))),
        Err(problem) => Err((GapCause::Failed, format!("{source}, line {problem}"))),
    }
}
