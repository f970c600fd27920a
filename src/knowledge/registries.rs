//! Images that can no longer be pulled from where they were published.

/// What became of `image`, and where to get it now.
pub fn closure_of(image: &str) -> Option<(&'static str, &'static str)> {
    let on_docker_hub = ["docker.io/", "index.docker.io/", "registry-1.docker.io/", ""]
        .into_iter()
        .find_map(|host| image.strip_prefix(host)?.strip_prefix("bitnami/"));
    // Reported in opensearch-project/opensearch-k8s-operator#1372.
    if image.starts_with("gcr.io/kubebuilder/") {
        return Some(("gcr.io/kubebuilder has closed", "its makers' present registry"));
    }
    // https://github.com/bitnami/containers/issues/83267
    let (name, tag) = on_docker_hub?.split('@').next()?.split_once(':')?;
    let has_stayed = tag == "latest" || name.starts_with("sealed-secrets") || name == "minideb";
    (!has_stayed).then_some(("Bitnami has moved its versioned images", "docker.io/bitnamilegacy"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_closed_places_count() {
        for (image, is_closed) in [
            ("gcr.io/kubebuilder/kube-rbac-proxy:v0.15.0", true),
            ("bitnami/redis:7.2.4", true),
            ("docker.io/bitnami/redis:7.2.4@sha256:00", true),
            ("docker.io/bitnami/redis:latest", false),
            ("bitnami/redis@sha256:00", false),
            ("bitnami/sealed-secrets-controller:0.27.1", false),
            ("bitnamilegacy/redis:7.2.4", false),
            ("mirror.example/bitnami/redis:7.2.4", false),
            ("k8s.gcr.io/pause:3.5", false),
        ] {
            assert_eq!(super::closure_of(image).is_some(), is_closed, "{image}");
        }
    }
}
