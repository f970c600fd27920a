//! A real etcd and kube-apiserver on loopback, with the gate installed from the shipped manifests.
//! The tests, the demo and the benchmark share it.
#![allow(dead_code, reason = "each of its users needs a different part")]

pub mod backend;
pub mod client;
pub mod cluster;
pub mod corpus;
pub mod gate;
pub mod net;
pub mod objects;
pub mod pki;
pub mod process;
pub mod proxy;
pub mod siege;
pub mod tools;

use std::{
    path::{Path, PathBuf},
    thread::sleep,
    time::{Duration, Instant},
};

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Polls until `probe` has a value. The deadline only ends a test that has failed.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    let mut pause = Duration::from_millis(5);
    loop {
        if let Some(value) = probe() {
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
