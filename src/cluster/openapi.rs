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

/// Answers that say nothing of the document.
const ABOUT_THE_CALLER: [StatusCode; 3] =
    [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN, StatusCode::TOO_MANY_REQUESTS];

/// The last good JSON form.
#[derive(Default)]
pub struct OpenApiCache {
    pub index: Option<Arc<OpenApiIndex>>,
    pub etag: Option<String>,
}

impl OpenApiCache {
    /// An `Err` says nothing about the document: RBAC, throttling or the network was in the way.
    pub async fn ask(&mut self, api: &Api, form: OpenApiForm) -> Result<OpenApiAnswer, ApiError> {
        let api = &api.once();
        let cached = &*self;
        // Only the last try is timed.
        let mut started = Instant::now();
        let attempt = || {
            started = Instant::now();
            cached.request(api, form)
        };
        let outcome = Retry::of_read().run(attempt).await.map(|newer| {
            if let Some(newer) = newer {
                *self = newer;
            }
        });
        let failure = match outcome {
            Ok(()) | Err(ApiError::Status { status: StatusCode::NOT_MODIFIED, .. }) => None,
            Err(ApiError::Status { status, .. }) if !ABOUT_THE_CALLER.contains(&status) => {
                Some(OpenApiFailure::Status(status.as_u16()))
            }
            Err(ApiError::Timeout { .. }) => Some(OpenApiFailure::Timeout),
            Err(ApiError::Decode { cause, .. }) => Some(OpenApiFailure::Unreadable(cause)),
            Err(error) => return Err(error),
        };
        Ok(OpenApiAnswer { form, elapsed: started.elapsed(), failure })
    }

    /// Only the JSON form of v2 yields something to keep.
    async fn request(&self, api: &Api, form: OpenApiForm) -> Result<Option<Self>, ApiError> {
        match form {
            OpenApiForm::V2Json => return self.fetch_if_changed(api).await.map(Some),
            OpenApiForm::V2Protobuf => {
                api.get("/openapi/v2").header(header::ACCEPT, PROTOBUF).bulky().discard().await?;
            }
            OpenApiForm::V3 => {
                api.get("/openapi/v3").json().await?;
            }
        }
        Ok(None)
    }

    async fn fetch_if_changed(&self, api: &Api) -> Result<Self, ApiError> {
        let mut call = api.get("/openapi/v2").header(header::ACCEPT, "application/json").bulky();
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
        call.run(read).await
    }
}
