//! A cluster that kubeadm made, with real kubelets, containerd, kube-proxy and pods. Its nodes hang
//! on a bridge in a network namespace with no way out, which the calling thread joins for good.

mod image;
pub mod node;

use std::{
    fs,
    ops::Deref,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::json;
use tempfile::TempDir;

use self::node::{GATEWAY, Node, PAUSE};
use super::{
    admin::Admin,
    client::Client,
    namespaces,
    process::{Daemon, Ran, run, sh, upgate_binary},
    seats::{self, Seat},
    tools, wait_until,
};

const CONTROL_PLANE: [&str; 3] = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];
/// The checks that a node in a user namespace, without a registry, cannot pass.
const IGNORED: [&str; 2] = ["SystemVerification", "ImagePull"];
/// The images of CoreDNS that kubeadm names, for which one that only answers probes stands in.
const CORE_DNS: [&str; 3] = ["v1.11.3", "v1.12.0", "v1.12.1"];
/// With nft 1.0.6, kube-proxy 1.34 fails on the rules that an earlier kube-proxy left.
const START_PROXY: &str = r#"#!/bin/busybox sh
nft delete table ip kube-proxy
exec /bin/kube-proxy "$@"
"#;

pub struct Kubeadm {
    /// The first is the control plane.
    pub nodes: Vec<Node>,
    _etcd: Daemon,
    _seat: Seat,
    admin: Admin,
}

impl Deref for Kubeadm {
    type Target = Admin;

    fn deref(&self) -> &Admin {
        &self.admin
    }
}

impl Kubeadm {
    /// Starts on the first of `releases`, and can be upgraded to the others.
    pub fn start(releases: &[&str], workers: usize) -> Self {
        assert!(rustix::process::geteuid().is_root(), "a kubeadm cluster needs root");
        let has_tools = run(Command::new("sh").args(["-c", "ip -V && nft -v"]), "").code == 0;
        assert!(has_tools, "a kubeadm cluster needs the packages iproute2 and nftables");
        let [seat] = seats::take();
        let dir = TempDir::with_prefix("upgate-").unwrap();
        let folder = dir.path().to_owned();
        // Nothing can be installed from inside the network.
        let [etcd, ..] = [tools::etcd(), tools::kubectl(), tools::helm(3)];
        prepare(&folder, releases);
        enter_own_network(&folder);

        let (mut command, url) = (Command::new(etcd), format!("http://{GATEWAY}:2379"));
        command.current_dir(&folder).arg("--unsafe-no-fsync");
        command.args(["--listen-client-urls", &url, "--advertise-client-urls", &url]);
        let names =
            ["control".into()].into_iter().chain((0..workers).map(|n| format!("worker-{n}")));
        let boot = |(name, number): (String, _)| Node::boot(&folder, &name, number);
        let mut cluster = Self {
            nodes: names.zip(10..).map(boot).collect(),
            _etcd: Daemon::start(&mut command, &folder.join("etcd.log")),
            _seat: seat,
            admin: Admin { client: Client::new("", None), dir },
        };
        cluster.admin.client = cluster.init(releases[0]);
        cluster
    }

