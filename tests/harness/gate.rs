//! Stands in for the kubelet and kube-proxy: runs the installed Deployment's command with its
//! ServiceAccount's token, and forwards the Service's cluster IP to the ready replicas.

use std::{
    io,
    net::{Shutdown, SocketAddr, TcpStream},
    path::PathBuf,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicU8, AtomicUsize, Ordering},
    },
    thread,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{
    client::Client,
    cluster::Cluster,
    net::{TcpServer, TlsClient},
    objects, pki,
    process::{Daemon, upgate_binary},
    wait_until,
};

pub const NAMESPACE: &str = "upgate-system";
pub const HOST: &str = "upgate.upgate-system.svc";

pub fn own(api_version: &str, kind: &str) -> Value {
    objects::object(api_version, kind, &format!("{NAMESPACE}/upgate"), json!({}))
}

pub fn own_webhook() -> Value {
    objects::webhooks("upgate", [])
}

pub fn published_cas(cluster: &Cluster) -> String {
    let configuration = cluster.read(&own_webhook()).ok().json();
    let bundle =
        configuration["webhooks"][0]["clientConfig"]["caBundle"].as_str().unwrap_or_default();
    String::from_utf8(BASE64_STANDARD.decode(bundle).unwrap()).unwrap()
}

pub fn install(cluster: &Cluster, file: &str) {
    cluster.kubectl(&["apply", "-f", &format!("manifests/{file}")], "").ok();
}

/// The path of a kubeconfig that has the auditor's role, which lists no custom resource.
pub fn auditors_kubeconfig(cluster: &Cluster) -> String {
    install(cluster, "auditor.yaml");
    cluster.create(&objects::object("v1", "ServiceAccount", "default/auditor", json!({}))).ok();
    let role = ["--clusterrole=upgate-auditor", "--serviceaccount=default:auditor"];
    cluster.kubectl(&["create", "clusterrolebinding", "auditor", role[0], role[1]], "").ok();
    let token = cluster.token_of("default", "auditor");
    let kubeconfig = cluster.write_kubeconfig("auditor.kubeconfig", &cluster.url(), &token);
    wait_until("the role is in force", || {
        cluster.kubectl(&["auth", "can-i", "list", "pods", "--kubeconfig", &kubeconfig], "").code
            == 0
    });
    kubeconfig
}

/// What a kubelet would have been given. It can start replicas while the API server is down.
pub struct PodSpec {
    args: Vec<String>,
    env: Vec<[String; 2]>,
    token: String,
    /// It may read the names in `/findings`.
    reader: String,
    pub server: String,
    pub binary: PathBuf,
}

impl PodSpec {
    pub fn read(cluster: &Cluster) -> Self {
        let deployment = cluster.read(&own("apps/v1", "Deployment")).ok().json();
        let container = &deployment["spec"]["template"]["spec"]["containers"][0];
        let args = serde_json::from_value(container["args"].clone()).unwrap();
        let env = container["env"].as_array().into_iter().flatten();
        let env =
            env.map(|it| ["name", "value"].map(|key| it[key].as_str().unwrap().into())).collect();
        let config = cluster.read(&own("v1", "ConfigMap")).ok().json();
        let config = cluster.write("config.yaml", config["data"]["config.yaml"].as_str().unwrap());
        Self {
            args,
            env,
            token: cluster.token_of(NAMESPACE, "upgate"),
            reader: cluster.token_for(NAMESPACE, "upgate", &["upgate"]),
            server: cluster.url(),
            binary: upgate_binary(),
        }
        .with(&format!("--config={config}"))
    }

    /// Adds or replaces a `--flag=value`.
    pub fn with(mut self, flag: &str) -> Self {
        let name = flag.split_inclusive('=').next().unwrap();
        self.args.retain(|arg| !arg.starts_with(name));
        self.args.push(flag.into());
        self
    }

    pub fn through(self, proxy: &super::proxy::Proxy) -> Self {
        Self { server: proxy.url(), ..self }
    }

    pub fn start(&self, cluster: &Cluster) -> Replica {
        static NEXT: AtomicU8 = AtomicU8::new(0);
        self.start_at(cluster, &cluster.address(NEXT.fetch_add(1, Ordering::Relaxed) % 250 + 2))
    }

    pub fn start_at(&self, cluster: &Cluster, address: &str) -> Replica {
        let kubeconfig = cluster.write_kubeconfig(
            &format!("gate-{address}.kubeconfig"),
            &self.server,
            &self.token,
        );
        let mut command = Command::new(&self.binary);
        command.args(self.args.iter().filter(|arg| !arg.contains("listen="))).env("NO_PROXY", "*");
        command.envs(self.env.iter().map(|[name, value]| (name, value)));
        command.args([
            format!("--listen={address}:8443"),
            format!("--admin-listen={address}:8080"),
            format!("--kubeconfig={kubeconfig}"),
        ]);
        let anonymous = Client::new(&format!("http://{address}:8080"), None);
        Replica {
            reader: anonymous.with_header("Authorization", &format!("Bearer {}", self.reader)),
            process: Daemon::start(&mut command, &cluster.path(&format!("gate-{address}.log"))),
            webhook: format!("{address}:8443").parse().unwrap(),
            admin: anonymous,
        }
    }
}

