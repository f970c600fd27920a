//! Patches, as the real Git takes them.

use std::{path::Path, process::Command};

use super::process::run;

fn git(folder: &Path, args: &[&str], input: &str) {
    let mut git = Command::new("git");
    git.args(args).current_dir(folder);
    run(git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1"), input).ok();
}

pub fn init(folder: &Path) {
    git(folder, &["init", "--quiet"], "");
}

/// Returns each file's name, followed by the lines that the patch removes from it and adds to it.
#[track_caller]
pub fn apply(folder: &Path, patch: &str) -> Vec<String> {
    assert!(patch.contains("\ndiff --git "), "{patch}");
    git(folder, &["apply"], patch);
    let changes = patch.lines().filter(|line| line.starts_with(['+', '-']));
    let changes = changes.filter(|line| !line.starts_with("--- "));
    changes.map(|line| line.strip_prefix("+++ b/").unwrap_or(line).into()).collect()
}
