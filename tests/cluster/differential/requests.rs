//! The requests that an upgrade makes, written out apart from upgate's own table.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::harness::{
    client::{Client, collection, location},
    cluster::Cluster,
    objects::{self, cni, merged, namespace, object, pod, workload},
};

pub const CRITICAL_PODS: &str = "webhook-blocks-critical-pods";
pub const DEADLOCK: &str = "webhook-deadlock";
pub const CONTROL_PLANE: &str = "webhook-blocks-control-plane";
pub const SYSTEM_OBJECTS: &str = "webhook-on-system-objects";
const RBAC: &str = "rbac.authorization.k8s.io";

pub struct Request {
    /// The rule that stands for blocking it.
    pub rule: &'static str,
    client: Client,
    method: &'static str,
    path: String,
    body: Value,
}

impl Request {
    pub fn is_blocked(&self) -> bool {
        let content_type = if self.method == "PATCH" {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let answer = self.client.send(self.method, &self.path, content_type, Some(&self.body));
        let is_blocked = answer.body.contains("failed calling webhook")
            || answer.body.contains("resulted in error");
        // Creating what exists is reviewed before it is refused.
        assert!(
            is_blocked || answer.is_ok() || answer.status == 409,
            "{} {}: {answer:?}",
            self.method,
            self.path
        );
        is_blocked
    }
}

struct Plan<'a> {
    cluster: &'a Cluster,
    requests: Vec<Request>,
}

impl Plan<'_> {
    fn add(
        &mut self,
        rule: &'static str,
        client: &Client,
        method: &'static str,
        path: String,
        body: &Value,
    ) {
        self.requests.push(Request {
            rule,
            client: client.dry_run(),
            method,
            path,
            body: body.clone(),
        });
    }

    fn create(&mut self, rule: &'static str, client: &Client, object: &Value) {
        self.add(rule, client, "POST", collection(object), object);
    }

    fn update(&mut self, rule: &'static str, client: &Client, object: &Value, subresource: &str) {
        if !self.cluster.read(object).is_ok() {
            self.cluster.create(object).ok();
        }
        self.add(rule, client, "PATCH", location(object) + subresource, &json!({}));
    }

    fn write(&mut self, rule: &'static str, client: &Client, object: &Value) {
        self.create(rule, client, object);
        self.update(rule, client, object, "");
    }

    fn user(&self, name: &str, groups: &[&str]) -> Client {
        self.cluster.acting_as(name, &[groups, &["system:masters"]].concat())
    }

    fn pod(&mut self, rule: &'static str, name: &str, labels: Value) {
        let (controller, scheduler) = (
            self.user("system:kube-controller-manager", &[]),
            self.user("system:kube-scheduler", &[]),
        );
        let pod = pod(name, labels);
        self.cluster.create(&pod).ok();
        let kubelet = self.user("system:node:node", &["system:nodes"]);
        if rule == DEADLOCK {
            self.update(rule, &kubelet, &pod, "/status");
        } else {
            self.update(CONTROL_PLANE, &kubelet, &pod, "/status");
            self.add(
                CONTROL_PLANE,
                &kubelet,
                "DELETE",
                location(&pod),
                &json!({"dryRun": ["All"]}),
            );
        }
        self.create(rule, &controller, &pod);
        self.add(
            rule,
            &scheduler,
            "POST",
            location(&pod) + "/binding",
            &object("v1", "Binding", name, json!({"target": {"name": "node"}})),
        );
    }

    fn control_plane(&mut self, kubelet: &Client) {
        let (manager, server) =
            (self.user("system:kube-controller-manager", &[]), self.user("system:apiserver", &[]));
        let labelled = |labels: Value| json!({"metadata": {"labels": labels}});
        let node = object(
            "v1",
            "Node",
            "node",
            labelled(json!({"kubernetes.io/os": "linux", "kubernetes.io/hostname": "node"})),
        );
        self.create(CONTROL_PLANE, kubelet, &node);
        self.update(CONTROL_PLANE, &manager, &node, "");
        self.update(CONTROL_PLANE, kubelet, &node, "/status");
        self.write(
            CONTROL_PLANE,
            kubelet,
            &object("storage.k8s.io/v1", "CSINode", "node", json!({"spec": {"drivers": []}})),
        );

        let lease =
            |name, labels| object("coordination.k8s.io/v1", "Lease", name, labelled(labels));
        self.write(CONTROL_PLANE, kubelet, &lease("kube-node-lease/node", json!({})));
        self.write(
            CONTROL_PLANE,
            &manager,
            &lease("kube-system/kube-controller-manager", json!({})),
        );
        let scheduler = self.user("system:kube-scheduler", &[]);
        self.write(CONTROL_PLANE, &scheduler, &lease("kube-system/kube-scheduler", json!({})));
        let identity = json!({"apiserver.kubernetes.io/identity": "kube-apiserver"});
        self.update(SYSTEM_OBJECTS, &server, &lease("kube-system/apiserver-1", identity), "");

        let request = rcgen::CertificateParams::default()
            .serialize_request(&rcgen::KeyPair::generate().unwrap())
            .unwrap();
        let spec = json!({
            "request": BASE64_STANDARD.encode(request.pem().unwrap()),
            "signerName": "example.com/node", "usages": ["client auth"],
        });
        let csr = object(
            "certificates.k8s.io/v1",
            "CertificateSigningRequest",
            "node",
            json!({"spec": spec}),
        );
        self.create(CONTROL_PLANE, kubelet, &csr);
        let joining = self.user("system:bootstrap:abcdef", &["system:bootstrappers"]);
        self.create(CONTROL_PLANE, &joining, &csr);
        self.update(CONTROL_PLANE, &manager, &csr, "/approval");
        self.update(CONTROL_PLANE, &manager, &csr, "/status");

        let access = json!({"user": "u", "nonResourceAttributes": {"path": "/", "verb": "get"}});
        for (api_version, kind, spec) in [
            ("authentication.k8s.io/v1", "TokenReview", json!({"token": "t"})),
            ("authorization.k8s.io/v1", "SubjectAccessReview", access),
        ] {
            self.create(
                CONTROL_PLANE,
                kubelet,
                &json!({"apiVersion": api_version, "kind": kind, "spec": spec}),
            );
        }
        let token = "/api/v1/namespaces/kube-system/serviceaccounts/add-on/token";
        self.add(CONTROL_PLANE, &manager, "POST", token.into(), &json!({"spec": {}}));
        let review = json!({"user": "u", "nonResourceAttributes": {"path": "/", "verb": "get"}});
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": review,
        });
        self.create(CONTROL_PLANE, &manager, &review);
    }

    /// What an API server of 1.31, or else of 1.35, writes as it starts.
    fn startup(&mut self, target: &str) {
        let server = self.user("system:apiserver", &[]);
        let written: &[_] = match target {
            "1.31" => &[
                ("ClusterRole", "system:kube-scheduler"),
                ("Role", "kube-system/system::leader-locking-kube-scheduler"),
                ("RoleBinding", "kube-system/system::leader-locking-kube-controller-manager"),
            ],
            _ => &[("ClusterRole", "system:node")],
        };
        for (kind, name) in written {
            let role = object(&format!("{RBAC}/v1"), kind, name, json!({}));
            self.update(CONTROL_PLANE, &server, &role, "");
        }
    }

    fn installer(&self) -> Client {
        self.user("system:serviceaccount:kube-system:installer", &[])
    }

    fn critical_namespace(&mut self, kubelet: &Client, space: &str, pod_name: &str) {
        let (admin, name) = (self.installer(), format!("{space}/add-on"));
        let plain = |api_version, kind| object(api_version, kind, &name, json!({}));
        let mut held = vec![
            plain("v1", "ServiceAccount"),
            workload("DaemonSet", &name, json!({})),
            self.cluster.read(&namespace(space)).json(),
        ];
        if space == "kube-system" {
            held.extend([plain("v1", "Secret"), plain("rbac.authorization.k8s.io/v1", "Role")]);
        }
        for object in held {
            self.write(
                SYSTEM_OBJECTS,
                &admin,
                &merged(object, &json!({"metadata": {"resourceVersion": null, "uid": null}})),
            );
        }
        self.add(
            CONTROL_PLANE,
            kubelet,
            "POST",
            location(&plain("v1", "ServiceAccount")) + "/token",
            &json!({"spec": {}}),
        );
        let eviction = object("policy/v1", "Eviction", &format!("{space}/{pod_name}"), json!({}));
        self.add(
            SYSTEM_OBJECTS,
            &admin,
            "POST",
            format!("/api/v1/namespaces/{space}/pods/{pod_name}/eviction"),
            &eviction,
        );
    }
}

