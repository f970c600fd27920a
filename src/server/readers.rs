//! Who may read the names in the gate's reports. The API server is asked, so RBAC decides.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use http::{HeaderMap, StatusCode, Uri, header::AUTHORIZATION};
use serde_json::json;
use tokio::time::Instant;

use super::own::NAME;
use crate::cluster::api::{Api, ApiError};

/// As long as a kubelet remembers its callers. It also rides out a restart of the API server.
const REMEMBERED: Duration = Duration::from_mins(5);
const MOST_REMEMBERED: usize = 64;

pub struct Readers {
    api: Api,
    approved: Mutex<BTreeMap<String, Instant>>,
}

#[derive(Debug, thiserror::Error)]
pub enum Denial {
    #[error("that takes a token for the audience {NAME}")]
    NoToken,
    #[error("the token is not a valid one for the audience {NAME}")]
    BadToken,
    #[error("the token's user may not get the non-resource URL /findings")]
    Forbidden,
    #[error("the API server could not be asked about the token")]
    Unasked(#[from] ApiError),
}

impl Denial {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::NoToken | Self::BadToken => StatusCode::UNAUTHORIZED,
            Self::Forbidden => StatusCode::FORBIDDEN,
            Self::Unasked(_) => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

/// The API server's proxy drops the header, so the query can have it too. A token for upgate's
/// audience is of no use anywhere else.
fn token_in(headers: &HeaderMap, uri: &Uri) -> Option<String> {
    let mut query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let in_header = || headers.get(AUTHORIZATION)?.to_str().ok()?.strip_prefix("Bearer ");
    query
        .find(|(key, _)| key == "token")
        .map(|(_, token)| token.into())
        .or(in_header().map(Into::into))
}

impl Readers {
    pub fn new(api: &Api) -> Self {
        Self { api: api.with_timeout(Duration::from_secs(5)), approved: Mutex::default() }
    }

    fn approved(&self) -> MutexGuard<'_, BTreeMap<String, Instant>> {
        let mut approved = self.approved.lock().unwrap_or_else(PoisonError::into_inner);
        approved.retain(|_, at| at.elapsed() < REMEMBERED);
        approved
    }

    pub async fn admit(&self, headers: &HeaderMap, uri: &Uri) -> Result<(), Denial> {
        let token = token_in(headers, uri).ok_or(Denial::NoToken)?;
        if self.approved().contains_key(&token) {
            return Ok(());
        }
        self.ask(&token).await.inspect_err(|refusal| {
            if let Denial::Unasked(error) = refusal {
                tracing::warn!(%error, "cannot check a reader's token");
            }
        })?;
        let mut approved = self.approved();
        if approved.len() < MOST_REMEMBERED {
            approved.insert(token, Instant::now());
        }
        Ok(())
    }

    async fn ask(&self, token: &str) -> Result<(), Denial> {
        if token.is_empty() {
            return Err(Denial::BadToken);
        }
        let review = json!({"spec": {"token": token, "audiences": [NAME]}});
        let review = self.api.create("/apis/authentication.k8s.io/v1/tokenreviews", &review);
        let status = review.json().await?["status"].take();
        // An authenticator that knows no audiences names none, or the API server's.
        if status["authenticated"] != true || status["audiences"] != json!([NAME]) {
            return Err(Denial::BadToken);
        }
        let user = &status["user"];
        let review = json!({"spec": {
            "user": user["username"], "uid": user["uid"], "groups": user["groups"],
            "extra": user["extra"], "nonResourceAttributes": {"verb": "get", "path": "/findings"},
        }});
        let review = self.api.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review);
        if review.json().await?["status"]["allowed"] == true {
            Ok(())
        } else {
            Err(Denial::Forbidden)
        }
    }
}
