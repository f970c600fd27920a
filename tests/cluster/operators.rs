//! Operators whose own resources say that a pod will not move. Their CRDs are stand-ins, and their
//! controllers do not run.

use serde_json::{Value, json};

use crate::{
    harness::{
        cluster::Cluster,
        objects::{self, merged, object},
    },
    hold::setup::Crds,
};

fn running(cluster: &Cluster, name: &str, labels: Value, owner: &Value) {
    let owner = json!({
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"],
        "uid": "1", "controller": true,
    });
    let pod =
        merged(objects::pod(name, labels), &json!({"metadata": {"ownerReferences": [owner]}}));
    cluster.create(&pod).ok();
    let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    cluster.patch(&pod, "/status", &json!({"status": status})).ok();
}

#[test]
fn a_machine_that_cannot_migrate_and_a_last_replica_are_errors() {
    let cluster = Cluster::start();
    let spec = json!({"spec": {"evictionStrategy": "LiveMigrate"}});
    let machine = object("kubevirt.io/v1", "VirtualMachineInstance", "default/vm", spec);
    let replica = |node: &str| {
        let spec = json!({"volumeName": "data", "nodeID": node, "healthyAt": "2026-01-01"});
        object("longhorn.io/v1beta2", "Replica", &format!("default/{node}"), json!({"spec": spec}))
    };
    let policy = json!({"value": "always-allow"});
    let policy = object("longhorn.io/v1beta2", "Setting", "default/node-drain-policy", policy);
    Crds::Small.establish(&cluster, "virtualmachineinstances.kubevirt.io", &machine);
    Crds::Small.establish(&cluster, "replicas.longhorn.io", &replica("a"));
    Crds::Small.establish(&cluster, "settings.longhorn.io", &policy);

    let labels = json!({"longhorn.io/component": "instance-manager", "longhorn.io/node": "a"});
    let mut budget = objects::budget("default/manager", json!({"minAvailable": 1}));
    budget["spec"]["selector"] = json!({"matchLabels": labels});
    cluster.put_all(&[machine.clone(), replica("a"), budget]);
    let manager = object("longhorn.io/v1beta2", "InstanceManager", "default/a", json!({}));
    running(&cluster, "default/manager", labels, &manager);
    running(&cluster, "default/launcher", json!({}), &machine);
    for name in ["default/longhorn-a", "default/longhorn-b"] {
        running(&cluster, name, json!({"app": "longhorn-manager"}), &manager);
    }
    let set_migratable = |status: &str| {
        let conditions = [json!({"type": "LiveMigratable", "status": status})];
        cluster.patch(&machine, "/status", &json!({"status": {"conditions": conditions}})).ok();
    };

    set_migratable("False");
    assert_eq!(cluster.audit().verdicts(), ["pdb-blocks-drain=error", "pod-cannot-return=error"]);
    set_migratable("True");
    for cure in [replica("b"), policy] {
        cluster.create(&cure).ok();
        assert_eq!(cluster.audit().ok().verdicts(), ["pdb-blocks-drain=warning"]);
        cluster.delete(&cure);
    }
}