/// Sets up a CNI in `net`, DNS in `kube-system` and the webhook's backend in `hook`.
pub fn prepare(cluster: &Cluster, target: &str) -> Vec<Request> {
    let labelled =
        |name, labels: Value| merged(namespace(name), &json!({"metadata": {"labels": labels}}));
    cluster.put_all(&[
        labelled("net", json!({"tier": "infra"})),
        labelled("hook", json!({"inject": "on"})),
        cni("net/agent"),
        workload(
            "Deployment",
            "kube-system/dns",
            json!({"template": {"spec": {"priorityClassName": "system-cluster-critical"}}}),
        ),
        workload("Deployment", "hook/webhook", json!({})),
        objects::service("hook/webhook", "webhook"),
    ]);
    let mut plan = Plan { cluster, requests: Vec::new() };
    let kubelet = plan.user("system:node:node", &["system:nodes"]);
    plan.pod(
        CRITICAL_PODS,
        "net/agent",
        json!({"app": "agent", "controller-revision-hash": "1", "pod-template-generation": "1"}),
    );
    plan.pod(CRITICAL_PODS, "kube-system/dns", json!({"app": "dns", "pod-template-hash": "1"}));
    plan.pod(CRITICAL_PODS, "kube-system/plain", json!({}));
    plan.pod(DEADLOCK, "hook/webhook", json!({"app": "webhook", "pod-template-hash": "1"}));
    plan.control_plane(&kubelet);
    plan.critical_namespace(&kubelet, "kube-system", "dns");
    plan.critical_namespace(&kubelet, "net", "agent");
    plan.startup(target);
    plan.write(
        SYSTEM_OBJECTS,
        &plan.installer(),
        &object(&format!("{RBAC}/v1"), "ClusterRole", "add-on", json!({})),
    );
    plan.requests
}
