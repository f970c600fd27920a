//! A machine with containerd and a kubelet. Its root is an ordinary user outside, so it can change
//! no file, cgroup or setting of the host.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::json;

use crate::harness::{
    namespaces::holder,
    process::{Daemon, Ran, run, sh},
    wait_for, wait_until,
};

/// The nodes' bridge, on which the test's own servers listen too.
pub const GATEWAY: &str = "192.0.2.1";
/// It sleeps, and has BusyBox's other commands too.
pub const PAUSE: &str = "localhost/pause:1";
const ROOT_OUTSIDE: u32 = 100_000;

pub struct Node {
    pub name: String,
    pub address: String,
    pub home: PathBuf,
    path: String,
    init: String,
    /// Every process of the node ends with these.
    _processes: [Daemon; 2],
}

impl Node {
    /// `folder` has the container runtime, and gets a folder for this node.
    pub fn boot(folder: &Path, name: &str, number: usize) -> Self {
        let (home, runtime) = (folder.join(name), folder.join("runtime/usr"));
        let (address, pods) = (format!("192.0.2.{number}"), format!("198.18.{number}.0/24"));
        write_files(&home, &runtime, &format!("{address} {name}"), &pods);

        let holder = holder("-Un", &home.join("holder.log"));
        let pid = holder.id().to_string();
        for map in ["uid_map", "gid_map"] {
            fs::write(format!("/proc/{pid}/{map}"), format!("0 {ROOT_OUTSIDE} 65536")).unwrap();
        }
        sh(&format!(
            "chown -R {ROOT_OUTSIDE}:{ROOT_OUTSIDE} '{}'
            ip link add {name} master nodes up type veth peer eth0 netns {pid}
            ip route add {pods} via {address}
            nsenter -t {pid} -n sh -ec 'ip link set lo up; ip link set eth0 up
                ip address add {address}/24 dev eth0; ip route add default via {GATEWAY}'",
            home.display()
        ));

        let (own, runtime) = (home.display(), runtime.display());
        let path = format!("{own}/bin:{runtime}/bin:{runtime}/sbin:/usr/sbin:/usr/bin:/sbin:/bin");
        let mut boot = entering(&pid, &home, &path);
        boot.args(["unshare", "-muipf", "--mount-proc", "--kill-child"]);
        let boot = boot.args(["bash", "-c", include_str!("boot.sh")]);
        let boot = Daemon::start(boot, &home.join("boot.log"));
        let init = wait_for("the node has booted", || {
            let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", boot.id()));
            Some(children.unwrap().trim().to_owned()).filter(|child| !child.is_empty())
        });
        let node =
            Self { name: name.into(), address, home, path, init, _processes: [boot, holder] };
        wait_until("containerd answers", || node.run("ctr version").code == 0);
        node
    }

    /// A shell command, as the node's root.
    pub fn run(&self, script: &str) -> Ran {
        let mut shell = entering(&self.init, &self.home, &self.path);
        run(shell.args(["-m", "-u", "-i", "-p", "sh", "-ec", script]), "")
    }

    pub fn load(&self, image: &Path) {
        self.run(&format!("ctr -n k8s.io images import '{}'", image.display())).ok();
    }

    pub fn restart_kubelet(&self) {
        self.run("kill $(cat /run/kubelet.pid)").ok();
    }

    pub fn kubelet_log(&self) -> String {
        fs::read_to_string(self.home.join("kubelet.log")).unwrap()
    }
}

fn entering(pid: &str, home: &Path, path: &str) -> Command {
    let mut command = Command::new("nsenter");
    command.env_clear().env("HOME", home).env("PATH", path).current_dir("/");
    command.args(["-t", pid, "-U", "-n"]);
    command
}

fn write_files(home: &Path, runtime: &Path, host: &str, pods: &str) {
    let addresses = json!({"type": "host-local", "subnet": pods, "routes": [{"dst": "0.0.0.0/0"}]});
    let plugins = json!([{"type": "ptp", "ipam": addresses}]);
    let network = json!({"cniVersion": "0.4.0", "name": "pods", "plugins": plugins});
    // A user namespace may not touch cgroups, AppArmor or OOM scores.
    let containerd = format!(
        "version = 2
        [plugins.'io.containerd.grpc.v1.cri']
        sandbox_image = '{}'
        cni.bin_dir = '{}/lib/cni'
        disable_apparmor = true
        disable_cgroup = true
        disable_hugetlb_controller = true
        restrict_oom_score_adj = true",
        PAUSE,
        runtime.display()
    );
    for folder in ["bin", "etc/cni/net.d", "etc/kubernetes/manifests", "usr/lib/modules"] {
        fs::create_dir_all(home.join(folder)).unwrap();
    }
    for (name, text) in [
        ("containerd.toml", containerd),
        ("etc/cni/net.d/pods.conflist", network.to_string()),
        ("etc/hosts", format!("127.0.0.1 localhost\n{host}\n")),
        ("etc/resolv.conf", String::new()),
    ] {
        fs::write(home.join(name), text).unwrap();
    }
}
