//! Finds the manifest of a live object.

use super::catalog::{Catalog, ObjectAt};
use crate::{
    k8s::{identity::ObjectRef, owner::Owner},
    manifest::repository::install::Install,
};

/// The manifests that `live` may have come from, at most one of each install. There are several
/// if the repository has the same object for several clusters.
pub fn manifests_of(
    catalog: &Catalog<'_>,
    live: &ObjectRef,
    owner: Option<&Owner>,
) -> Vec<ObjectAt> {
    let id_of = |at: &ObjectAt| &catalog.kept(*at).object.id;
    // A manifest may be in any version of its API.
    let is_same_kind = |at: &ObjectAt| {
        let kind = &id_of(at).kind;
        kind.name() == live.kind.name() && kind.group() == live.kind.group()
    };
    let namesakes = Vec::from_iter(catalog.named(&live.name).iter().copied().filter(is_same_kind));

    let mut found = namesakes.clone();
    found.retain(|at| id_of(at).namespace == live.namespace);
    if found.is_empty() {
        found = namesakes;
        found.retain(|at| leaves_namespace_open(catalog, *at));
    }
    // Of two copies in one install, the last is applied last.
    found.reverse();
    found.dedup_by_key(|at| at.install);

    let is_owners = |at: &ObjectAt| {
        owner.is_some_and(|owner| is_deployed_by(&catalog.installs[at.install], owner))
    };
    if found.iter().any(is_owners) {
        found.retain(is_owners);
    }
    found
}

/// Whether its namespace is up to whoever runs `kubectl apply` or `helm install`.
fn leaves_namespace_open(catalog: &Catalog<'_>, at: ObjectAt) -> bool {
    let install = &catalog.installs[at.install];
    if install.recipe.as_ref().is_some_and(|recipe| recipe.namespace.is_some()) {
        return false;
    }
    let Some(json) = catalog.json(at) else { return false };
    match json["metadata"]["namespace"].as_str() {
        None => true,
        // A chart writes whichever namespace it is rendered for.
        Some(written) => install.chart_release().is_some() && written == catalog.options.namespace,
    }
}

fn is_deployed_by(install: &Install, owner: &Owner) -> bool {
    let is_deployer = |kind: &str, namespace: Option<&str>, name: &str| {
        install.deployer.as_ref().is_some_and(|deployer| {
            let namespaces = namespace.zip(deployer.namespace());
            deployer.object.kind == kind
                && deployer.name() == name
                && namespaces.is_none_or(|(live, written)| live == written)
        })
    };
    match owner {
        Owner::FluxKustomization { namespace, name } => {
            is_deployer("Kustomization", Some(namespace), name)
        }
        Owner::FluxHelmRelease { namespace, name } => {
            is_deployer("HelmRelease", Some(namespace), name)
        }
        // Outside Argo CD's own namespace, an Application's mark is `NAMESPACE_NAME`.
        Owner::ArgoApplication { name } => match name.split_once('_') {
            Some((namespace, name)) => is_deployer("Application", Some(namespace), name),
            None => is_deployer("Application", None, name),
        },
        Owner::HelmRelease { name } => {
            install.chart_release().is_some_and(|release| release.name.as_deref() == Some(name))
        }
        Owner::Tool { .. } | Owner::Controller { .. } => false,
    }
}
