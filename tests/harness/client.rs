//! A blocking client for the API server.

use std::time::Duration;

use serde_json::Value;
use ureq::{
    Agent,
    tls::{Certificate, RootCerts, TlsConfig},
};

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    pub base: String,
    headers: Vec<(&'static str, String)>,
    query: &'static str,
}

#[derive(Debug)]
pub struct Answer {
    /// 0 if there was none.
    pub status: u16,
    pub body: String,
    pub warnings: Vec<String>,
}

impl Answer {
    pub fn is_ok(&self) -> bool {
        (200..300).contains(&self.status)
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(self.is_ok(), "{self:?}");
        self
    }

    /// Allowed, and without a word from the gate.
    #[track_caller]
    pub fn clean(self) -> Self {
        assert!(
            self.is_ok() && !self.warnings.iter().any(|warning| warning.contains("upgate")),
            "{self:?}"
        );
        self
    }

    pub fn is_denied_by(&self, rule: &str) -> bool {
        self.status == 403 && self.body.contains(&format!("[{rule}]"))
    }

    pub fn warns_of(&self, rule: &str) -> bool {
        self.is_ok() && self.warnings.iter().any(|warning| warning.contains(&format!("[{rule}]")))
    }

    /// Returns the message.
    #[track_caller]
    pub fn denied_by(self, rule: &str) -> String {
        assert!(self.is_denied_by(rule), "expected a denial by {rule}: {self:?}");
        self.json()["message"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn warned_of(self, rule: &str) -> Self {
        assert!(self.warns_of(rule), "expected a warning of {rule}: {self:?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

impl Client {
    pub fn new(base: &str, ca: Option<&str>) -> Self {
        let roots: Vec<_> =
            ca.iter().map(|ca| Certificate::from_pem(ca.as_bytes()).unwrap()).collect();
        let provider = super::pki::provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::new_with_certs(&roots))
            .unversioned_rustls_crypto_provider(provider);
        let config =
            Agent::config_builder().tls_config(tls.build()).proxy(None).http_status_as_error(false);
        let config =
            config.max_response_header_size(1 << 20).timeout_global(Some(Duration::from_secs(120)));
        Self { agent: config.build().into(), base: base.into(), headers: Vec::new(), query: "" }
    }

    pub fn with_header(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((name, value.into()));
        client
    }

    pub fn acting_as(&self, user: &str, groups: &[&str]) -> Self {
        groups.iter().fold(self.with_header("Impersonate-User", user), |client, group| {
            client.with_header("Impersonate-Group", group)
        })
    }

    /// Its writes pass through admission and are not stored.
    pub fn dry_run(&self) -> Self {
        Self { query: "dryRun=All", ..self.clone() }
    }

    pub fn send(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: Option<&Value>,
    ) -> Answer {
        let mut url = format!("{}{path}", self.base);
        if method != "GET" && !self.query.is_empty() {
            url = format!("{url}{}{}", if path.contains('?') { '&' } else { '?' }, self.query);
        }
        let request =
            http::Request::builder().method(method).uri(url).header("Content-Type", content_type);
        let request = self
            .headers
            .iter()
            .fold(request, |request, (name, value)| request.header(*name, value));
        let exchange = || {
            let mut response =
                self.agent.run(request.body(body.map(Value::to_string).unwrap_or_default())?)?;
            let warnings = response
                .headers()
                .get_all("warning")
                .iter()
                .map(|value| String::from_utf8_lossy(value.as_bytes()).replace("\\\"", "\""));
            let (status, warnings) = (response.status().as_u16(), warnings.collect());
            let body = response.body_mut().with_config().limit(u64::MAX).read_to_vec()?;
            Ok(Answer { status, warnings, body: String::from_utf8_lossy(&body).into() })
        };
        exchange().unwrap_or_else(|error: ureq::Error| Answer {
            status: 0,
            body: error.to_string(),
            warnings: Vec::new(),
        })
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send("GET", path, "application/json", None)
    }

    pub fn post(&self, path: &str, body: &Value) -> Answer {
        self.send("POST", path, "application/json", Some(body))
    }

    pub fn read(&self, object: &Value) -> Answer {
        self.get(&location(object))
    }

    pub fn create(&self, object: &Value) -> Answer {
        self.post(&collection(object), object)
    }

    /// A merge patch of the object, or of a subresource such as `/status`.
    pub fn patch(&self, object: &Value, subresource: &str, patch: &Value) -> Answer {
        self.send(
            "PATCH",
            &(location(object) + subresource),
            "application/merge-patch+json",
            Some(patch),
        )
    }

    /// Creates the object, or replaces the one that exists.
    pub fn put(&self, object: &Value) -> Answer {
        loop {
            let live = self.read(object);
            let answer = if live.status == 404 {
                self.create(object)
            } else {
                let mut object = object.clone();
                object["metadata"]["resourceVersion"] =
                    live.json()["metadata"]["resourceVersion"].clone();
                self.send("PUT", &location(&object), "application/json", Some(&object))
            };
            // The API server creates and removes local APIServices on its own.
            let has_vanished = live.is_ok() && answer.status == 404;
            if answer.status != 409 && !has_vanished {
                return answer;
            }
        }
    }

    /// Writes a CRD, and waits until it is Established.
    #[track_caller]
    pub fn establish(&self, crd: &Value) {
        self.put(crd).ok();
        self.wait_established(crd);
    }

    #[track_caller]
    pub fn wait_established(&self, crd: &Value) {
        super::wait_until("the CRD is Established", || {
            self.condition(crd, "Established") == "True"
        });
    }

    /// The sum of the series on `/metrics` that begin with `prefix`.
    pub fn metric(&self, prefix: &str) -> f64 {
        self.sum_of_series(|line| line.starts_with(prefix))
    }

    /// The sum of the lines on `/metrics` that are `wanted`.
    pub fn sum_of_series(&self, wanted: impl Fn(&str) -> bool) -> f64 {
        let text = self.get("/metrics").body;
        text.lines()
            .filter(|line| wanted(line))
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }

    /// The status of one of the object's conditions.
    pub fn condition(&self, object: &Value, condition_type: &str) -> Value {
        let conditions = self.read(object).json()["status"]["conditions"].take();
        let condition = conditions
            .as_array()
            .into_iter()
            .flatten()
            .find(|condition| condition["type"] == condition_type);
        condition.map_or(Value::Null, |condition| condition["status"].clone())
    }

    #[track_caller]
    pub fn put_all<'a>(&self, objects: impl IntoIterator<Item = &'a Value>) {
        for object in objects {
            self.put(object).ok();
        }
    }

    /// Returns once the object is gone.
    #[track_caller]
    pub fn delete(&self, object: &Value) {
        self.begin_deleting(object).ok();
        super::wait_until("the object is gone", || self.read(object).status == 404);
    }

    pub fn begin_deleting(&self, object: &Value) -> Answer {
        self.send("DELETE", &location(object), "application/json", None)
    }
}

pub fn collection(object: &Value) -> String {
    let (api_version, kind) =
        (object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap().to_lowercase());
    let resource = match kind.strip_suffix("cy") {
        Some(stem) => format!("{stem}cies"),
        None if kind == "endpoints" => kind,
        None if kind.ends_with("ss") => kind + "es",
        None => kind + "s",
    };
    let namespace = object["metadata"]["namespace"]
        .as_str()
        .map(|namespace| format!("/namespaces/{namespace}"));
    format!(
        "/{}/{api_version}{}/{resource}",
        if api_version == "v1" { "api" } else { "apis" },
        namespace.unwrap_or_default()
    )
}

pub fn location(object: &Value) -> String {
    format!("{}/{}", collection(object), object["metadata"]["name"].as_str().unwrap())
}
