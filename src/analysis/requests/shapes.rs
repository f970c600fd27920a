//! The shapes of the requests that no recorded table holds.

use crate::k8s::request::{Operation, Shape};

pub const RBAC: &str = "rbac.authorization.k8s.io";

/// A cluster-scoped CREATE, from which the other shapes are derived.
pub const fn global(group: &'static str, resource: &'static str, kind: &'static str) -> Shape {
    let operation = Operation::Create;
    Shape { operation, group, resource, subresource: "", kind, namespaced: false }
}

pub const fn namespaced(group: &'static str, resource: &'static str, kind: &'static str) -> Shape {
    Shape { namespaced: true, ..global(group, resource, kind) }
}

pub const fn update(shape: Shape, subresource: &'static str) -> Shape {
    Shape { operation: Operation::Update, subresource, ..shape }
}

pub fn create_and_update(shape: Shape) -> [Shape; 2] {
    [shape, update(shape, "")]
}

pub const POD: Shape = namespaced("", "pods", "Pod");
pub const POD_STATUS: Shape = update(POD, "status");
pub const POD_DELETION: Shape = Shape { operation: Operation::Delete, ..POD };
pub const BINDING: Shape = Shape { subresource: "binding", kind: "Binding", ..POD };
pub const EVICTION: Shape = Shape { subresource: "eviction", kind: "Eviction", ..POD };
pub const ACCOUNT: Shape = namespaced("", "serviceaccounts", "ServiceAccount");
pub const TOKEN: Shape = Shape { subresource: "token", kind: "TokenRequest", ..ACCOUNT };
pub const LEASE: Shape = namespaced("coordination.k8s.io", "leases", "Lease");
#[cfg(test)]
pub const NODE: Shape = global("", "nodes", "Node");
pub const CLUSTER_RBAC: [Shape; 2] = [
    global(RBAC, "clusterroles", "ClusterRole"),
    global(RBAC, "clusterrolebindings", "ClusterRoleBinding"),
];
pub const NAMESPACED_RBAC: [Shape; 2] =
    [namespaced(RBAC, "roles", "Role"), namespaced(RBAC, "rolebindings", "RoleBinding")];
