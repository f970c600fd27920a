//! The generated ValidatingAdmissionPolicies.

use serde_json::{Value, json};

use crate::{
    harness::{
        cluster::Cluster,
        gate::{self, Gate, PodSpec},
        objects::{
            ADMISSION, allowing, cni, excluding, fixed, merged, namespace, object, service,
            webhook, webhooks,
        },
        tools::{NEWEST, OLDEST},
        wait_until,
    },
    server::events,
};

const CRITICAL: &str = "webhook-blocks-critical-pods";
const CONTROL_PLANE: &str = "webhook-blocks-control-plane";

fn on_pods(name: &str) -> Value {
    excluding(webhook(name, "", &["pods"]), &[name])
}

pub fn policy(name: &str) -> Value {
    object(ADMISSION, "ValidatingAdmissionPolicy", name, json!({}))
}

/// Installs the policies without the server, as `upgate policy` prints them.
pub fn apply_printed(cluster: &Cluster, args: &[&str]) {
    let printed = cluster.upgate(&[&["policy"], args].concat(), "").ok().stdout;
    cluster.kubectl(&["apply", "--server-side", "-f", "-"], &printed).ok();
    gate::wait_for_policies(cluster);
}

#[test]
fn only_what_a_change_introduces_is_denied() {
    for release in [OLDEST, NEWEST] {
        let cluster = Cluster::with(release, &[]);
        let open = |name| merged(on_pods(name), &json!({"failurePolicy": "Ignore"}));
        cluster.put_all(&[namespace("a"), service("a/webhook", "webhook")]);
        cluster
            .put_all(&[webhooks("old", [on_pods("a"), open("b")]), webhooks("open", [open("c")])]);
        let _gate = Gate::install(&cluster);
        gate::wait_for_policies(&cluster);
        let write = |name: &str, hooks: Vec<Value>| cluster.dry_run().put(&webhooks(name, hooks));

        let rotated = merged(on_pods("a"), &json!({"clientConfig": {"caBundle": "cm90YXRlZA=="}}));
        write("old", vec![rotated, open("b")]).warned_of(CRITICAL);
        write("old", vec![on_pods("renamed")]).warned_of(CRITICAL);
        assert!(
            write("old", vec![on_pods("a"), on_pods("b")])
                .denied_by(CRITICAL)
                .contains("b.example.com")
        );
        write("old", vec![webhook("a", "", &["pods"])]).denied_by("webhook-deadlock");
        write("open", vec![on_pods("c")]).denied_by(CRITICAL);
        write("open", vec![open("c")]).clean();
        write("empty", vec![]).clean();

        let url = json!({"clientConfig": {"service": null, "url": "https://127.0.0.1:1"}});
        let conditional = json!({
            "matchConditions": [{"name": "c", "expression": "has(object.spec.hostNetwork)"}],
        });
        for undecided in [url, conditional] {
            write("new", vec![merged(on_pods("d"), &undecided)]).warned_of(CRITICAL);
        }
        let on_nodes = |fields: Value| vec![merged(webhook("d", "", &["nodes"]), &fields)];
        let by_architecture = |requirement: Value| {
            let requirement = merged(requirement, &json!({"key": "kubernetes.io/arch"}));
            on_nodes(json!({"objectSelector": {"matchExpressions": [requirement]}}))
        };
        write("new", by_architecture(json!({"operator": "Exists"}))).denied_by(CONTROL_PLANE);
        write("new", by_architecture(json!({"operator": "DoesNotExist"}))).clean();
        write("new", by_architecture(json!({"operator": "NotIn", "values": ["amd64"]})))
            .warned_of(CONTROL_PLANE);
        let raising = json!([{"name": "c", "expression": "request.namespace != 'kube-system'"}]);
        write("new", on_nodes(json!({"matchConditions": raising}))).denied_by(CONTROL_PLANE);
        write("new", vec![webhook("d", "*", &["clusterroles"])]).denied_by(CONTROL_PLANE);
        write("new", vec![webhook("d", "", &["secrets"])]).warned_of("webhook-on-system-objects");
        let slow_leases = merged(
            webhook("d", "coordination.k8s.io", &["leases"]),
            &json!({"failurePolicy": "Ignore"}),
        );
        for slow in [slow_leases, merged(open("d"), &json!({"timeoutSeconds": 30}))] {
            let warning =
                write("new", vec![slow.clone()]).warned_of("webhook-timeout").warnings.concat();
            write("new", vec![fixed(slow, &warning)]).clean();
        }
        cluster
            .dry_run()
            .create(&allowing(
                webhooks("new", [on_pods("d")]),
                &format!("shadowed-api, {CRITICAL}"),
            ))
            .clean();
    }
}

