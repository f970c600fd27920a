//! Repositories whose right result is known: the folders in `faults/repositories`, beside the
//! corpus. Each has a file `EXPECT`, with a line such as `expect: exit 0` or `expect: exit 1, with
//! an error that names nightly`.

use std::{fs, path::Path};

use walkdir::WalkDir;

use crate::{Checkout, harness::corpus};

/// Kustomize and Flux take a patch that begins with `[` for JSON, and refuse YAML's flow style. The
/// copy has such a patch as a list in block style.
fn copy_of(folder: &Path) -> Checkout {
    let copy = Checkout::of(&[]);
    for entry in WalkDir::new(folder).into_iter().map(Result::unwrap) {
        if entry.file_type().is_file() {
            let name = entry.path().strip_prefix(folder).unwrap().to_str().unwrap();
            let text = fs::read_to_string(entry.path()).unwrap();
            copy.write(name, &text.replace("patch: '[{op:", "patch: '- {op:").replace("}]'", "}'"));
        }
    }
    copy
}

#[test]
#[ignore = "needs UPGATE_CORPUS"]
fn each_labelled_repository_gives_its_result() {
    let folders = fs::read_dir(corpus::folder().unwrap().join("../faults/repositories")).unwrap();
    let folders = Vec::from_iter(folders.map(|entry| entry.unwrap().path()));
    assert!(!folders.is_empty());
    for folder in folders {
        let label = fs::read_to_string(folder.join("EXPECT")).unwrap();
        let (_, expected) = label.trim().rsplit_once("expect: exit ").unwrap();
        let (code, name) = match expected.split_once(", with an error that names ") {
            Some((code, name)) => (code, Some(name)),
            None => (expected, None),
        };

        let ran = copy_of(&folder).sh("upgate check . --target-version 1.34 -o json");
        assert_eq!(ran.code.to_string(), code, "{folder:?}: {}{}", ran.stdout, ran.stderr);
        let errors = ran.findings().into_iter().filter(|finding| finding["severity"] == "error");
        let named = Vec::from_iter(errors.map(|error| error["object"]["name"].clone()));
        assert_eq!(named, Vec::from_iter(name), "{folder:?}");
    }
}
