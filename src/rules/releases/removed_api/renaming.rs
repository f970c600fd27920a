//! The removed API versions from which a manifest moves on by its `apiVersion` alone.

use crate::{
    analysis::releases::{judged::JudgedReleases, successors::move_to},
    finding::fix::{Effect, FieldEdit, ManifestEdit},
    k8s::object::Object,
    knowledge::releases::kinds::RemovedApi,
};

/// Kinds whose stable version has the same fields and defaults.
///
/// <https://kubernetes.io/docs/reference/using-api/deprecation-guide/>
const UNCHANGED: [(&str, &[&str]); 12] = [
    ("apiregistration.k8s.io/v1beta1", &["APIService"]),
    ("autoscaling/v2beta2", &["HorizontalPodAutoscaler"]),
    ("batch/v1beta1", &["CronJob"]),
    ("flowcontrol.apiserver.k8s.io/v1beta1", &["FlowSchema"]),
    ("flowcontrol.apiserver.k8s.io/v1beta2", &["FlowSchema"]),
    ("flowcontrol.apiserver.k8s.io/v1beta3", &["FlowSchema"]),
    ("networking.k8s.io/v1beta1", &["IngressClass"]),
    ("node.k8s.io/v1beta1", &["RuntimeClass"]),
    ("policy/v1beta1", &["PodDisruptionBudget"]),
    (
        "rbac.authorization.k8s.io/v1beta1",
        &["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"],
    ),
    ("scheduling.k8s.io/v1beta1", &["PriorityClass"]),
    ("storage.k8s.io/v1beta1", &["CSIDriver", "CSIStorageCapacity", "StorageClass"]),
];

pub fn edit(subject: &Object, api: RemovedApi, judged: JudgedReleases) -> Option<ManifestEdit> {
    let is_unchanged = UNCHANGED
        .iter()
        .any(|(api_version, kinds)| *api_version == api.api_version && kinds.contains(&api.kind));
    let successor = move_to(api, judged)?;
    // The manifest must still apply before the upgrade.
    if !is_unchanged || judged.crosses(successor.first) {
        return None;
    }
    let edits = vec![FieldEdit::replace("/apiVersion", successor.api_version)];
    let mut edit = ManifestEdit::new(&subject.id, edits, Effect::Changes);
    // An empty selector selects no pod in policy/v1beta1, and every pod in policy/v1.
    if api.kind == "PodDisruptionBudget" {
        edit.needs_one_of = &["/spec/selector/matchLabels", "/spec/selector/matchExpressions"];
    }
    Some(edit)
}
