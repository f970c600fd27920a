//! Models of stock clusters, on which an audit finds nothing, and each platform's preconditions.

mod tests;

use crate::{
    k8s::identity::Kind,
    snapshot::releases::{Kubelet, Kubelets},
    testing::{audit, live, observing, verdicts},
};

const OPENSHIFT: &str = include_str!("openshift.yaml");

/// With kubelets that a plain node would get an error for.
fn findings(model: &str, kubelet: &Kubelet) -> Vec<String> {
    let cluster = live(model);
    let names = cluster.all(&Kind::NODE).map(|node| &node.id.name);
    let settings = names.map(|name| (name.to_string(), kubelet.clone())).collect();
    verdicts(&audit(&observing(cluster, Kubelets { settings, ..Kubelets::default() })))
}

#[test]
fn a_stock_cluster_has_no_finding() {
    for model in [OPENSHIFT, include_str!("aks.yaml"), include_str!("gke.yaml")] {
        assert_eq!(findings(model, &Kubelet::default()), [""; 0], "{model}");
    }
    let on_cgroup_v1 = Kubelet { is_on_cgroup_v1: Some(true), ..Kubelet::default() };
    assert_eq!(findings(include_str!("eks.yaml"), &on_cgroup_v1), [""; 0]);
}

#[test]
fn openshift_rewrites_its_kubelets_gates() {
    let gates = [("UserNamespacesPodSecurityStandards".into(), true)].into();
    let kubelet = Kubelet { gates, ..Kubelet::default() };
    assert_eq!(findings(OPENSHIFT, &kubelet), ["removed-feature=warning"]);
}

#[test]
fn a_guard_that_is_down_is_an_error_that_no_patch_mends() {
    let degraded = OPENSHIFT.replacen(
        "Running, conditions: [{type: Ready, status: 'True",
        "Running, conditions: [{type: Ready, status: 'False",
        1,
    );
    let [finding] = &audit(&live(&degraded)).findings[..] else { panic!("not one finding") };
    assert!(finding.is_error() && finding.fix.commands().count() == 0, "{finding}");
}

#[test]
fn a_providers_name_spares_no_webhook_that_runs_in_the_cluster() {
    let model = include_str!("aks.yaml");
    let in_cluster = model.replace(
        "{url: 'https://127.0.0.1:8443/validate-nodes'}",
        "{service: {namespace: a, name: b}}",
    );
    assert!(
        verdicts(&audit(&live(&in_cluster))).contains(&"webhook-blocks-control-plane=error".into())
    );
}
