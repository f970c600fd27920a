//! `check` on the whole corpus, and on ten times that.

use std::{
    io::Write,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;

use crate::harness::{
    corpus, objects,
    process::{peak_memory, upgate_binary},
};

pub fn scale(crds: &[Value]) {
    println!("\nupgate check, one file");
    let text = match corpus::folder() {
        Some(_) => corpus::names().iter().map(|name| corpus::text(name) + "\n---\n").collect(),
        None => objects::stream(crds).repeat(2),
    };
    for copies in [1, 10] {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        for copy in 0..copies {
            // Other groups in each copy, so that the number of distinct CRDs grows too.
            let renamed = text
                .replace(".io", &format!(".i{copy}"))
                .replace(&format!("k8s.i{copy}"), "k8s.io")
                .replace(".test", &format!(".tes{copy}"));
            file.write_all(renamed.as_bytes()).unwrap();
        }
        let started = Instant::now();
        let mut check = Command::new(upgate_binary())
            .args(["check", "--fail-on=never"])
            .arg(file.path())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let mut peak = 0.0;
        while check.try_wait().unwrap().is_none() {
            peak = peak_memory(check.id()).unwrap_or(peak);
            thread::sleep(Duration::from_millis(1));
        }
        assert!(check.wait().unwrap().success());
        println!(
            "  {} MB: {:.2} s, {peak:.1} MiB",
            copies * text.len() / 1_000_000,
            started.elapsed().as_secs_f64()
        );
    }
}
