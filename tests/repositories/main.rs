//! `check` on whole repositories, with the real kustomize, kubectl and Helm.

#[path = "../harness/mod.rs"]
mod harness;

mod accounting;
mod application_sets;
mod argo;
mod boundary;
mod builds;
mod capabilities;
mod deployers;
mod fixtures;
mod flux;
mod labelled;
mod limits;
mod ordinary_files;
mod patches;
mod registry;

use std::{
    fs,
    io::{BufReader, Write},
    os::unix::fs::symlink,
    path::PathBuf,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use harness::{
    net::{Message, TcpServer},
    objects::{webhook, webhooks},
    process::{Ran, run, upgate_binary},
    repository, tools,
};
use serde_json::Value;
use tempfile::TempDir;

/// A copy of the sample repository, and a PATH with upgate and only the given programs.
struct Checkout(TempDir);

impl Checkout {
    fn with(programs: &[PathBuf]) -> Self {
        let checkout = Self(tempfile::tempdir().unwrap());
        let sample = repository("tests/repositories/shop");
        run(Command::new("cp").arg("-R").arg(sample).arg(checkout.path("")), "").ok();
        let bin = checkout.0.path().join("bin");
        fs::create_dir(&bin).unwrap();
        for program in programs.iter().chain([&upgate_binary()]) {
            symlink(program, bin.join(program.file_name().unwrap())).unwrap();
        }
        checkout
    }

    fn new() -> Self {
        Self::with(&[tools::kustomize(), tools::helm(3)])
    }

    /// Without the sample's files.
    fn of(files: &[(&str, String)]) -> Self {
        let checkout = Self::new();
        fs::remove_dir_all(checkout.path("")).unwrap();
        files.iter().for_each(|(name, text)| checkout.write(name, text));
        checkout
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("shop").join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn shell(&self, script: &str) -> Command {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", script]).current_dir(self.path("")).env_clear();
        shell.env("PATH", self.0.path().join("bin")).env("HOME", self.0.path());
        shell
    }

    fn sh(&self, script: &str) -> Ran {
        run(&mut self.shell(script), "")
    }

    /// Each finding of a check, as `INSTALL RULE FILE:LINE`.
    fn places(&self, check: &str) -> Vec<String> {
        let place = |finding: &Value| {
            let text = |pointer| finding.pointer(pointer).and_then(Value::as_str).unwrap_or("-");
            let line = &finding["source"]["line"];
            format!("{} {} {}:{line}", text("/install"), text("/rule"), text("/source/file"))
        };
        self.sh(&format!("{check} -o json")).findings().iter().map(place).collect()
    }
}

/// A Helm repository on loopback, with the chart in a checkout's `charts/web`.
struct ChartServer {
    url: String,
    requests: Arc<AtomicUsize>,
    _stopped_on_drop: TcpServer,
}

impl ChartServer {
    fn start(source: &Checkout) -> Self {
        source.sh("helm package charts/web && helm repo index .").ok();
        let folder = source.path("");
        let requests = Arc::new(AtomicUsize::new(0));
        let counter = requests.clone();
        let server = TcpServer::start("127.0.0.1:0", move |mut socket| {
            let request = Message::read(&mut BufReader::new(&socket))?;
            counter.fetch_add(1, Ordering::SeqCst);
            let body = fs::read(folder.join(&request.subject()[1..]))?;
            let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}", body.len());
            write!(socket, "{head}\r\nConnection: close\r\n\r\n")?;
            socket.write_all(&body)
        });
        Self { url: format!("http://{}", server.address), requests, _stopped_on_drop: server }
    }

    fn requests(&self) -> usize {
        self.requests.load(Ordering::SeqCst)
    }
}

fn on_nodes() -> Value {
    webhooks("guard", [webhook("guard", "", &["nodes"])])
}
