//! `/openapi/v3`.

use crate::{
    cluster::{
        api::ApiError,
        openapi::OpenApiCache,
        reader::{Access, Reader, Source},
    },
    snapshot::{
        health::{OpenApiForm, OpenApiV3},
        inputs::Observation,
    },
};

pub static SOURCE: Source = Source {
    input: OpenApiV3::INPUT,
    access: Access::Required,
    precedes_objects: true,
    read: |reader| Box::pin(read(reader)),
};

async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let answer = OpenApiCache::default().ask(reader.api, OpenApiForm::V3).await?;
    reader.snapshot.observe(OpenApiV3(answer));
    Ok(())
}
