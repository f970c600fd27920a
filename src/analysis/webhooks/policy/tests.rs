use super::{Inputs, Policy};
use crate::{
    k8s::version::KubeVersion,
    snapshot::Snapshot,
    testing::{settings, snapshot},
};

fn generated(cluster: &Snapshot, policy: Policy) -> serde_json::Value {
    let config = settings("");
    policy.generate(&Inputs::new(cluster, &config), &config)
}

fn empty_cluster(release: u32) -> Snapshot {
    let mut cluster = snapshot("");
    cluster.release = Some(KubeVersion(release));
    cluster
}

#[test]
fn the_denying_policy_of_an_empty_cluster() {
    let policy = generated(&empty_cluster(32), Policy::Deny);
    let [validation] = &policy["spec"]["validations"].as_array().unwrap()[..] else { panic!() };
    let text = |field: &str| validation[field].as_str().unwrap().replace("{'rule'", "\n{'rule'");
    insta::assert_snapshot!(format!("{}\n\n{}", text("expression"), text("messageExpression")));
}

#[test]
fn the_policies_of_an_empty_cluster_are_under_64_kb() {
    for release in 30..=35 {
        let size = |policy| generated(&empty_cluster(release), policy).to_string().len();
        let total: usize = Policy::BOTH.map(size).iter().sum();
        assert!(total < 64_000, "{total} bytes on 1.{release}");
    }
}

#[test]
fn only_a_service_that_could_serve_a_webhook_changes_the_policies() {
    let inputs = |port: u32| {
        let service = format!(
            "{{apiVersion: v1, kind: Service, metadata: {{name: a}}, \
             spec: {{selector: {{app: a}}, ports: [{{port: {port}}}]}}}}"
        );
        Inputs::new(&snapshot(&service), &settings(""))
    };
    let empty = Inputs::new(&snapshot(""), &settings(""));
    assert!(inputs(80) == empty && inputs(443) != empty);
}

/// The module's comment says why.
#[test]
fn no_policy_has_variables() {
    let config = crate::testing::settings("");
    let inputs = super::Inputs::new(&Default::default(), &config);
    let specs = super::Policy::BOTH.map(|policy| policy.generate(&inputs, &config)["spec"].take());
    assert!(specs.iter().all(|spec| spec["validations"].is_array() && spec["variables"].is_null()));
}
