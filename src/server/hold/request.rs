//! Reads the AdmissionReview of a write that may start an upgrade.

use serde::Deserialize;

use super::{
    answer::RULE,
    triggers::Trigger,
    write::{HeldWrite, word},
};
use crate::{
    config::triggers::TriggerRow,
    k8s::{identity::Kind, metered, object::Object},
};

/// Of all but the objects.
const MAX_BYTES: usize = 16 << 10;

/// All that is kept of a review while the cluster is read.
pub struct HoldRequest {
    pub uid: String,
    pub is_dry_run: bool,
    pub is_creation: bool,
    pub user: String,
    /// `None` if the write asks for no other version.
    pub trigger: Option<(Trigger, Object)>,
}

impl HoldRequest {
    pub fn parse(body: &[u8], rows: &[TriggerRow]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Envelope<'a> {
            #[serde(borrow)]
            request: HeldWrite<'a>,
        }

        let refused = |cause: &dyn ToString| {
            format!("the body is not an AdmissionReview: {}", cause.to_string())
        };
        let text = str::from_utf8(body).map_err(|error| refused(&error))?;
        let Envelope { request: write } =
            metered::from_str(text, MAX_BYTES).map_err(|error| refused(&error))?;
        Ok(Self {
            trigger: Trigger::of(&write, rows)
                .and_then(|trigger| Some((trigger, names_in(&write)?))),
            is_creation: !write.old_object.exists(),
            uid: write.uid,
            is_dry_run: write.dry_run,
            user: write.user_info.username,
        })
    }
}

/// The object, as far as an Event or an exemption needs it.
fn names_in(write: &HeldWrite<'_>) -> Option<Object> {
    let allowed = write.object.at("metadata.annotations").get("upgate.dev/allow").text();
    let allowed = allowed.filter(|rules| rules.split(',').any(|rule| rule.trim() == RULE));
    let object = serde_json::json!({"metadata": {
        "name": write.name(),
        "namespace": write.namespace,
        "uid": word(write.object.at("metadata.uid")),
        "annotations": {"upgate.dev/allow": allowed.map(|_| RULE)},
    }});
    let kind = Kind::new(&write.kind.api_version(), &write.kind.kind);
    Object::from_json(&kind, &object.to_string()).ok()
}
