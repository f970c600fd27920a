//! Finds out when the API server has loaded the denying policy, which is seconds after it is
//! written. No status tells, so a dry run that the policy refuses is sent until it is refused.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy, ValidatingWebhookConfiguration, Validation,
};
use kube::{ResourceExt, api::PatchParams};
use tokio::time::sleep;

use crate::{
    analysis::webhooks::policy::Policy,
    cluster::{
        api::{Api, ApiError},
        typed::Typed,
    },
    server::own::NAME,
};

const ANNOTATION: &str = "upgate.dev/canary";
const MESSAGE: &str = "upgate's own dry run, to see that this policy is in force";
const POLL: Duration = Duration::from_millis(200);
/// How long a new policy is given where the gate may not send the dry run, as with cert-manager.
const ASSUMED_LOADING: Duration = Duration::from_secs(10);

pub fn validation() -> Validation {
    Validation {
        expression: format!(
            "!(request.dryRun && has(object.metadata.annotations) \
             && '{ANNOTATION}' in object.metadata.annotations)"
        ),
        message: Some(MESSAGE.into()),
        ..Validation::default()
    }
}

pub async fn wait_until_refused(api: &Api) {
    let configurations = Typed::<ValidatingWebhookConfiguration>::global(api);
    let mut patch = ValidatingWebhookConfiguration::default();
    patch.annotations_mut().insert(ANNOTATION.into(), String::new());
    loop {
        match configurations.patch(NAME, &PatchParams::default().dry_run(), &patch).warnings().await
        {
            Ok(warnings) if warnings.iter().any(|warning| warning.contains(MESSAGE)) => return,
            Err(ApiError::Status { message, .. }) if message.contains(MESSAGE) => return,
            Err(ApiError::Status { status, .. }) if matches!(status.as_u16(), 403 | 404) => {
                return sleep(ASSUMED_LOADING.saturating_sub(age_of_policy(api).await)).await;
            }
            _ => sleep(POLL).await,
        }
    }
}

async fn age_of_policy(api: &Api) -> Duration {
    let policy = Typed::<ValidatingAdmissionPolicy>::global(api).get(Policy::Deny.name()).await;
    let created = policy.ok().flatten().and_then(|policy| policy.creation_timestamp());
    let age =
        created.and_then(|created| Timestamp::now().duration_since(created.0).try_into().ok());
    age.unwrap_or_default()
}
