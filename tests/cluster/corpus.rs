//! Real add-ons on a real server.

use serde_json::{Value, json};

use crate::{
    api_clashes::break_openapi,
    harness::{
        backend::Backend,
        cluster::Cluster,
        corpus,
        gate::{self, Gate},
        objects::{cni, excluding, merged, namespace, stream, webhook, webhooks},
        tools::{NEWEST, OLDEST},
        wait_until,
    },
};

#[test]
#[ignore = "needs UPGATE_CORPUS"]
fn kyverno_and_reports_server_break_openapi_unless_the_gate_is_there() {
    let api_services = corpus::objects("reports-server-0.1.1-apiservices", "APIService");
    let api_services: Vec<Value> = api_services
        .into_iter()
        .map(|api| merged(api, &json!({"metadata": {"namespace": null}})))
        .collect();
    let names: Vec<&str> =
        api_services.iter().map(|api| api["metadata"]["name"].as_str().unwrap()).collect();
    let is_report =
        |crd: &Value| api_services.iter().any(|api| api["spec"]["group"] == crd["spec"]["group"]);
    let crds: Vec<Value> = corpus::objects("kyverno", "CustomResourceDefinition")
        .into_iter()
        .filter(is_report)
        .collect();
    let resource = |crd: &Value| {
        format!(
            "{}/{}/{}",
            crd["spec"]["group"],
            crd["spec"]["versions"][0]["name"],
            crd["spec"]["names"]["plural"]
        )
        .replace('"', "")
    };
    let resources: Vec<String> = crds.iter().map(resource).collect();
    assert_eq!((names.len(), crds.len()), (2, 4));

    let cluster = Cluster::start();
    let backend = Backend::start(
        &cluster,
        "reports-server/reports-server",
        &resources.iter().map(String::as_str).collect::<Vec<_>>(),
    );
    break_openapi(&cluster, &backend, &crds, &names);

    let _gate = Gate::install(&cluster);
    for api in &api_services {
        cluster.begin_deleting(api).ok();
        wait_until("the local APIService is back", || {
            cluster.read(api).json()["metadata"]["labels"].to_string().contains("automanaged")
        });
        cluster.put(api).denied_by("duplicate-openapi-path");
    }
    crds.iter().for_each(|crd| cluster.delete(crd));
    wait_until("the local APIServices are gone", || {
        api_services.iter().all(|api| cluster.read(api).status == 404)
    });
    names.iter().for_each(|name| drop(backend.register(&cluster, name)));
    for crd in &crds {
        cluster.create(crd).denied_by("duplicate-openapi-path");
    }
    cluster.restart_and_settle(&backend);
    cluster.get("/openapi/v2").ok();
}

#[test]
#[ignore = "needs UPGATE_CORPUS"]
fn no_real_crd_is_denied() {
    let crds = corpus::distinct_crds();
    assert_eq!(crds.len(), 239);
    let cluster = Cluster::start();
    let gate = Gate::install(&cluster);
    for crd in &crds {
        cluster.create(crd).clean();
    }
    assert_eq!(
        gate.first()
            .metric(r#"upgate_reviews_total{kind="CustomResourceDefinition",verdict="allowed"}"#),
        239.0
    );
}

#[test]
#[ignore = "needs UPGATE_CORPUS"]
fn only_k8tz_and_linkerd_ha_are_refused_and_only_with_the_cni_outside_kube_system() {
    let add_ons: Vec<_> = corpus::names()
        .into_iter()
        .map(|name| (corpus::objects(&name, "WebhookConfiguration"), name))
        .collect();
    for release in [OLDEST, NEWEST] {
        let cluster = Cluster::with(release, &[]);
        let _gate = Gate::install(&cluster);
        gate::wait_for_policies(&cluster);
        let refused = || -> Vec<&str> {
            let is_refused = |configurations: &Vec<Value>| {
                let by_policy = configurations.iter().any(|object| {
                    let answer = cluster.dry_run().create(object);
                    assert!(
                        answer.is_ok() || answer.is_denied_by("webhook-blocks-critical-pods"),
                        "{answer:?}"
                    );
                    !answer.is_ok()
                });
                assert_eq!(
                    cluster.upgate(&["check", "-", "--cluster"], &stream(configurations)).code,
                    i32::from(by_policy)
                );
                by_policy
            };
            add_ons
                .iter()
                .filter(|(objects, _)| !objects.is_empty() && is_refused(objects))
                .map(|(_, name)| name.as_str())
                .collect()
        };
        assert_eq!(refused(), [""; 0]);

        cluster.put_all(&[namespace("calico-system"), cni("calico-system/calico-node")]);
        let canary = webhooks(
            "canary",
            [excluding(webhook("canary", "", &["pods"]), &["kube-system", "canary"])],
        );
        wait_until("the policy knows the CNI", || !cluster.dry_run().create(&canary).is_ok());
        assert_eq!(refused(), ["k8tz", "linkerd-ha"]);
    }
}
