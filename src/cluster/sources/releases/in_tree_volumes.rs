//! The PersistentVolumes whose type some release drops.

use super::exempting;
use crate::{
    cluster::{
        api::ApiError,
        list::Paging,
        path,
        reader::{Access, Reader, Source},
    },
    k8s::{identity::Kind, volume::InTreeVolumes},
    snapshot::inputs::Observation,
};

pub static SOURCE: Source = Source {
    input: InTreeVolumes::INPUT,
    access: Access::Required,
    precedes_objects: false,
    read: |reader| Box::pin(read(reader)),
};

async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let add = |volumes: &mut InTreeVolumes, json: &str| {
        volumes.add(json).map_err(|error| error.to_string())
    };
    let kind = Kind::written("v1", "PersistentVolume");
    let paging = Paging { size: 500, metadata_only: false };
    let volumes = exempting::fold(reader, &kind, &path::all(&kind), paging, add).await?;
    reader.snapshot.observe(volumes);
    Ok(())
}