    fn init(&self, release: &str) -> Client {
        for node in &self.nodes {
            node.load(&self.path("pause.tar"));
            node.load(&self.path("coredns.tar"));
        }
        self.install_packages(release);
        let control = self.control();
        let config = include_str!("init.yaml").replace("VERSION", tools::pinned(release));
        let config = self.write("init.yaml", &config);
        let policy = self.write("policy.yaml", include_str!("../writes.audit.yaml"));
        let script = format!(
            "install -D {policy} /var/log/audit/policy.yaml
            kubeadm init --config {config} --ignore-preflight-errors=all"
        );
        control.run(&script).ok();
        symlink(control.home.join("var/log/audit/audit.log"), self.path("audit.log")).unwrap();
        let kubeconfig = control.home.join("etc/kubernetes/admin.conf");
        fs::copy(kubeconfig, self.path("admin.kubeconfig")).unwrap();

        let join = control.run("kubeadm token create --print-join-command").ok().stdout;
        for node in &self.nodes[1..] {
            node.run(&format!("{} --ignore-preflight-errors=all", join.trim())).ok();
        }
        let kubectl = |line: &str| self.kubectl(&Vec::from_iter(line.split(' ')), "").ok().stdout;
        kubectl("create serviceaccount tester -n kube-public");
        kubectl(
            "create clusterrolebinding tester --clusterrole=cluster-admin \
             --serviceaccount=kube-public:tester",
        );
        let token = kubectl("create token tester -n kube-public --duration=2h");
        self.wait_until_settled();
        let ca = fs::read_to_string(control.home.join("etc/kubernetes/pki/ca.crt")).unwrap();
        Client::new(&format!("https://{}:6443", control.address), Some(&ca))
            .with_header("Authorization", &format!("Bearer {}", token.trim()))
    }

    pub fn control(&self) -> &Node {
        &self.nodes[0]
    }

    /// Every node is Ready, and so is each of kubeadm's own pods.
    pub fn wait_until_settled(&self) {
        let holds = |line: &str| self.kubectl(&Vec::from_iter(line.split(' ')), "").code == 0;
        wait_until("the nodes and the system's pods are ready", || {
            holds("wait --for=condition=Ready --timeout=5s node --all")
                && holds("rollout status -n kube-system --timeout=5s daemonset,deployment")
                && CONTROL_PLANE.iter().all(|name| {
                    let pod = format!("-n kube-system pod/{name}-control");
                    holds(&format!("wait --for=condition=Ready --timeout=5s {pod}"))
                })
        });
    }

    /// What upgrading the packages does. A kubelet keeps running until it is restarted.
    pub fn install_packages(&self, release: &str) {
        for node in &self.nodes {
            let from = self.path(release);
            node.run(&format!("ln -sf {0}/kubeadm {0}/kubelet $HOME/bin", from.display())).ok();
            node.load(&from.join("kube-proxy.tar"));
        }
        for name in CONTROL_PLANE {
            self.control().load(&self.path(&format!("{release}/{name}.tar")));
        }
    }

    /// `kubeadm upgrade apply`. It gives up on a write after 10 seconds and on a static pod after
    /// 90, where the defaults are one minute and five.
    pub fn upgrade_control_plane(&self, release: &str) -> Ran {
        let config = json!({
            "apiVersion": "kubeadm.k8s.io/v1beta4",
            "kind": "UpgradeConfiguration",
            "apply": {
                "kubernetesVersion": format!("v{}", tools::pinned(release)),
                "certificateRenewal": false,
                "ignorePreflightErrors": IGNORED,
                "imagePullPolicy": "Never",
            },
            "timeouts": {"kubernetesAPICall": "10s", "upgradeManifests": "90s"},
        });
        let config = self.write("upgrade.yaml", &config.to_string());
        self.control().run(&format!("echo y | kubeadm upgrade apply --config {config} 2>&1"))
    }

    pub fn drain(&self, node: &Node, seconds: u32) -> Ran {
        let timeout = format!("--timeout={seconds}s");
        self.kubectl(&["drain", &node.name, "--ignore-daemonsets", &timeout], "")
    }

    /// Upgrades and restarts the kubelet of a drained node.
    pub fn upgrade_kubelet(&self, node: &Node) {
        if node.name != self.control().name {
            node.run("kubeadm upgrade node --ignore-preflight-errors=all").ok();
        }
        node.restart_kubelet();
    }

    pub fn roll(&self, node: &Node, release: &str) {
        // A new kubelet restarts the API server, which breaks off a drain.
        wait_until("the node is drained", || self.drain(node, 20).code == 0);
        self.upgrade_kubelet(node);
        self.finish(node, release);
    }

