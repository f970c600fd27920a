//! A real etcd and kube-apiserver on loopback, with the gate installed from the shipped manifests.
//! The tests, the demo and the benchmark share it.
#![allow(dead_code, reason = "each of its users needs a different part")]

pub mod admin;
pub mod backend;
pub mod browser;
pub mod client;
pub mod cluster;
pub mod corpus;
pub mod fleet;
pub mod gate;
pub mod git;
pub mod kubeadm;
pub mod namespaces;
pub mod net;
pub mod nodes;
pub mod objects;
pub mod pki;
pub mod process;
pub mod proxy;
mod seats;
pub mod siege;
pub mod tenants;
pub mod tools;
pub mod upgrades;

use std::{
    path::{Path, PathBuf},
    thread::sleep,
    time::{Duration, Instant},
};

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Whether this is `make oracle`, in which seeded tests run all of their cases and not a few.
pub fn is_sweep() -> bool {
    std::env::var_os("UPGATE_SWEEP").is_some()
}

/// Polls until `poll` has a value. The deadline only ends a test that has failed.
#[track_caller]
pub fn wait_for<T>(what: &str, poll: impl FnMut() -> Option<T>) -> T {
    wait_at_most(Duration::from_secs(120), what, poll)
}

#[track_caller]
pub fn wait_at_most<T>(patience: Duration, what: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + patience;
    let mut pause = Duration::from_millis(5);
    loop {
        if let Some(value) = poll() {
            return value;
        }
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(200));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}