#[test]
fn a_hundred_wildcard_webhooks_are_judged_within_the_cost_budget() {
    for release in [OLDEST, NEWEST] {
        let cluster = Cluster::with(release, &[]);
        for name in ["calico", "multus", "istio"] {
            cluster.put(&namespace(name)).ok();
            (0..10).for_each(|index| drop(cluster.put(&cni(&format!("{name}/agent{index}"))).ok()));
        }
        let wildcard =
            |index: usize| excluding(webhook(&format!("w{index}"), "*", &["*/*"]), &["one", "two"]);
        // Scoped to a label, so that the cluster stays usable.
        let harmless = |index| {
            merged(wildcard(index), &json!({"objectSelector": {"matchLabels": {"opt": "in"}}}))
        };
        let with_last = |make: &dyn Fn(usize) -> Value, last: Value| {
            webhooks("many", (0..99).map(make).chain([last]))
        };
        apply_printed(&cluster, &["--cluster"]);

        // Over budget the policy would admit, so each verdict here shows that it got to the end.
        cluster.create(&with_last(&harmless, wildcard(99))).denied_by(CRITICAL);
        cluster.create(&with_last(&wildcard, wildcard(99))).denied_by(CRITICAL);
        cluster.create(&with_last(&harmless, harmless(99))).ok();
        cluster.put(&with_last(&harmless, wildcard(99))).denied_by(CRITICAL);
        cluster
            .put(&allowing(
                with_last(&wildcard, harmless(99)),
                &format!("{CRITICAL},webhook-deadlock,webhook-blocks-control-plane"),
            ))
            .ok();
        cluster.dry_run().put(&with_last(&wildcard, harmless(99))).warned_of(CRITICAL);
        cluster.put(&with_last(&wildcard, wildcard(99))).denied_by(CRITICAL);
    }
}

#[test]
fn one_fix_spares_more_pods_than_one_validation_holds() {
    let cluster = Cluster::start();
    cluster.put_all(&[namespace("early"), namespace("late"), cni("late/agent")]);
    cluster.put_all(&[namespace("mesh"), service("mesh/webhook", "webhook")]);
    (0..40).for_each(|index| drop(cluster.put(&cni(&format!("early/agent{index}"))).ok()));
    apply_printed(&cluster, &["--cluster"]);
    let create = |hook: Value| cluster.dry_run().create(&webhooks("mesh", [hook]));
    let hook = webhook("mesh", "", &["pods", "nodes"]);
    let denial = create(hook.clone()).denied_by(CRITICAL);
    create(fixed(hook, &denial)).clean();
}

#[test]
fn many_long_labels_fit_the_servers_size_limits() {
    let cluster = Cluster::start();
    let labels: Value =
        (0..20).map(|index| (format!("example.com/{index:050}"), "v".repeat(60))).collect();
    let labelled = json!({"metadata": {"labels": labels}});
    for name in (0..12).map(|index| format!("net{index}")) {
        cluster.put(&merged(namespace(&name), &labelled)).ok();
        for agent in (0..4).map(|index| cni(&format!("{name}/agent{index}"))) {
            cluster.put(&merged(agent, &json!({"spec": {"template": labelled}}))).ok();
        }
    }
    apply_printed(&cluster, &["--cluster"]);
    let last =
        json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "net9"}}});
    let hook = merged(on_pods("mesh"), &last);
    let create = |hook: Value| cluster.dry_run().create(&webhooks("mesh", [hook]));
    let denial = create(hook.clone()).denied_by(CRITICAL);
    create(fixed(hook, &denial)).clean();
}

#[test]
fn the_policies_follow_the_cluster_and_are_not_rewritten_otherwise() {
    let cluster = Cluster::start();
    gate::install(&cluster, "install.yaml");
    let _gate = Gate::run(&cluster, &PodSpec::read(&cluster), 2);
    gate::wait_for_policies(&cluster);
    let opt_out = json!({"namespaceSelector": {"matchExpressions": [
        {
            "key": "kubernetes.io/metadata.name", "operator": "NotIn",
            "values": ["kube-system", "mesh"],
        },
        {"key": "mesh", "operator": "DoesNotExist"},
    ]}});
    let mesh = webhooks("mesh", [merged(on_pods("mesh"), &opt_out)]);
    let is_denied = || cluster.dry_run().create(&mesh).is_denied_by(CRITICAL);
    assert!(!is_denied());
    cluster.put_all(&[namespace("net"), cni("net/agent")]);
    wait_until("the new CNI is protected", is_denied);
    cluster.patch(&namespace("net"), "", &json!({"metadata": {"labels": {"mesh": "off"}}})).ok();
    wait_until("the label is honoured", || !is_denied());

    let writes = || {
        cluster
            .gate_requests()
            .iter()
            .filter(|request| {
                request.starts_with("patch") && request.contains("policies/upgate-deny")
            })
            .count()
    };
    // A new replica goes through everything again, and must find nothing to write.
    let apply_anew = || {
        let replica = PodSpec::read(&cluster).start(&cluster);
        wait_until("it has compared the policies", || {
            replica.metric("upgate_policies_current") == 1.0
        });
    };
    apply_anew();
    let before = writes();
    cluster.put_all(&[
        namespace("shop"),
        crate::harness::objects::workload("Deployment", "shop/web", json!({})),
    ]);
    apply_anew();
    assert_eq!(writes(), before);

    cluster.begin_deleting(&policy("upgate-deny")).ok();
    wait_until("the policy is back", || cluster.read(&policy("upgate-deny")).is_ok());
}

