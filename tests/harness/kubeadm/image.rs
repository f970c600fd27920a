//! Images for a runtime that has no registry.

use std::{fs, path::Path};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::process::sh;

/// Kubernetes' binaries need it, though `ldd` calls them static.
const LOADER: &str = "/lib64/ld-linux-x86-64.so.2";

/// Writes an archive of one layer: `programs`, each at its path in the image, and the libraries
/// that they load. `settings` are the image's own, such as its `Entrypoint`.
pub fn build(archive: &Path, tags: &[String], programs: &[(&str, &Path)], mut settings: Value) {
    let stage = TempDir::new().unwrap();
    let at = stage.path().display();
    for (inside, program) in programs {
        let program = program.display();
        sh(&format!(
            "install -D '{program}' '{at}/root{inside}'
            for library in {LOADER} $(ldd '{program}' | grep -o '/[^ ]*'); do
                install -D $library '{at}/root'$library
            done"
        ));
    }
    let digest = sh(&format!("cd '{at}'; tar -cf layer.tar -C root .; sha256sum layer.tar"));
    settings["Env"] = json!(["PATH=/bin"]);
    let layers = json!({"type": "layers", "diff_ids": [format!("sha256:{}", &digest[..64])]});
    let config =
        json!({"architecture": "amd64", "os": "linux", "config": settings, "rootfs": layers});
    let manifest = json!([{"Config": "config.json", "RepoTags": tags, "Layers": ["layer.tar"]}]);
    for (name, content) in [("config.json", config), ("manifest.json", manifest)] {
        fs::write(stage.path().join(name), content.to_string()).unwrap();
    }
    sh(&format!("tar -cf '{}' -C '{at}' manifest.json config.json layer.tar", archive.display()));
}
