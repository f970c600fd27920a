//! Finds the row of an image without trying every row.

use std::collections::HashMap;

use super::Addon;
use crate::k8s::{image::Image, labels::Labels};

/// By the last word of an image's name, which no mirror or vendor changes.
pub struct AddonIndex<'a>(HashMap<&'a str, Vec<Candidate<'a>>>);

struct Candidate<'a> {
    /// The end of an image's path.
    tail: &'a str,
    row: &'a Addon,
}

impl<'a> AddonIndex<'a> {
    /// Of two rows that match an image, the earlier one has it.
    pub fn new(rows: impl Iterator<Item = &'a Addon>) -> Self {
        let mut by_last_word: HashMap<_, Vec<_>> = HashMap::new();
        for row in rows {
            for tail in &row.images {
                let word = Image::parse(tail).last_word();
                by_last_word.entry(word).or_default().push(Candidate { tail, row });
            }
        }
        Self(by_last_word)
    }

    pub fn find(&self, image: Image<'_>, pod_labels: &Labels) -> Option<&'a Addon> {
        let mut candidates = self.0.get(image.last_word())?.iter();
        let found =
            candidates.find(|found| image.ends_in(found.tail) && found.row.fits(pod_labels));
        Some(found?.row)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::knowledge::addons::BUILT_IN;

    fn name_of(image: &str) -> &'static str {
        let labels = Labels::default().with("app", "istiod");
        let row = AddonIndex::new(BUILT_IN.iter()).find(Image::parse(image), &labels);
        row.map_or("", |row| &row.name)
    }

    #[test]
    fn no_row_takes_the_image_of_another() {
        for row in &*BUILT_IN {
            for tail in &row.images {
                assert_eq!(name_of(&format!("mirror.example:5000/cache/{tail}-arm64:1")), row.name);
            }
        }
    }

    #[test]
    fn vendors_builds_are_known_and_namesakes_are_not() {
        for (image, name) in [
            ("rancher/hardened-coredns:v1.8.5-build20211119", "CoreDNS"),
            ("rancher/hardened-k8s-metrics-server", "Metrics Server"),
            ("rancher/hardened-cluster-autoscaler", "Cluster Proportional Autoscaler"),
            ("rancher/mirrored-library-traefik", "Traefik"),
            ("rancher/mirrored-prometheus-prometheus", "Prometheus"),
            ("rancher/mirrored-prometheus-operator-prometheus-operator", "Prometheus Operator"),
            ("k8s.gcr.io/metrics-server-amd64", "Metrics Server"),
            ("docker.elastic.co/eck/eck-operator-ubi-fips", "Elastic Cloud on Kubernetes"),
            ("mcr.microsoft.com/aks/karpenter/controller", "Karpenter for Azure"),
            ("public.ecr.aws/karpenter/controller", "Karpenter"),
            ("rancher/mirrored-prometheus-operator-prometheus-config-reloader", ""),
            ("rancher/mirrored-library-nginx", ""),
            ("example/custom-metrics-server", ""),
            ("example/operator", ""),
            ("quay.io/cilium/operator", ""),
        ] {
            assert_eq!(name_of(image), name, "{image}");
        }
    }
}
