//! The parts of a container image's name.

/// What some makers add to an image's name for an architecture or a base image.
const BUILDS: [&str; 10] =
    ["amd64", "arm", "arm64", "ppc64le", "s390x", "fips", "ubi", "ubi8", "ubi9", "ubuntu"];

/// `REPOSITORY[:TAG][@DIGEST]`, where the repository may begin with a registry and its port.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Image<'a> {
    /// Such as `quay.io/cilium/cilium`.
    pub repository: &'a str,
    pub tag: Option<&'a str>,
    /// Such as `sha256:…`.
    pub digest: Option<&'a str>,
}

impl<'a> Image<'a> {
    pub fn parse(reference: &'a str) -> Self {
        let (named, digest) = match reference.split_once('@') {
            Some((named, digest)) => (named, Some(digest)),
            None => (reference, None),
        };
        match named.rsplit_once(':') {
            // A colon before a slash starts the registry's port.
            Some((repository, tag)) if !tag.contains('/') => {
                Self { repository, tag: Some(tag), digest }
            }
            _ => Self { repository: named, tag: None, digest },
        }
    }

    /// The last part of the repository, such as `cilium`.
    pub fn name(self) -> &'a str {
        self.repository.rsplit_once('/').map_or(self.repository, |(_, name)| name)
    }

    /// The repository without the endings that only name a build, such as `-amd64`.
    pub fn of_any_build(mut self) -> Self {
        while let Some((plain, ending)) = self.repository.rsplit_once('-')
            && BUILDS.contains(&ending)
        {
            self.repository = plain;
        }
        self
    }

    /// Such as `server`, for `rancher/mirrored-metrics-server-amd64`.
    pub fn last_word(self) -> &'a str {
        let name = self.of_any_build().name();
        name.rsplit_once('-').map_or(name, |(_, word)| word)
    }

    /// Whether the repository ends in these parts, as it does in a mirror too, and in a vendor's
    /// build of the same program.
    pub fn ends_in(self, tail: &str) -> bool {
        [self, self.of_any_build()].into_iter().any(|image| image.is_copy_of(tail))
    }

    fn is_copy_of(self, tail: &str) -> bool {
        let before = |tail: &str| self.repository.strip_suffix(tail);
        if before(tail).is_some_and(|rest| rest.is_empty() || rest.ends_with('/')) {
            return true;
        }
        // Some mirrors turn `cilium/cilium` into `mirrored-cilium-cilium`.
        if tail.contains('/') {
            let flat = tail.replace('/', "-");
            return before(&flat).is_some_and(|rest| rest.is_empty() || rest.ends_with(['/', '-']));
        }
        // A bare name is too common to match after any hyphen: `not-traefik` is no Traefik.
        self.name().strip_suffix(tail).is_some_and(|prefix| {
            prefix == "hardened-" || (prefix.starts_with("mirrored-") && prefix.ends_with('-'))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_and_a_digest_are_no_tag() {
        for (reference, tag) in [
            ("mirror:5000/team/app", None),
            ("mirror:5000/team/app@sha256:00", None),
            ("mirror:5000/team/app:1.2", Some("1.2")),
            ("mirror:5000/team/app:1.2@sha256:00", Some("1.2")),
        ] {
            let image = Image::parse(reference);
            assert_eq!((image.repository, image.tag), ("mirror:5000/team/app", tag));
            assert_eq!(image.name(), "app");
        }
    }

    #[test]
    fn a_mirror_keeps_the_end_of_a_repository_and_a_namesake_does_not() {
        for (reference, tail, matches) in [
            ("mirror.example:5000/quay.io/cilium/cilium", "cilium/cilium", true),
            ("rancher/mirrored-cilium-cilium", "cilium/cilium", true),
            ("traefik", "traefik", true),
            ("rancher/mirrored-library-traefik", "traefik", true),
            ("rancher/hardened-flannel-arm64", "flannel", true),
            ("example/app-amd64", "app-amd64", true),
            ("rancher/hardened-not-flannel", "flannel", false),
            ("quay.io/cilium/cilium-envoy", "cilium/cilium", false),
            ("example/not-traefik", "traefik", false),
            ("public.ecr.aws/karpenter/controller", "ingress-nginx/controller", false),
        ] {
            assert_eq!(Image::parse(reference).ends_in(tail), matches, "{reference}");
        }
    }
}
