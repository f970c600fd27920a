//! Dry runs of an upgrade's writes.

use crate::{
    cluster::{
        api::ApiError,
        reader::{Access, Reader, Source},
        rehearsal,
    },
    snapshot::inputs::Input,
};

pub static SOURCE: Source = Source {
    input: Input::REHEARSAL,
    access: Access::OptIn,
    precedes_objects: false,
    read: |reader| Box::pin(read(reader)),
};

async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let rehearsal = rehearsal::rehearse(reader).await;
    reader.snapshot.observe(rehearsal);
    Ok(())
}
