//! PersistentVolumes of a type that some release no longer mounts.

use serde_json::Value;

use super::identity::{Kind, ObjectRef};
use crate::{
    knowledge::releases::volumes::dropped_types,
    snapshot::inputs::{Input, Observation},
};

#[derive(Clone, Debug, Default)]
pub struct InTreeVolumes(pub Vec<InTreeVolume>);

impl Observation for InTreeVolumes {
    const INPUT: Input = Input::Observed("the types of PersistentVolumes");
}

#[derive(Clone, Debug)]
pub struct InTreeVolume {
    pub id: ObjectRef,
    pub field: &'static str,
    /// `None` if it is free, or its claim is gone.
    pub claim: Option<ObjectRef>,
}

impl InTreeVolumes {
    pub fn add(&mut self, json: &str) -> serde_json::Result<()> {
        let Some(field) = dropped_types("", "PersistentVolume", json).pop() else { return Ok(()) };
        let volume: Value = serde_json::from_str(json)?;
        let text = |pointer: &str| volume.pointer(pointer).and_then(Value::as_str);
        let is_left_over = matches!(text("/status/phase"), Some("Released" | "Failed"));
        let claim = text("/spec/claimRef/namespace").zip(text("/spec/claimRef/name"));
        let claim = claim.filter(|_| !is_left_over).map(|(namespace, name)| {
            ObjectRef::namespaced(Kind::written("v1", "PersistentVolumeClaim"), namespace, name)
        });
        let name = text("/metadata/name").unwrap_or_default();
        let id = ObjectRef::global(Kind::written("v1", "PersistentVolume"), name);
        self.0.push(InTreeVolume { id, field, claim });
        Ok(())
    }
}
