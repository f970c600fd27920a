//! The API server's own count of requests to deprecated APIs.

use crate::{
    cluster::{
        api::ApiError,
        body,
        reader::{Access, Reader, Source},
    },
    snapshot::{
        inputs::Observation,
        metrics::{DeprecatedRequests, samples},
    },
};

pub static SOURCE: Source = Source {
    input: DeprecatedRequests::INPUT,
    access: Access::Required,
    precedes_objects: false,
    read: |reader| Box::pin(read(reader)),
};

const METRIC: &str = "apiserver_requested_deprecated_apis";

async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let pick = |response| body::stream(response, |page| samples(page, METRIC));
    let found = reader.api.get("/metrics").run(pick).await?;
    reader.snapshot.observe(DeprecatedRequests(found));
    Ok(())
}