    /// Uncordons a node once its kubelet is back.
    pub fn finish(&self, node: &Node, release: &str) {
        wait_until("the new kubelet reports", || {
            let status = self.get(&format!("/api/v1/nodes/{}", node.name)).body;
            status.contains(&format!(r#""kubeletVersion":"v{release}."#))
        });
        wait_until("the node is uncordoned", || {
            self.kubectl(&["uncordon", &node.name], "").code == 0
        });
    }

    /// Installs the chart, from an image with the Dockerfile's layout.
    pub fn install_gate(&self, values: &[&str]) {
        let settings = json!({"User": "65532:65532", "Entrypoint": ["/upgate"], "Cmd": ["serve"]});
        let (archive, tags) = (self.path("upgate.tar"), ["localhost/upgate:test".into()]);
        image::build(&archive, &tags, &[("/upgate", &upgate_binary())], settings);
        self.nodes.iter().for_each(|node| node.load(&archive));
        let own = ["image.repository=localhost/upgate", "image.tag=test"];
        let values = [&own, values].concat().join(",");
        let install =
            ["install", "upgate", "manifests/chart", "--wait", "--timeout=2m", "--set", &values];
        self.helm(3, &[&install[..], &["-n", "upgate-system", "--create-namespace"]].concat()).ok();
    }
}

impl Drop for Kubeadm {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.kubectl(&["get", "pods", "-A", "-o", "wide"], "").stdout);
        }
    }
}

/// Copies all that the nodes need to where they may read it.
fn prepare(folder: &Path, releases: &[&str]) {
    let (at, runtime) = (folder.display(), tools::container_runtime());
    sh(&format!("chmod 755 '{at}'; cp -a '{}' '{at}/runtime'", runtime.display()));
    let busybox = [("/bin/busybox", &*runtime.join("bin/busybox"))];
    let shell = |script: &str| json!({"Entrypoint": ["/bin/busybox", "sh", "-c", script, "sh"]});

    // kubeadm's health check runs `pause -v`, which must end.
    let pause = shell(r#"[ "$1" = -v ] || { trap exit TERM; busybox sleep inf & wait; }"#);
    let tags = ["3.10", "3.10.1"].map(|tag| format!("localhost/pause:{tag}"));
    image::build(
        &folder.join("pause.tar"),
        &[&tags[..], &[PAUSE.into()]].concat(),
        &busybox,
        pause,
    );
    let probed = shell(
        "trap exit TERM; cd /dev/shm; : >health; : >ready
        busybox httpd -p 8080; busybox httpd -f -p 8181 & wait",
    );
    let tags = CORE_DNS.map(|tag| format!("localhost/coredns:{tag}"));
    image::build(&folder.join("coredns.tar"), &tags, &busybox, probed);

    let nft = PathBuf::from(sh("command -v nft").trim());
    let start_proxy = folder.join("start-proxy");
    fs::write(&start_proxy, START_PROXY).unwrap();
    for release in releases {
        let own = folder.join(release);
        fs::create_dir(&own).unwrap();
        let binaries = tools::server("kube-apiserver", release).with_file_name("");
        for name in ["kubeadm", "kubelet"] {
            fs::copy(binaries.join(name), own.join(name)).unwrap();
        }
        for name in CONTROL_PLANE.into_iter().chain(["kube-proxy"]) {
            let (path, binary) = (format!("/bin/{name}"), binaries.join(name));
            let mut programs = vec![(&*path, &*binary)];
            if name == "kube-proxy" {
                programs.extend([busybox[0], ("/bin/nft", &nft)]);
                programs.push(("/usr/local/bin/kube-proxy", &start_proxy));
            }
            let tags = [format!("localhost/{name}:v{}", tools::pinned(release))];
            image::build(&own.join(format!("{name}.tar")), &tags, &programs, json!({}));
        }
    }
}

fn enter_own_network(folder: &Path) {
    namespaces::enter_closed_network(folder);
    sh(&format!(
        "ip link add nodes up type bridge
        ip address add {GATEWAY}/24 dev nodes
        echo 1 >/proc/sys/net/ipv4/ip_forward"
    ));
}
