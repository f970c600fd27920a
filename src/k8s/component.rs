//! Tells Kubernetes' own components from other containers, and reads their command lines.

use serde::Deserialize;

use super::version::KubeVersion;
use crate::knowledge::releases::dropped::{Dropped, Version};

pub const API_SERVER: &str = "kube-apiserver";
pub const PROXY: &str = "kube-proxy";
const NAMES: [&str; 4] = [API_SERVER, "kube-controller-manager", "kube-scheduler", PROXY];
/// Images that hold every component.
const BUNDLES: [&str; 2] = ["hyperkube", "hardened-kubernetes"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Container {
    name: String,
    image: String,
    command: Vec<String>,
    args: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Component {
    pub name: &'static str,
    /// `None` if the image's tag does not say.
    pub release: Option<KubeVersion>,
    pub is_vendors_build: bool,
    /// Those of its flags and gates that some release drops. No flag's value is kept.
    pub dropped: Vec<(KubeVersion, Dropped)>,
}

impl Container {
    /// The last part of the image's name, and its tag.
    fn image(&self) -> (&str, &str) {
        let reference = self.image.split('@').next().unwrap_or_default();
        let last = reference.rsplit('/').next().unwrap_or_default();
        last.split_once(':').unwrap_or((last, ""))
    }

    pub fn component(&self) -> Option<Component> {
        let (image, tag) = self.image();
        let is_it = |name: &&str| {
            let is_own = image.strip_prefix(name).is_some_and(is_architecture);
            is_own || (BUNDLES.contains(&image) && self.name == *name)
        };
        let name = NAMES.into_iter().find(is_it)?;
        Some(Component {
            name,
            release: tag.parse().ok(),
            is_vendors_build: is_vendors_build(tag),
            dropped: Dropped::all().filter(|&(_, dropped)| self.uses(name, dropped)).collect(),
        })
    }

    pub fn etcd_version(&self) -> Option<Version> {
        let (image, tag) = self.image();
        Version::parse(tag).filter(|_| image == "etcd" && self.name == "etcd")
    }

    /// Some installers wrap the whole command line in `sh -c`.
    fn words(&self) -> impl Iterator<Item = &str> {
        self.command.iter().chain(&self.args).flat_map(|word| word.split_whitespace())
    }

    fn gates(&self) -> impl Iterator<Item = (&str, bool)> {
        let lists =
            self.words().zip(self.words().skip(1).chain([""])).filter_map(|(word, next)| {
                word.strip_prefix("--feature-gates=")
                    .or((word == "--feature-gates").then_some(next))
            });
        lists.flat_map(|list| list.trim_matches(['"', '\'']).split(',')).filter_map(|setting| {
            let (name, value) = setting.trim_start_matches("kube:").split_once('=')?;
            Some((name, value.starts_with(['t', 'T', '1'])))
        })
    }

    fn uses(&self, own_name: &str, dropped: Dropped) -> bool {
        match dropped {
            Dropped::Flag { component, name } => {
                component == own_name
                    && self.words().any(|word| word.split('=').next() == Some(name))
            }
            _ => self.gates().any(|(name, value)| dropped.refuses_gate(name, value)),
        }
    }
}

/// Whether a version such as `v1.30.14-eks-113cf36` or `v1.29.4+k3s1` has a vendor's suffix.
pub fn is_vendors_build(version: &str) -> bool {
    version.contains(['-', '+', '_'])
}

fn is_architecture(suffix: &str) -> bool {
    ["", "-amd64", "-arm64", "-ppc64le", "-s390x"].contains(&suffix)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn component(container: Value) -> Option<Component> {
        serde_json::from_value::<Container>(container).unwrap().component()
    }

    #[test]
    fn components_are_known_by_their_images() {
        let release = |image: &str| {
            let found = component(json!({"name": "kube-proxy", "image": image}));
            found.map(|proxy| proxy.release.map(|release| release.0))
        };
        for image in [
            "registry.k8s.io/kube-proxy:v1.30.3",
            "mirror:5000/eks/kube-proxy:v1.30.6-minimal-eksbuild.3@sha256:00",
            "gke.gcr.io/kube-proxy-amd64:v1.30.5-gke.100",
            "rancher/hardened-kubernetes:v1.30.4-rke2r1-build20240815",
        ] {
            assert_eq!(release(image), Some(Some(30)), "{image}");
        }
        assert_eq!(release("registry.k8s.io/kube-proxy@sha256:00"), Some(None));
        assert_eq!(release("example.com/kube-proxy-exporter:1.2.0"), None);
    }

    #[test]
    fn flags_and_gates_are_read_in_each_spelling() {
        let dropped = |image: &str, command: &[&str]| {
            let found = component(json!({"image": image, "command": command})).unwrap();
            Vec::from_iter(found.dropped.into_iter().map(|(release, _)| release.0))
        };
        assert_eq!(dropped(API_SERVER, &["--cloud-provider=external"]), [33]);
        assert_eq!(dropped(API_SERVER, &["sh", "-c", "exec x --cloud-provider external"]), [33]);
        assert_eq!(dropped("kube-controller-manager", &["--cloud-provider=external"]), [0; 0]);
        assert_eq!(dropped(PROXY, &["--feature-gates", "A=true,SidecarContainers=true"]), [37]);
        assert_eq!(dropped(PROXY, &["--feature-gates=kube:SidecarContainers=False"]), [33, 37]);
    }
}
