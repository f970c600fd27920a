//! `/openapi/v2` as JSON. It precedes the objects, so that none of their CRDs was deleted before
//! the document was made.

use crate::{
    cluster::{
        api::ApiError,
        openapi::OpenApiCache,
        reader::{Access, Reader, Source},
    },
    snapshot::{
        health::{OpenApiForm, OpenApiV2},
        inputs::Observation,
    },
};

pub static SOURCE: Source = Source {
    input: OpenApiV2::INPUT,
    access: Access::Required,
    precedes_objects: true,
    read: |reader| Box::pin(read(reader)),
};

async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    (reader.progress)("the OpenAPI document, which the API server may have to rebuild");
    let last = reader.snapshot.observed::<OpenApiV2>().cloned();
    let (index, etag) = last.map(|last| (last.index, last.etag)).unwrap_or_default();
    let mut cache = OpenApiCache { index, etag };
    let answer = cache.ask(reader.api, OpenApiForm::V2Json).await?;
    reader.snapshot.observe(OpenApiV2 { answer, index: cache.index, etag: cache.etag });
    Ok(())
}
