//! A stand-in for the API server, on loopback, that tells Helm which APIs the target serves.
//!
//! Left to itself, `helm template` says that every API version in its Go client exists, and a flag
//! can only add to those. With `--validate` it asks a server in their place. It would then also
//! look up each rendered object there, unless `--output-dir` has sent those to files.

use std::{
    collections::BTreeMap,
    env, fs,
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use walkdir::WalkDir;

use super::recipe::RenderOptions;
use crate::manifest::{error::ManifestError, file};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_REQUEST_BYTES: u64 = 64 << 10;
const JSON: &str = "application/json";
/// All groups with their kinds in one answer.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// It serves one run of Helm, and stops when it is dropped.
pub struct StandInServer {
    address: SocketAddr,
    is_stopped: Arc<AtomicBool>,
    output: PathBuf,
}

struct Documents {
    version: Value,
    core_group: Value,
    named_groups: Value,
}

impl StandInServer {
    /// Points `helm template` at the stand-in, and away from any cluster of the user's.
    pub fn start_for(
        helm: &mut Command,
        options: &RenderOptions,
        scratch: &Path,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let server = Self {
            address: listener.local_addr()?,
            is_stopped: Arc::default(),
            output: scratch.join("output"),
        };
        let documents = Arc::new(Documents::of(options));
        let is_stopped = server.is_stopped.clone();
        thread::Builder::new().spawn(move || {
            let sockets = listener.incoming().take_while(|_| !is_stopped.load(Ordering::SeqCst));
            for socket in sockets.flatten() {
                // A client may open a connection and leave it idle, which must hold up no other.
                let documents = documents.clone();
                thread::Builder::new().spawn(move || documents.answer(socket)).ok();
            }
        })?;

        let kubeconfig = scratch.join("kubeconfig");
        let cluster = json!({"server": format!("http://{}", server.address)});
        let config = json!({
            "clusters": [{"name": "upgate", "cluster": cluster}],
            "contexts": [{"name": "upgate", "context": {"cluster": "upgate"}}],
            "current-context": "upgate",
        });
        fs::write(&kubeconfig, config.to_string())?;
        // These would override the kubeconfig, with another server or with credentials.
        for (name, _) in env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"HELM_KUBE") {
                helm.env_remove(name);
            }
        }
        helm.env("KUBECONFIG", kubeconfig).env("KUBECACHEDIR", scratch.join("kube-cache"));
        // A dry run stores no release, but the SQL driver would connect to its database anyway.
        helm.env_remove("HELM_DRIVER");
        helm.args(["--validate", "--disable-openapi-validation", "--output-dir"]);
        helm.arg(&server.output);
        Ok(server)
    }

    /// What Helm has written, as one stream.
    pub fn rendered(self) -> Result<Vec<u8>, ManifestError> {
        let mut stream = Vec::new();
        for entry in WalkDir::new(&self.output).sort_by_file_name().into_iter().flatten() {
            if entry.file_type().is_file() {
                stream.extend(fs::read(entry.path()).map_err(file::unreadable(entry.path()))?);
            }
        }
        Ok(stream)
    }
}

impl Drop for StandInServer {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        // This wakes the thread that waits for connections.
        TcpStream::connect(self.address).ok();
    }
}

impl Documents {
    fn of(options: &RenderOptions) -> Self {
        let apis = options.served_apis();
        let mut groups: BTreeMap<&str, BTreeMap<&str, Vec<&str>>> = BTreeMap::new();
        for api in &apis {
            let (group, version, kind) = match api.split('/').collect::<Vec<_>>()[..] {
                ["v1", kind] => ("", "v1", Some(kind)),
                [group, version] => (group, version, None),
                [group, version, kind] => (group, version, Some(kind)),
                _ => continue,
            };
            groups.entry(group).or_default().entry(version).or_default().extend(kind);
        }
        let (core, named): (Vec<_>, Vec<_>) =
            groups.iter().partition(|(group, _)| group.is_empty());
        let list = |groups: Vec<_>| {
            let items: Value =
                groups.into_iter().map(|(name, versions)| group_document(name, versions)).collect();
            let api_version = "apidiscovery.k8s.io/v2";
            json!({"apiVersion": api_version, "kind": "APIGroupDiscoveryList", "items": items})
        };
        let minor = options.release().map_or(0, |release| release.0).to_string();
        Self {
            version: json!({"major": "1", "minor": minor, "gitVersion": format!("v1.{minor}.0")}),
            core_group: list(core),
            named_groups: list(named),
        }
    }

    fn answer(&self, mut socket: TcpStream) -> io::Result<()> {
        socket.set_read_timeout(Some(REQUEST_TIMEOUT))?;
        let lines = BufReader::new((&socket).take(MOST_REQUEST_BYTES)).lines();
        let head: Vec<String> =
            lines.map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let path = head.first().and_then(|line| line.split([' ', '?']).nth(1)).unwrap_or_default();

        let (status, content_type, body) = match path.split('/').skip(1).collect::<Vec<_>>()[..] {
            ["version"] => ("200 OK", JSON, self.version.to_string()),
            ["api"] => ("200 OK", AGGREGATED, self.core_group.to_string()),
            ["apis"] => ("200 OK", AGGREGATED, self.named_groups.to_string()),
            // A chart's `lookup` asks for these. With this answer, it finds nothing of any kind.
            ["api", _] | ["apis", _, _] => {
                let nothing = json!({
                    "apiVersion": "v1", "kind": "APIResourceList", "resources": [], "items": [],
                });
                ("200 OK", JSON, nothing.to_string())
            }
            _ => ("404 Not Found", JSON, String::new()),
        };
        let response = format!(
            "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {}\r\n\
             Connection: close\r\n\r\n{body}",
            body.len()
        );
        socket.write_all(response.as_bytes())
    }
}

/// Of a resource, Helm reads only its kind.
fn group_document(group: &&str, versions: &BTreeMap<&str, Vec<&str>>) -> Value {
    let mut documents = Vec::new();
    for (version, kinds) in versions {
        let resource = |kind: &&str| {
            let response_kind = json!({"group": group, "version": version, "kind": kind});
            json!({"resource": kind.to_lowercase(), "responseKind": response_kind})
        };
        let resources: Value = kinds.iter().map(resource).collect();
        documents.push(json!({"version": version, "resources": resources}));
    }
    json!({"metadata": {"name": group}, "versions": documents})
}