pub struct Replica {
    pub process: Daemon,
    pub webhook: SocketAddr,
    pub admin: Client,
    /// The same, for one who may know names.
    pub reader: Client,
}

impl Replica {
    pub fn is_ready(&self) -> bool {
        self.admin.get("/readyz").is_ok()
    }

    pub fn wait_ready(&self) {
        wait_until("the replica is ready", || self.is_ready());
    }

    pub fn metric(&self, prefix: &str) -> f64 {
        self.admin.metric(prefix)
    }

    pub fn wait_for_crds(&self, count: usize) {
        wait_until("the view has the cluster's CRDs", || {
            self.metric(r#"upgate_view_objects{kind="CustomResourceDefinition"}"#) == count as f64
                && self.metric("upgate_view_stale_watches") == 0.0
        });
    }

    pub fn wait_for_stale_view(&self) {
        wait_until("a watch is down", || self.metric("upgate_view_stale_watches") > 0.0);
    }

    pub fn wait_for_first_report(&self) -> Value {
        self.wait_for_report("the first audit is over", |_| true)
    }

    /// Waits for a background audit that has observed the cluster, and for which `holds`.
    pub fn wait_for_report(&self, what: &str, holds: impl Fn(&str) -> bool) -> Value {
        super::wait_for(what, || {
            let answer = self.reader.get("/findings");
            (answer.is_ok() && !answer.body.contains("still running") && holds(&answer.body))
                .then(|| answer.json())
        })
    }

    pub fn connect(&self, cas: &str) -> TlsClient {
        TlsClient::connect(self.webhook, HOST, &pki::trusting(cas)).unwrap()
    }
}

/// Ready, or only waiting for the API server to compile the policies. That takes seconds, and
/// the tests that need them call `wait_for_policies`.
fn can_review(admin: &Client) -> bool {
    let answer = admin.get("/readyz");
    answer.is_ok() || answer.body == "waiting for the admission policies\n"
}

pub fn cluster_ip(cluster: &Cluster) -> String {
    cluster.read(&own("v1", "Service")).ok().json()["spec"]["clusterIP"].as_str().unwrap().into()
}

/// Forwards one port of the Service to those of `replicas` that are ready, in turn.
pub fn serve_service(cluster: &Cluster, port: u16, replicas: &[Replica]) -> TcpServer {
    let endpoints: Vec<(Client, SocketAddr)> =
        replicas.iter().map(|replica| (replica.admin.clone(), replica.webhook)).collect();
    let turn = Arc::new(AtomicUsize::new(0));
    TcpServer::start(&format!("{}:{port}", cluster_ip(cluster)), move |client| {
        let in_turn =
            endpoints.iter().cycle().skip(turn.fetch_add(1, Ordering::Relaxed) % endpoints.len());
        let ready = in_turn.take(endpoints.len()).find(|(admin, _)| can_review(admin));
        let replica = TcpStream::connect(ready.ok_or(io::ErrorKind::ConnectionRefused)?.1)?;
        replica.set_nodelay(true)?;
        let pipe = |mut from: &TcpStream, mut to: &TcpStream| {
            io::copy(&mut from, &mut to).ok();
            to.shutdown(Shutdown::Write)
        };
        thread::scope(|scope| {
            scope.spawn(|| pipe(&client, &replica));
            pipe(&replica, &client)
        })
    })
}

pub struct Gate {
    _service: TcpServer,
    pub replicas: Vec<Replica>,
}

impl Gate {
    /// `manifests/install.yaml`, with one replica.
    pub fn install(cluster: &Cluster) -> Self {
        install(cluster, "install.yaml");
        Self::run(cluster, &PodSpec::read(cluster), 1)
    }

    /// Returns once the API server gets answers from the gate.
    pub fn run(cluster: &Cluster, pod: &PodSpec, replicas: usize) -> Self {
        let replicas: Vec<Replica> = (0..replicas).map(|_| pod.start(cluster)).collect();
        for replica in &replicas {
            wait_until("the replica can review", || can_review(&replica.admin));
        }
        let gate = Self { _service: serve_service(cluster, 8443, &replicas), replicas };
        wait_until_called(cluster);
        gate
    }

    pub fn first(&self) -> &Replica {
        &self.replicas[0]
    }
}

/// The webhook fails open, so only a verdict shows that it was reached.
pub fn is_called(cluster: &Client) -> bool {
    let answer = cluster.dry_run().create(&objects::unpublishable("canaries.upgate.test"));
    answer.is_denied_by("unpublishable-schema") || answer.warns_of("unpublishable-schema")
}

pub fn wait_until_called(cluster: &Cluster) {
    wait_until("the API server calls the gate", || is_called(cluster));
}

/// Waits until the API server has loaded both policies.
pub fn wait_for_policies(cluster: &Cluster) {
    let canary =
        objects::webhooks("canary", [objects::webhook("canary", "", &["nodes", "secrets"])]);
    wait_until("the policies are in force", || {
        let answer = cluster.dry_run().create(&canary);
        let said = format!("{} {:?}", answer.body, answer.warnings);
        said.contains("'upgate-deny'") && said.contains("'upgate-warn'")
    });
}
