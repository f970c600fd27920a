//! Tells Kubernetes' own components from other containers, and reads their command lines.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub const API_SERVER: &str = "kube-apiserver";
const NAMES: [&str; 4] = [API_SERVER, "kube-controller-manager", "kube-scheduler", "kube-proxy"];
/// Images that hold every component.
const BUNDLES: [&str; 2] = ["hyperkube", "hardened-kubernetes"];
const ARCHITECTURES: [&str; 5] = ["", "-amd64", "-arm64", "-ppc64le", "-s390x"];

/// No flag's value is kept.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Options {
    pub flags: BTreeSet<String>,
    pub gates: BTreeMap<String, bool>,
}

/// The last part of an image's name, and its tag.
pub fn name_and_tag(image: &str) -> (&str, &str) {
    let reference = image.split('@').next().unwrap_or_default();
    let last = reference.rsplit('/').next().unwrap_or_default();
    last.split_once(':').unwrap_or((last, ""))
}

/// The component that a container is, if it is one.
pub fn named(container: &str, image: &str) -> Option<&'static str> {
    let (image, _) = name_and_tag(image);
    NAMES.into_iter().find(|name| {
        image.strip_prefix(name).is_some_and(|rest| ARCHITECTURES.contains(&rest))
            || (BUNDLES.contains(&image) && container == *name)
    })
}

impl Options {
    pub fn of(command_line: &[String]) -> Self {
        // Some installers wrap the whole command line in `sh -c`.
        let words = || command_line.iter().flat_map(|word| word.split_whitespace());
        let flags =
            words().filter(|word| word.starts_with("--")).filter_map(|it| it.split('=').next());
        let lists = words().zip(words().skip(1).chain([""])).filter_map(|(word, next)| {
            word.strip_prefix("--feature-gates=").or((word == "--feature-gates").then_some(next))
        });
        let settings = lists.flat_map(|list| list.trim_matches(['"', '\'']).split(','));
        let gates = settings.filter_map(|setting| {
            let (name, value) = setting.trim_start_matches("kube:").split_once('=')?;
            Some((name.into(), value.starts_with(['t', 'T', '1'])))
        });
        Self { flags: flags.map(Into::into).collect(), gates: gates.collect() }
    }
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
            assert_eq!(Options::of(&Vec::from_iter(words.iter().map(|&it| it.into()))), expected);
        }
    }
}