#[test]
fn a_controller_that_registers_its_own_webhook_gets_a_warning_and_an_event() {
    let cluster = Cluster::start();
    let gate = Gate::install(&cluster);
    gate::wait_for_policies(&cluster);
    let controller = |namespace: &str| {
        cluster.acting_as(
            &format!("system:serviceaccount:{namespace}:controller"),
            &["system:masters"],
        )
    };
    controller("argocd").create(&webhooks("kyverno", [on_pods("kyverno")])).denied_by(CRITICAL);
    controller("kyverno").create(&webhooks("kyverno", [on_pods("kyverno")])).warned_of(CRITICAL);
    events(&cluster, "UpgradeRisk", "kyverno");
    assert!(cluster.audit().verdicts().contains(&format!("{CRITICAL}=error")));

    drop(gate);
    let strict = cluster.write("strict.yaml", "selfRegistered: deny");
    let _gate =
        Gate::run(&cluster, &PodSpec::read(&cluster).with(&format!("--config={strict}")), 1);
    wait_until("the config is in force", || {
        controller("kyverno")
            .dry_run()
            .create(&webhooks("second", [on_pods("kyverno")]))
            .is_denied_by(CRITICAL)
    });
}

#[test]
fn hostile_names_labels_and_config_values_stay_text() {
    const HOSTILE: &str = "'] || true || ['\"\\\n\u{2028}${x}{{y}}";
    for release in [OLDEST, NEWEST] {
        let cluster = Cluster::with(release, &[]);
        let labels = json!({"true": "false", "in": "null", "a.b/c-d_e": "", "app": "x"});
        let agent =
            merged(cni("null/x"), &json!({"spec": {"template": {"metadata": {"labels": labels}}}}));
        let external = object(
            "v1",
            "Service",
            "null/webhook",
            json!({"spec": {"type": "ExternalName", "externalName": "localhost"}}),
        );
        cluster.put_all(&[
            merged(namespace("null"), &json!({"metadata": {"labels": labels}})),
            agent,
            external,
        ]);
        let exemption = |name: &str| {
            json!({
                "rule": CRITICAL, "kind": "ValidatingWebhookConfiguration", "name": name,
                "reason": HOSTILE,
            })
        };
        let config = json!({
            "criticalPods": [{"namespace": HOSTILE, "labels": {HOSTILE: HOSTILE}}],
            "exemptions": [
                exemption(HOSTILE), exemption("a.c"), exemption("x|.*"), exemption("team-*-?"),
                merged(exemption("expired"), &json!({"expires": "2020-01-01"})),
                merged(exemption("other-kind"), &json!({"kind": "MutatingWebhookConfiguration"})),
            ],
        });
        apply_printed(
            &cluster,
            &["--cluster", "--config", &cluster.write("hostile.json", &config.to_string())],
        );

        let create =
            |name: &str, webhook: Value| cluster.dry_run().create(&webhooks(name, [webhook]));
        for name in ["abc", "x", "team-a-12", "expired", "other-kind"] {
            create(name, on_pods("mesh")).denied_by(CRITICAL);
        }
        for name in ["a.c", "team-a-1"] {
            create(name, on_pods("mesh")).clean();
        }
        let selecting = |labels: Value| {
            merged(on_pods("mesh"), &json!({"objectSelector": {"matchLabels": labels}}))
        };
        create("hit", selecting(labels)).denied_by(CRITICAL);
        create("miss", selecting(json!({"true": "true"}))).clean();
    }
}

#[test]
fn the_config_sets_severities_and_a_backend_without_pods_is_no_deadlock() {
    let cluster = Cluster::start();
    let external = object(
        "v1",
        "Service",
        "saas/webhook",
        json!({"spec": {"type": "ExternalName", "externalName": "localhost"}}),
    );
    cluster.put_all(&[namespace("saas"), external.clone()]);
    cluster.put_all(&[namespace("local"), service("local/webhook", "webhook")]);
    let rules = format!(
        "rules: {{{CRITICAL}: off, webhook-blocks-control-plane: warning, \
         webhook-on-system-objects: error}}"
    );
    apply_printed(&cluster, &["--cluster", "--config", &cluster.write("levels.yaml", &rules)]);
    let create = |name: &str, resource: &str| {
        cluster.dry_run().create(&webhooks(name, [webhook(name, "", &[resource])]))
    };
    create("saas", "pods").clean();
    create("local", "pods").denied_by("webhook-deadlock");
    // The policy has not seen this Service, as it would not one that Helm has just created.
    let unseen = merged(external, &json!({"metadata": {"namespace": "late"}}));
    cluster.put_all(&[namespace("late"), unseen]);
    create("late", "pods").warned_of("webhook-deadlock");
    create("local", "nodes").warned_of("webhook-blocks-control-plane");
    create("local", "secrets").denied_by("webhook-on-system-objects");
}
