//! Requests to the API server, each with a deadline. Only reads are ever sent again.

use std::{io, sync::Arc, time::Duration};

use http::{Method, Request, Response, StatusCode, header};
use jiff::Timestamp;
use kube::{client::Body, core::Status};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    backoff::Retry,
    body::{stream, whole_body},
    connection,
    recording::Recording,
};
pub use super::{connection::Connection, error::ApiError};
use crate::{
    k8s::version::KubeVersion,
    text::{printable, with_causes},
};

#[derive(Clone)]
pub struct Api {
    server: Server,
    pub timeout: Duration,
    /// A longer list fails.
    pub most_items: usize,
    retries_reads: bool,
    asks_for_gzip: bool,
    frees_buffers: bool,
    /// How the server is reached, without credentials.
    pub(super) route: Option<Arc<kube::Config>>,
}

#[derive(Clone)]
enum Server {
    Live(kube::Client),
    Recorded(Arc<Recording>),
}

/// A request that has yet to be sent.
#[derive(Clone)]
pub struct Call<'a> {
    api: &'a Api,
    request: Result<Request<Vec<u8>>, String>,
    /// The method and path, for errors.
    label: String,
}

impl Api {
    pub async fn connect(connection: &Connection, timeout: Duration) -> Result<Self, ApiError> {
        Self::new(connection.load().await.map_err(ApiError::Configure)?, timeout)
    }

    /// For a kubeconfig that is not the user's own, and so must hold its credentials inline.
    pub async fn from_kubeconfig_text(text: &str, timeout: Duration) -> Result<Self, ApiError> {
        Self::new(connection::load_inline(text).await.map_err(ApiError::Configure)?, timeout)
    }

    fn new(mut config: kube::Config, timeout: Duration) -> Result<Self, ApiError> {
        config.default_retry = false;
        config.headers.push((
            header::USER_AGENT,
            header::HeaderValue::from_static(concat!("upgate/", env!("CARGO_PKG_VERSION"))),
        ));
        let mut route = config.clone();
        route.auth_info = Default::default();
        let client = config.try_into().map_err(|error| ApiError::Configure(with_causes(&error)))?;
        Ok(Self { route: Some(route.into()), ..Self::over(client, timeout) })
    }

    pub(super) fn over(client: kube::Client, timeout: Duration) -> Self {
        Self {
            server: Server::Live(client),
            timeout,
            most_items: usize::MAX,
            retries_reads: true,
            asks_for_gzip: false,
            frees_buffers: false,
            route: None,
        }
    }

    /// Answers from a dump, and reaches nothing else.
    pub fn of_recording(recording: Arc<Recording>) -> Self {
        Self {
            server: Server::Recorded(recording),
            timeout: Duration::MAX,
            most_items: usize::MAX,
            retries_reads: false,
            asks_for_gzip: false,
            frees_buffers: false,
            route: None,
        }
    }

    /// `None` for a running cluster.
    pub fn recording(&self) -> Option<&Recording> {
        match &self.server {
            Server::Live(_) => None,
            Server::Recorded(recording) => Some(recording),
        }
    }

    /// The time that the answers are of.
    pub fn now(&self) -> Timestamp {
        self.recording().map_or_else(Timestamp::now, |recording| recording.taken_at)
    }

    /// Asks for large answers in gzip, unless the kubeconfig has `disable-compression`. That pays
    /// from outside the cluster. Within it, packing takes longer than sending would.
    pub fn with_compression(self, is_wanted: bool) -> Self {
        let is_declined = self.route.as_ref().is_some_and(|route| route.disable_compression);
        Self { asks_for_gzip: is_wanted && !is_declined, ..self }
    }

    /// For a process that runs for long. A connection keeps its read buffer, which one large answer
    /// grows to 400 kB, and a watch that takes the connection over would hold that for minutes.
    pub fn freeing_buffers(self) -> Self {
        Self { frees_buffers: true, ..self }
    }

    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { timeout, ..self.clone() }
    }

    /// For a caller that has no time for a second try, or makes its own.
    pub fn once(&self) -> Self {
        Self { retries_reads: false, ..self.clone() }
    }

    pub fn with_most_items(self, most_items: usize) -> Self {
        Self { most_items, ..self }
    }

    /// `path` names a request that could not be built.
    pub fn call(
        &self,
        path: &str,
        request: Result<Request<Vec<u8>>, impl std::error::Error>,
    ) -> Call<'_> {
        let label = match &request {
            Ok(request) => format!("{} {}", request.method(), request.uri().path()),
            Err(_) => format!("a request for {}", printable(path)),
        };
        Call { api: self, request: request.map_err(|error| with_causes(&error)), label }
    }

    pub fn get(&self, path: &str) -> Call<'_> {
        self.call(path, Request::get(path).body(Vec::new()))
    }

    fn write(&self, method: Method, path: &str, content_type: &str, body: &Value) -> Call<'_> {
        let request = Request::builder().method(method).uri(path);
        let request = request.header(header::CONTENT_TYPE, content_type);
        self.call(path, request.body(body.to_string().into_bytes()))
    }

    pub fn create(&self, collection: &str, object: &Value) -> Call<'_> {
        self.write(Method::POST, collection, "application/json", object)
    }

    pub fn update(&self, path: &str, object: &Value) -> Call<'_> {
        self.write(Method::PUT, path, "application/json", object)
    }

    pub fn json_patch(&self, path: &str, operations: &Value) -> Call<'_> {
        self.write(Method::PATCH, path, "application/json-patch+json", operations)
    }

    /// Any answer but the API server's own success is an error.
    async fn send(
        &self,
        request: Result<Request<Vec<u8>>, String>,
        label: &str,
    ) -> Result<Response<Body>, ApiError> {
        let transport = |cause| ApiError::Transport { request: label.into(), cause };
        let request = request.map_err(transport)?.map(Body::from);
        let response = match &self.server {
            Server::Live(client) => client.send(request).await,
            Server::Recorded(recording) => {
                return Ok(Response::new(recording.answer(request.uri())?.into_bytes().into()));
            }
        };
        let response = response.map_err(|error| transport(with_causes(&error)))?;
        if !response.status().is_success() {
            return Err(error_in(response, label).await);
        }
        let content_type = response.headers().get(header::CONTENT_TYPE);
        if content_type.is_some_and(|value| value.as_bytes().starts_with(b"text/html")) {
            return Err(transport("the answer is a web page, as of a proxy's sign-in".into()));
        }
        Ok(response)
    }

    /// The release, and the version as the server gives it.
    pub async fn version(&self) -> Result<(KubeVersion, String), ApiError> {
        let version = self.get("/version").json().await?;
        // A server that emulates an older release has that release's APIs.
        let emulated = version["emulationMinor"].as_str().map(|minor| format!("1.{minor}"));
        let git_version = version["gitVersion"].as_str().unwrap_or_default();
        let release = emulated.as_deref().unwrap_or(git_version).parse();
        let release = release.map(|release| (release, git_version.into()));
        release.map_err(|cause| ApiError::Decode { request: "GET /version".into(), cause })
    }
}

