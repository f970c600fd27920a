//! Admission webhooks, with the API server's defaults filled in.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};

use super::{
    ca_bundle,
    identity::Kind,
    keeper::Keeper,
    labels::Selector,
    service::ServiceRef,
    wire::{Decode, Metadata},
};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WebhookConfiguration {
    pub webhooks: Vec<Webhook>,
    pub keeper: Option<Keeper>,
}

impl Decode for WebhookConfiguration {
    const KINDS: &'static [Kind] = &Kind::WEBHOOKS;

    fn decode<'de, D: Deserializer<'de>>(_: &Kind, json: D) -> Result<(Metadata, Self), D::Error> {
        #[derive(Deserialize)]
        struct Whole {
            metadata: Metadata,
            #[serde(default)]
            webhooks: Vec<Webhook>,
        }

        let Whole { metadata, webhooks } = Whole::deserialize(json)?;
        let mut backends = webhooks.iter().filter_map(|webhook| webhook.backend.service.as_ref());
        // A platform's own webhooks have no mark but the namespace of their backend.
        let keeper = Keeper::of(&metadata)
            .or_else(|| backends.find_map(|backend| Keeper::of_namespace(&backend.namespace)));
        Ok((metadata, Self { webhooks, keeper }))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    pub name: String,
    #[serde(default, rename = "clientConfig")]
    pub backend: Backend,
    #[serde(default)]
    pub rules: Vec<RuleWithOperations>,
    #[serde(default)]
    pub failure_policy: FailurePolicy,
    #[serde(default)]
    pub namespace_selector: Selector,
    #[serde(default)]
    pub object_selector: Selector,
    #[serde(default)]
    pub match_conditions: Vec<MatchCondition>,
    #[serde(default = "default_timeout")]
    pub timeout_seconds: u32,
}

fn default_timeout() -> u32 {
    10
}

impl Webhook {
    pub fn fails_closed(&self) -> bool {
        self.failure_policy == FailurePolicy::Fail
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum FailurePolicy {
    #[default]
    Fail,
    Ignore,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RuleWithOperations {
    pub api_groups: Vec<String>,
    pub api_versions: Vec<String>,
    pub resources: Vec<String>,
    pub operations: Vec<String>,
    pub scope: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct MatchCondition {
    pub name: String,
    pub expression: String,
}

/// Where an admission or conversion webhook is called.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "ClientConfig", rename_all = "camelCase")]
pub struct Backend {
    /// `None` for a URL.
    pub service: Option<ServiceRef>,
    pub ca_expiry: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_issued: Option<Timestamp>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClientConfig {
    service: Option<ServiceRef>,
    ca_bundle: Option<String>,
    /// What a saved snapshot has in its place.
    ca_expiry: Option<Timestamp>,
    ca_issued: Option<Timestamp>,
}

impl From<ClientConfig> for Backend {
    fn from(config: ClientConfig) -> Self {
        let lifetime = config.ca_bundle.as_deref().and_then(ca_bundle::field_lifetime);
        Self {
            service: config.service,
            ca_expiry: lifetime.map(|lifetime| lifetime.until).or(config.ca_expiry),
            ca_issued: lifetime.map(|lifetime| lifetime.from).or(config.ca_issued),
        }
    }
}
