//! What a tenant, or any pod, can learn from the gate.

use serde_json::json;

use super::{
    local::k3s,
    setup::{self, Crds, ERROR, HELD, RUNNING},
};
use crate::{
    harness::{
        cluster::Cluster,
        gate::{self, NAMESPACE},
        objects::{self, namespace, object},
        wait_for,
    },
    server::events,
};

#[test]
fn names_are_only_for_those_whom_rbac_lets_know() {
    let cluster = Cluster::with(RUNNING, &[]);
    Crds::Small.establish(&cluster, "plans.upgrade.cattle.io", &k3s(33, 4));
    cluster.put_all(&[
        namespace("hidden"),
        objects::workload("Deployment", "hidden/payroll", json!({"replicas": 2})),
        objects::budget("hidden/payroll", json!({"maxUnavailable": 0})),
        objects::webhooks("hidden", [objects::webhook("hidden", "", &["pods/exec"])]),
        object("v1", "ServiceAccount", "default/tenant", json!({})),
    ]);
    let gate = setup::run(&cluster, &json!({"hold": "warn"}));
    let replica = gate.first();
    replica.wait_for_report("it has the names", |report| report.contains("hidden/payroll"));

    let warned = wait_for("the plan is judged", || {
        Some(cluster.dry_run().create(&k3s(34, 1)).warned_of(HELD).warnings.concat())
            .filter(|it| it.contains(ERROR))
    });
    let forged = json!({"request": {
        "uid": "1", "namespace": "default", "userInfo": {"username": "admin"}, "object": k3s(34, 1),
        "kind": {"group": "upgrade.cattle.io", "version": "v1", "kind": "Plan"},
        "resource": {"group": "upgrade.cattle.io", "version": "v1", "resource": "plans"},
    }});
    let mut pod = replica.connect(&gate::published_cas(&cluster));
    let answered = pod.post("/hold", forged.to_string().as_bytes()).unwrap().text();
    let open = replica.admin.get("/findings").ok();
    assert_eq!(open.json()["verdict"], "do-not-upgrade");
    events(&cluster, "UpgradeRisk", "hidden");
    let in_default = cluster.get("/api/v1/namespaces/default/events").ok().body;
    for said in [&warned, &answered, &open.body] {
        assert!(
            said.contains(ERROR) && !said.contains("hidden") && !said.contains("payroll"),
            "{said}"
        );
    }
    assert!(!in_default.contains("hidden"), "{in_default}");

    let with = |token: String| replica.admin.get(&format!("/findings?token={token}"));
    assert_eq!(with(cluster.token_for("default", "tenant", &["upgate"])).status, 403);
    assert_eq!(with(cluster.token_of(NAMESPACE, "upgate")).status, 401);
    let details = open.json()["details"].as_str().unwrap().to_owned();
    let minting = details.split(['(', ')']).nth(1).unwrap().strip_prefix("kubectl ").unwrap();
    let token = cluster.kubectl(&Vec::from_iter(minting.split(' ')), "").ok().stdout;
    assert!(with(token.trim().into()).ok().body.contains("hidden/payroll"));
}
