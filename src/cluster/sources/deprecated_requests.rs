//! The API server's own count of requests to deprecated APIs.

use crate::{
    cluster::{api::ApiError, body, metrics::samples, reader::Reader},
    snapshot::releases::DeprecatedRequests,
};

const METRIC: &str = "apiserver_requested_deprecated_apis";

pub async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let pick = |response| body::stream(response, |page| samples(page, METRIC));
    let found = reader.api.get("/metrics").run(pick).await?;
    let requested = found.iter().filter(|sample| sample.value > 0.0);
    let apis = requested.map(|it| ["group", "version", "resource"].map(|key| it.label(key).into()));
    reader.found.observe(DeprecatedRequests(apis.collect()));
    Ok(())
}
