//! Tells Kubernetes' own components from other containers, and reads their command lines.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::image::Image;

pub const API_SERVER: &str = "kube-apiserver";
pub const KUBE_PROXY: &str = "kube-proxy";
const NAMES: [&str; 4] = [API_SERVER, "kube-controller-manager", "kube-scheduler", KUBE_PROXY];
/// Images that hold every component.
const BUNDLES: [&str; 2] = ["hyperkube", "hardened-kubernetes"];

/// No flag's value is kept.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Options {
    pub flags: BTreeSet<String>,
    pub gates: BTreeMap<String, bool>,
}

/// The component that a container is, if it is one.
pub fn named(container: &str, image: &str) -> Option<&'static str> {
    let image = Image::parse(image).of_any_build().name();
    NAMES.into_iter().find(|&name| image == name || (BUNDLES.contains(&image) && container == name))
}

impl Options {
    pub fn of(command_line: &[String]) -> Self {
        // Some installers wrap the whole command line in `sh -c`.
        let mut words = command_line.iter().flat_map(|word| word.split_whitespace()).peekable();
        let mut options = Self::default();
        while let Some(word) = words.next() {
            let (flag, value) = match word.split_once('=') {
                Some((flag, value)) => (flag, Some(value)),
                None => (word, words.peek().copied()),
            };
            if flag.starts_with("--") {
                options.flags.insert(flag.into());
            }
            if flag == "--feature-gates" {
                options.gates.extend(gates_in(value.unwrap_or_default()));
            }
        }
        options
    }
}

/// Reads a list such as `A=true,kube:B=false`.
fn gates_in(list: &str) -> impl Iterator<Item = (String, bool)> {
    list.trim_matches(['"', '\'']).split(',').filter_map(|setting| {
        let (name, value) = setting.trim_start_matches("kube:").split_once('=')?;
        // Go's strconv.ParseBool takes 1, t, T, true, True and TRUE.
        Some((name.into(), value.starts_with(['t', 'T', '1'])))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn components_are_known_by_their_images() {
        for image in [
            "registry.k8s.io/kube-proxy@sha256:00",
            "mirror:5000/eks/kube-proxy:v1.30.6-minimal-eksbuild.3@sha256:00",
            "gke.gcr.io/kube-proxy-amd64:v1.30.5-gke.100",
            "rancher/hardened-kubernetes:v1.30.4-rke2r1-build20240815",
        ] {
            assert_eq!(named("kube-proxy", image), Some("kube-proxy"), "{image}");
        }
        assert_eq!(named("kube-proxy", "example.com/kube-proxy-exporter:1.2.0"), None);
    }

    #[test]
    fn flags_and_gates_are_read_in_each_spelling() {
        let expected = Options {
            flags: ["--a".into(), "--feature-gates".into()].into(),
            gates: [("B".into(), true), ("C".into(), false)].into(),
        };
        for words in [
            &["--a=x", "--feature-gates", "B=true,C=false"][..],
            &["sh", "-c", "exec y --a x --feature-gates='B=1,kube:C=False'"],
        ] {
            assert_eq!(
                Options::of(&Vec::from_iter(words.iter().map(|&word| word.into()))),
                expected
            );
        }
    }
}
