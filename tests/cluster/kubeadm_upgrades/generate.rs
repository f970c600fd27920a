//! Ordinary policies and webhooks, on each sort of write that kubeadm's upgrade needs.

use serde_json::{Value, json};

use crate::harness::objects::{ADMISSION, excluding, merged, object, webhook, webhooks};

pub struct Case {
    pub name: String,
    pub objects: Vec<Value>,
}

/// A name, the operation, group and resource, and what a write must satisfy.
type Demand = (&'static str, [&'static str; 3], &'static str);

const RBAC: &str = "rbac.authorization.k8s.io";
const HAS_LIMITS: &str = "object.spec.template.spec.containers.all(c, has(c.resources.limits))";
const HAS_OWNER: &str = "has(object.metadata.labels) && 'owner' in object.metadata.labels";
const PLAIN_NAME: &str = "!object.metadata.name.startsWith('kubeadm:')";

/// In the order in which an upgrade meets them. From the fifth on, the control plane is upgraded.
const DEMANDS: [Demand; 11] = [
    ("job-limits", ["CREATE", "batch", "jobs"], HAS_LIMITS),
    (
        "no-job-pods",
        ["CREATE", "", "pods"],
        "!has(object.metadata.labels) || !('job-name' in object.metadata.labels)",
    ),
    (
        "no-host-path",
        ["CREATE", "", "pods"],
        "!has(object.spec.volumes) || object.spec.volumes.all(v, !has(v.hostPath)) \
         || object.metadata.ownerReferences.exists(o, o.kind == 'DaemonSet')",
    ),
    (
        "protected-pods",
        ["DELETE", "", "pods"],
        "!has(oldObject.metadata.labels) || !('tier' in oldObject.metadata.labels)",
    ),
    ("daemon-set-owner", ["UPDATE", "apps", "daemonsets"], HAS_OWNER),
    ("deployment-owner", ["CREATE", "apps", "deployments"], HAS_OWNER),
    ("service-owner", ["UPDATE", "", "services"], HAS_OWNER),
    ("config-owner", ["CREATE", "", "configmaps"], HAS_OWNER),
    ("account-owner", ["UPDATE", "", "serviceaccounts"], HAS_OWNER),
    ("role-names", ["CREATE", RBAC, "roles"], PLAIN_NAME),
    ("binding-names", ["UPDATE", RBAC, "clusterrolebindings"], PLAIN_NAME),
];

/// `denier` is the `clientConfig` of a backend that denies all it is sent. `narrowed` changes the
/// policy's constraints, or the webhook.
fn case(name: &str, demand: Demand, denier: Option<&Value>, narrowed: Value) -> Case {
    let (_, [operation, group, resource], expression) = demand;
    let rules = json!([{
        "operations": [operation], "apiGroups": [group], "apiVersions": ["*"],
        "resources": [resource],
    }]);
    let objects = if let Some(denier) = denier {
        let conditions = json!([{"name": "breaks-it", "expression": format!("!({expression})")}]);
        let fields =
            json!({"rules": rules, "matchConditions": conditions, "failurePolicy": "Ignore"});
        let mut own = merged(merged(webhook(name, "", &[]), &fields), &narrowed);
        own["clientConfig"] = denier.clone();
        vec![webhooks(name, [own])]
    } else {
        let constraints = merged(json!({"resourceRules": rules}), &narrowed);
        let spec =
            json!({"matchConstraints": constraints, "validations": [{"expression": expression}]});
        let binding = json!({"policyName": name, "validationActions": ["Deny"]});
        vec![
            object(ADMISSION, "ValidatingAdmissionPolicy", name, json!({"spec": spec})),
            object(ADMISSION, "ValidatingAdmissionPolicyBinding", name, json!({"spec": binding})),
        ]
    };
    Case { name: name.into(), objects }
}

pub fn fatal(denier: &Value) -> Vec<Case> {
    let mut random = fastrand::Rng::with_seed(1);
    let of_demand =
        |demand: Demand| case(demand.0, demand, random.bool().then_some(denier), json!({}));
    let in_system = |kind: &str, name: &str, spec: Value| Case {
        name: name.into(),
        objects: vec![object("v1", kind, &format!("kube-system/{name}"), json!({"spec": spec}))],
    };
    let level =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    let level = vec![object("v1", "Namespace", "kube-system", level)];
    let others = [
        in_system("ResourceQuota", "processors", json!({"hard": {"requests.cpu": "10"}})),
        in_system(
            "LimitRange",
            "least",
            json!({"limits": [{"type": "Pod", "min": {"cpu": "50m"}}]}),
        ),
        Case { name: "kube-system".into(), objects: level },
    ];
    others.into_iter().chain(DEMANDS.map(of_demand)).collect()
}

/// The same demands, each narrowed in one way.
pub fn harmless(denier: &Value) -> Vec<Case> {
    let mut random = fastrand::Rng::with_seed(2);
    let narrow = |mut demand: Demand| {
        let name = format!("harmless-{}", demand.0);
        let mut narrowed = json!({});
        let way = random.usize(..if demand.1[2].starts_with("cluster") { 3 } else { 4 });
        match way {
            0 => narrowed = json!({"objectSelector": {"matchLabels": {"checked": "true"}}}),
            1 => demand.2 = "request.userInfo.username != 'mallory'",
            2 => {}
            _ => narrowed = excluding(narrowed, &["kube-system", "kube-public"]),
        }
        let mut case = case(&name, demand, (way != 2 && random.bool()).then_some(denier), narrowed);
        if way == 2 {
            case.objects[1]["spec"]["validationActions"] = json!(["Warn"]);
        }
        case
    };
    let mut cases = Vec::from(DEMANDS.map(narrow));
    for (name, write) in [
        // kubeadm's Service has a fixed address, so its creation fails before admission.
        ("new-services", ["CREATE", "", "services"]),
        ("secrets", ["UPDATE", "", "secrets"]),
        ("stateful-sets", ["CREATE", "apps", "statefulsets"]),
    ] {
        cases.push(case(&format!("harmless-{name}"), (name, write, HAS_OWNER), None, json!({})));
    }
    cases
}
