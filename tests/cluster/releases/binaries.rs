//! The real components, before and after the release that drops something.

use std::{fs, process::Command};

use crate::harness::{is_sweep, process::run, repository, tools};

/// The words of the rows of one type, for the releases that can be run.
fn rows(table: &str, row_type: &str) -> Vec<Vec<String>> {
    let text =
        fs::read_to_string(repository(&format!("src/knowledge/releases/{table}.txt"))).unwrap();
    let rows = text.lines().map(|line| Vec::from_iter(line.split(' ').map(String::from)));
    let is_run = |release: &str| (tools::OLDEST..=tools::NEWEST).contains(&release);
    let rows: Vec<_> = rows.filter(|row| is_run(&row[0]) && row[1] == row_type).collect();
    assert!(!rows.is_empty());
    rows
}

fn before(release: &str) -> &'static str {
    tools::releases().take_while(|own| *own != release).last().unwrap()
}

fn complaint(component: &str, release: &str, args: &[&str]) -> String {
    let ran = run(Command::new(tools::server(component, release)).args(args), "");
    ran.stdout + &ran.stderr
}

#[test]
fn a_component_refuses_a_dropped_flag_from_that_release_on() {
    for row in rows("dropped_options", "flag") {
        let refuses = |release: &str| {
            complaint(&row[2], release, &[&format!("{}=1", row[3]), "--help"])
                .contains(&format!("unknown flag: {}", row[3]))
        };
        assert!(refuses(&row[0]) && !refuses(before(&row[0])), "{row:?}");
    }
}

#[test]
fn a_kubelet_refuses_a_dropped_gate_from_that_release_on() {
    let step = if is_sweep() { 1 } else { 10 };
    for row in rows("dropped_options", "gate").iter().step_by(step) {
        let takes = |release: &str| {
            let settings = match row[2].contains('=') {
                true => vec![row[2].clone()],
                false => vec![format!("{}=true", row[2]), format!("{}=false", row[2])],
            };
            settings.iter().any(|setting| {
                let args = [&format!("--feature-gates={setting}"), "--config=/nonexistent"];
                complaint("kubelet", release, &args).contains("/nonexistent")
            })
        };
        assert!(!takes(&row[0]) && takes(before(&row[0])), "{row:?}");
    }
}

/// No kubelet can mount anything here, but Go keeps the names of the packages that it links.
#[test]
fn the_kubelet_of_1_31_has_no_code_for_ceph_volumes() {
    let has_plugins = |release: &str| {
        let binary = fs::read(tools::server("kubelet", release)).unwrap();
        ["cephfs", "rbd", "nfs"].map(|name| {
            memchr::memmem::find(&binary, format!("pkg/volume/{name}.").as_bytes()).is_some()
        })
    };
    assert_eq!(["1.30", "1.31"].map(has_plugins), [[true; 3], [false, false, true]]);
}
