//! A check ends, and so do the programs that it starts.

use std::{
    fs::{self, File},
    os::unix::{
        fs::PermissionsExt,
        process::{CommandExt, ExitStatusExt},
    },
};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;

use crate::{
    Checkout,
    fixtures::{assert_says, kustomization, with_chart},
    harness::{objects::stream, wait_until},
};

#[test]
fn deployers_that_multiply_each_other_are_stopped() {
    // Each build renames the two deployers, and hands its own suffix on to them.
    let child = |name: &str| {
        let variables = json!({"substitute": {"TRAIL": format!("${{TRAIL}}{name}")}});
        kustomization(name, json!({"path": "./loop", "postBuild": variables}))
    };
    let checkout = Checkout::of(&[("loop/all.yaml", stream(&[child("a"), child("b")]))]);
    assert_says(&checkout, &["a folder deploys altered copies of itself"]);
    let installs = checkout.sh("upgate check . -o json").json()["installs"].take();
    assert!(installs.as_array().unwrap().len() < 20, "{installs:#}");
}

#[test]
fn helm_and_its_children_end_with_upgate() {
    let checkout = with_chart(&[]);
    // The child of this stand-in holds a lock for as long as it lives.
    let helm = checkout.path("../bin/helm");
    fs::remove_file(&helm).unwrap();
    fs::write(&helm, "#!/bin/sh\n/usr/bin/flock \"$HOME/lock\" /bin/sleep 600\n").unwrap();
    fs::set_permissions(&helm, fs::Permissions::from_mode(0o755)).unwrap();
    let lock = checkout.path("../lock");
    let is_locked = || File::open(&lock).is_ok_and(|file| file.try_lock().is_err());

    // Tests that a script runs in the background inherit an ignored SIGINT.
    let check = "exec /usr/bin/env --default-signal=INT upgate check .";

    // Ctrl-C signals the terminal's foreground group, and CI kills a cancelled job.
    for signal in [Signal::INT, Signal::KILL] {
        let mut upgate = checkout.shell(check).process_group(0).spawn().unwrap();
        wait_until("Helm runs", is_locked);
        kill_process_group(Pid::from_child(&upgate), signal).unwrap();
        assert_eq!(upgate.wait().unwrap().signal(), Some(signal.as_raw()));
        wait_until("Helm has ended", || !is_locked());
    }
}
