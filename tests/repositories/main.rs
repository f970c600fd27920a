//! `check` on whole repositories, with the real kustomize, kubectl and Helm.

#[path = "../harness/mod.rs"]
mod harness;

mod builds;
mod deployers;
mod ordinary_files;

use std::{fs, os::unix::fs::symlink, path::PathBuf, process::Command};

use harness::{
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

fn on_nodes() -> Value {
    webhooks("guard", [webhook("guard", "", &["nodes"])])
}
