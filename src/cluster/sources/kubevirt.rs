//! KubeVirt's machines, by what a drain does to them.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::custom_kinds::installed;
use crate::{
    cluster::{list::Paging, path, reader::Reader},
    k8s::{
        identity::ObjectRef,
        wire::{StatusConditions, Wire},
    },
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    eviction_strategy: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: StatusConditions,
}

#[derive(Clone, Default)]
pub struct Machines {
    /// They may only be migrated, and cannot be.
    pub unmovable: BTreeSet<ObjectRef>,
    /// An eviction makes KubeVirt migrate them while they run.
    pub migrating: BTreeSet<ObjectRef>,
}

/// `None` if they were not read.
pub async fn machines(reader: &mut Reader<'_>) -> Option<Machines> {
    let kind = installed(reader, "kubevirt.io", "VirtualMachineInstance")?;
    let machine_kind = kind.clone();
    let add = move |machines: &mut Machines, json: &str| {
        let Wire { metadata, spec, status } = serde_json::from_str::<Wire<Spec, Status>>(json)?;
        let Some(migratable) = status.conditions.get("LiveMigratable") else { return Ok(()) };
        match (&*spec.eviction_strategy, &*migratable.status) {
            ("LiveMigrate", "False") => machines.unmovable.insert(metadata.id(&machine_kind)),
            ("LiveMigrate" | "LiveMigrateIfPossible", "True") => {
                machines.migrating.insert(metadata.id(&machine_kind))
            }
            _ => false,
        };
        Ok(())
    };
    reader.fold(&kind, (&path::all(&kind), Paging::WHOLE), add).await
}
