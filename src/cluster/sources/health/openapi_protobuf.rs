//! `/openapi/v2` as protobuf, which Argo CD asks for.

use crate::{
    cluster::{
        api::ApiError,
        openapi::OpenApiCache,
        reader::{Access, Reader, Source},
    },
    snapshot::{
        health::{OpenApiForm, OpenApiProtobuf},
        inputs::Observation,
    },
};

pub static SOURCE: Source = Source {
    input: OpenApiProtobuf::INPUT,
    access: Access::Required,
    precedes_objects: true,
    read: |reader| Box::pin(read(reader)),
};

async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let answer = OpenApiCache::default().ask(reader.api, OpenApiForm::V2Protobuf).await?;
    reader.snapshot.observe(OpenApiProtobuf(answer));
    Ok(())
}
