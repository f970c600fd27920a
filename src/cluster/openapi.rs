//! Asks for the OpenAPI document in its three forms.

use std::sync::Arc;

use http::{StatusCode, header};

use tokio::time::Instant;

use super::{
    api::{Api, ApiError},
    backoff::Retry,
    body::stream,
};
use crate::snapshot::{
    health::{OpenApiAnswer, OpenApiFailure, OpenApiForm},
    openapi::OpenApiIndex,
};

const PROTOBUF: &str = "application/com.github.proto-openapi.spec.v2@v1.0+protobuf";

/// The last good JSON form.
#[derive(Default)]
pub struct OpenApiCache {
    pub index: Option<Arc<OpenApiIndex>>,
    pub etag: Option<String>,
}

impl OpenApiCache {
    /// An `Err` says nothing about the document: RBAC, throttling or the network was in the way.
    pub async fn ask(&mut self, api: &Api, form: OpenApiForm) -> Result<OpenApiAnswer, ApiError> {
        // Only the last try is timed.
        let (api, mut retry) = (&api.once(), Retry::default());
        let (outcome, started) = loop {
            let started = Instant::now();
            let outcome = match form {
                OpenApiForm::V2Json => self.refresh(api).await,
                OpenApiForm::V2Protobuf => {
                    api.get("/openapi/v2").header(header::ACCEPT, PROTOBUF).discard().await
                }
                OpenApiForm::V3 => api.get("/openapi/v3").json().await.map(drop),
            };
            match outcome {
                Err(error) if retry.again(&error).await => {}
                outcome => break (outcome, started),
            }
        };
        let failure = match outcome {
            Ok(()) | Err(ApiError::Status { status: StatusCode::NOT_MODIFIED, .. }) => None,
            Err(ApiError::Status { status, .. }) if !matches!(status.as_u16(), 401 | 403 | 429) => {
                Some(OpenApiFailure::Status(status.as_u16()))
            }
            Err(ApiError::Timeout { .. }) => Some(OpenApiFailure::Timeout),
            Err(ApiError::Decode { cause, .. }) => Some(OpenApiFailure::Unreadable(cause)),
            Err(error) => return Err(error),
        };
        Ok(OpenApiAnswer { form, elapsed: started.elapsed(), failure })
    }

    async fn refresh(&mut self, api: &Api) -> Result<(), ApiError> {
        let mut call = api.get("/openapi/v2").header(header::ACCEPT, "application/json");
        if let Some(etag) = &self.etag {
            call = call.header(header::IF_NONE_MATCH, etag);
        }
        let read = |response: http::Response<_>| async {
            let etag = response
                .headers()
                .get(header::ETAG)
                .and_then(|etag| Some(etag.to_str().ok()?.to_owned()));
            Ok(Self { index: Some(Arc::new(stream(response, OpenApiIndex::scan).await?)), etag })
        };
        *self = call.run(read).await?;
        Ok(())
    }
}
