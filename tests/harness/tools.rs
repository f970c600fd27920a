//! Finds Kubernetes' binaries in `KUBEBUILDER_ASSETS` or `PATH`, else installs them into `.tools`.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use super::repository;

/// One build of each release that conda-forge has. Only `make release-data` runs those before 1.29.
const SERVERS: [&str; 14] = [
    "1.17.5", "1.18.8", "1.20.3", "1.21.2", "1.22.4", "1.23.6", "1.24.3", "1.25.3", "1.29.4",
    "1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.3",
];
pub const OLDEST: &str = "1.30";
pub const NEWEST: &str = "1.34";

/// The releases that `server` can find, oldest first.
pub fn releases() -> impl Iterator<Item = &'static str> {
    SERVERS.into_iter().map(|pin| pin.rsplit_once('.').unwrap().0)
}

/// The patch version in which a release is tested.
pub fn pinned(release: &str) -> &'static str {
    SERVERS.into_iter().find(|pin| pin.starts_with(release)).expect("a pinned release")
}

/// `binary` is a component such as kube-apiserver or kubelet, and `release` such as `1.34`.
pub fn server(binary: &str, release: &str) -> PathBuf {
    let pin = pinned(release);
    find(binary, "kubernetes-server", pin, Some((&["--version"], format!("v{release}."))))
}

pub fn etcd() -> PathBuf {
    find("etcd", "etcd", "3.4.16", None)
}

pub fn kubectl() -> PathBuf {
    find("kubectl", "kubernetes-client", "1.34.3", None)
}

pub fn helm(major: u8) -> PathBuf {
    let pin = if major == 3 { "3.19.0" } else { "4.2.0" };
    find("helm", "kubernetes-helm", pin, Some((&["version", "--short"], format!("v{major}."))))
}

pub fn opa() -> PathBuf {
    find("opa", "opa", "1.17.0", None)
}

pub fn kubent() -> PathBuf {
    find("kubent", "kube-no-trouble", "0.7.3", None)
}

pub fn kustomize() -> PathBuf {
    find("kustomize", "kustomize", "5.8.1", None)
}

pub fn flux() -> PathBuf {
    find("flux", "flux", "2.8.8", Some((&["--version"], "flux version 2.".into())))
}

pub fn check_jsonschema() -> PathBuf {
    find("check-jsonschema", "check-jsonschema", "0.35.0", None)
}

/// Run it only in a network with no way out.
pub fn aws() -> PathBuf {
    find("aws", "awscli", "2.36.47", None)
}

/// A stand-in for AWS's APIs.
pub fn moto_server() -> PathBuf {
    find("moto_server", "moto", "5.1.22", None)
}

pub fn prometheus() -> PathBuf {
    find("prometheus", "prometheus", "2.34.0", None)
}

/// A folder with a container runtime, CNI plugins and BusyBox: Debian's packages, unpacked.
pub fn container_runtime() -> PathBuf {
    let folder = repository(".tools/container-runtime");
    fs::create_dir_all(&folder).unwrap();
    let lock = File::create(repository(".tools/lock")).unwrap();
    lock.lock().unwrap();
    if !folder.join("installed").exists() {
        let script = "apt-get download containerd runc containernetworking-plugins busybox-static
            for package in *.deb; do dpkg -x $package .; rm $package; done
            touch installed";
        super::process::run(Command::new("sh").args(["-ec", script]).current_dir(&folder), "").ok();
    }
    folder
}

fn candidates(binary: &str) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<PathBuf> = ["KUBEBUILDER_ASSETS", "PATH"]
        .into_iter()
        .filter_map(env::var_os)
        .flat_map(|list| env::split_paths(&list).collect::<Vec<_>>())
        .collect();
    folders.into_iter().map(move |folder| folder.join(binary)).filter(|path| path.is_file())
}

/// `wanted` is the arguments that print the version, and what that must contain.
fn find(binary: &str, package: &str, pin: &str, wanted: Option<(&[&str], String)>) -> PathBuf {
    let fits = |path: &PathBuf| {
        wanted.as_ref().is_none_or(|(args, version)| {
            Command::new(path)
                .args(*args)
                .output()
                .is_ok_and(|output| String::from_utf8_lossy(&output.stdout).contains(version))
        })
    };
    candidates(binary)
        .find(fits)
        .unwrap_or_else(|| install(binary, package, pin).join("bin").join(binary))
}

fn install(binary: &str, package: &str, pin: &str) -> PathBuf {
    let root = repository(".tools");
    let prefix = root.join(format!("{package}-{pin}"));
    let done = prefix.join("installed");
    if done.exists() {
        return prefix;
    }
    fs::create_dir_all(&root).unwrap();
    let lock = File::create(root.join("lock")).unwrap();
    lock.lock().unwrap();
    if !done.exists() {
        let installer = ["micromamba", "mamba", "conda"]
            .into_iter()
            .flat_map(candidates)
            .next()
            .unwrap_or_else(|| {
                panic!(
                    "{binary} {pin} is needed. Put it in KUBEBUILDER_ASSETS or on PATH, or install \
                 micromamba, mamba or conda, with which it is fetched from conda-forge (package \
                 {package})."
                )
            });
        create(&installer, &prefix, &format!("{package}={pin}"));
        File::create(done).unwrap();
    }
    prefix
}

fn create(installer: &Path, prefix: &Path, package: &str) {
    eprintln!("Installing {package} into {}", prefix.display());
    fs::remove_dir_all(prefix).ok();
    let args = [
        "create",
        "--yes",
        "--quiet",
        "--override-channels",
        "--channel",
        "conda-forge",
        package,
        "--prefix",
    ];
    super::process::run(Command::new(installer).args(args).arg(prefix), "").ok();
}
