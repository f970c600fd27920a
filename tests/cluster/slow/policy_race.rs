//! Up to 1.33, an API server dies if it compiles one policy's variables while it reads another's.

use std::{thread, time::Duration};

use serde_json::{Value, json};

use crate::{
    harness::{
        client::Client,
        cluster::Cluster,
        objects::{self, ADMISSION, object, webhook, webhooks},
        tools::OLDEST,
        wait_until,
    },
    policies::{apply_printed, policy},
};

/// Another party's policy, which warns of every ConfigMap and has `count` variables.
fn bystander(count: usize) -> Value {
    let variable = |index| json!({"name": format!("v{index}"), "expression": "1"});
    let reads: Vec<String> = (0..100).map(|index| format!("variables.v{index}")).collect();
    let rule = json!({
        "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"],
        "resources": ["configmaps"],
    });
    let spec = json!({
        "matchConstraints": {"resourceRules": [rule]},
        "variables": (0..count).map(variable).collect::<Vec<_>>(),
        "validations": [
            {"expression": format!("size([{}]) == 0", reads.join(", ")), "message": "seen"},
        ],
    });
    objects::merged(policy("bystander"), &json!({"spec": spec}))
}

fn cluster_with_a_bystander() -> Cluster {
    let cluster = Cluster::with(OLDEST, &[]);
    let spec = json!({"spec": {"policyName": "bystander", "validationActions": ["Warn"]}});
    cluster.put_all(&[
        bystander(100),
        object(ADMISSION, "ValidatingAdmissionPolicyBinding", "bystander", spec),
    ]);
    apply_printed(&cluster, &[]);
    cluster
}

fn race(cluster: &Client, rewrite: impl Fn(&Client, usize) + Sync, request: impl Fn()) {
    thread::scope(|scope| {
        let rewriter = scope.spawn(|| {
            for revision in 0..8 {
                rewrite(cluster, revision);
                // The server compiles changed policies once a second.
                thread::sleep(Duration::from_secs(1));
            }
        });
        while !rewriter.is_finished() {
            request();
        }
    });
}

#[test]
#[ignore = "`make oracle` runs it"]
fn the_api_server_survives_judging_while_it_compiles_another_policy() {
    let cluster = cluster_with_a_bystander();
    let blocking = webhooks("mesh", [webhook("mesh", "", &["pods"])]);
    race(
        &cluster,
        |client, revision| drop(client.put(&bystander(3000 + revision)).ok()),
        || drop(cluster.dry_run().create(&blocking).denied_by("webhook-blocks-critical-pods")),
    );
}

#[test]
#[ignore = "`make oracle` runs it"]
fn the_api_server_survives_a_rewrite_while_it_evaluates_another_policy() {
    let cluster = cluster_with_a_bystander();
    let config_map = object("v1", "ConfigMap", "default/any", json!({}));
    let is_seen = || cluster.dry_run().create(&config_map).ok().warnings.concat().contains("seen");
    wait_until("the other policy is in force", is_seen);
    let touch = |client: &Client, revision: usize| {
        let annotation = json!({"key": format!("revision{revision}"), "valueExpression": "null"});
        client
            .patch(&policy("upgate-warn"), "", &json!({"spec": {"auditAnnotations": [annotation]}}))
            .ok();
    };
    race(&cluster, touch, || assert!(is_seen()));
}
