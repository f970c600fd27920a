//! What reading tells of the pods that would replace the evicted ones.

use crate::{
    analysis::rollout::replacement::Replacements,
    cluster::{
        api::ApiError,
        reader::{Access, Reader, Source},
        replacements,
    },
    snapshot::inputs::Observation,
};

pub static SOURCE: Source = Source {
    input: Replacements::INPUT,
    access: Access::Required,
    precedes_objects: false,
    read: |reader| Box::pin(read(reader)),
};

async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let snapshot = reader.snapshot.clone();
    // Pods that were not read are a gap of their own.
    if let Some(census) = snapshot.observed() {
        let replacements = replacements::read(reader, census).await;
        reader.snapshot.observe(replacements);
    }
    Ok(())
}