impl Call<'_> {
    pub fn header(self, name: header::HeaderName, value: &str) -> Self {
        let request = self.request.and_then(|mut request| {
            let value = value.parse().map_err(|error| with_causes(&error))?;
            request.headers_mut().append(name, value);
            Ok(request)
        });
        Self { request, ..self }
    }

    /// For an answer that may be large.
    pub fn compressed(self) -> Self {
        if self.api.asks_for_gzip { self.header(header::ACCEPT_ENCODING, "gzip") } else { self }
    }

    /// For the largest answers: lists and the OpenAPI document.
    pub fn bulky(self) -> Self {
        let call = self.compressed();
        if call.api.frees_buffers { call.header(header::CONNECTION, "close") } else { call }
    }

    /// Sends the request and hands a successful response to `read`.
    pub async fn run<T, F>(self, read: impl Fn(Response<Body>) -> F) -> Result<T, ApiError>
    where
        F: Future<Output = Result<T, String>>,
    {
        let is_read = self.request.as_ref().is_ok_and(|request| request.method() == Method::GET);
        if !is_read || !self.api.retries_reads {
            return self.run_once(read).await;
        }
        Retry::of_read().run(|| self.clone().run_once(&read)).await
    }

    /// One try, all within the deadline.
    pub async fn run_once<T, F>(self, read: impl FnOnce(Response<Body>) -> F) -> Result<T, ApiError>
    where
        F: Future<Output = Result<T, String>>,
    {
        let Self { api, request, label } = self;
        let exchange = async {
            let response = api.send(request, &label).await?;
            read(response).await.map_err(|cause| ApiError::Decode { request: label.clone(), cause })
        };
        let outcome = tokio::time::timeout(api.timeout, exchange).await;
        outcome.unwrap_or(Err(ApiError::Timeout { request: label, timeout: api.timeout }))
    }

    /// Runs `decode` on the whole body.
    pub async fn decoded<T, E: ToString>(
        self,
        decode: impl Fn(&str) -> Result<T, E>,
    ) -> Result<T, ApiError> {
        self.run(|response| async {
            decode(&whole_body(response).await?).map_err(|error| error.to_string())
        })
        .await
    }

    pub async fn parsed<T: DeserializeOwned>(self) -> Result<T, ApiError> {
        self.decoded(|text| serde_json::from_str(text)).await
    }

    pub async fn json(self) -> Result<Value, ApiError> {
        self.parsed().await
    }

    /// The `Warning` headers of a successful answer.
    pub async fn warnings(self) -> Result<Vec<String>, ApiError> {
        self.run(|response| async move {
            let warnings = response.headers().get_all(header::WARNING).iter();
            let warnings = warnings.map(|text| String::from_utf8_lossy(text.as_bytes()).into());
            let warnings = warnings.collect();
            whole_body(response).await.map(|_| warnings)
        })
        .await
    }

    /// Reads the body to its end and keeps none of it.
    pub async fn discard(self) -> Result<(), ApiError> {
        self.run(|response| {
            stream(response, |mut body| io::copy(&mut body, &mut io::sink()).map(drop))
        })
        .await
    }
}

async fn error_in(response: Response<Body>, label: &str) -> ApiError {
    let status = response.status();
    let retry_after = response.headers().get(header::RETRY_AFTER);
    let retry_after = retry_after.and_then(|seconds| seconds.to_str().ok()?.parse().ok());
    // The API server answers with a Status object, and a proxy with any text.
    let text = whole_body(response).await.unwrap_or_default();
    let message = match serde_json::from_str::<Status>(&text) {
        Ok(Status { message, .. }) if !message.is_empty() => message,
        _ => text,
    };
    ApiError::Status {
        request: label.into(),
        status,
        message: crate::mask::urls(&message),
        retry_after: retry_after.map(Duration::from_secs),
    }
}

/// `None` in place of a 404.
pub fn found<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match result {
        Err(error) if error.status() == Some(StatusCode::NOT_FOUND) => Ok(None),
        result => result.map(Some),
    }
}
