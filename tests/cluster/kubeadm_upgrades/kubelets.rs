//! The harms that only a kubelet can show, and their cures.

use serde_json::json;

use super::{deploy, error_of, lose_a_secret, reconfigure, secret, wait_ready};
use crate::harness::{
    kubeadm::{Kubeadm, node::PAUSE},
    wait_for, wait_until,
};

#[test]
#[ignore = "needs root"]
fn a_lost_secret_a_dropped_gate_flag_or_volume_does_what_upgate_says() {
    let cluster = Kubeadm::start(&["1.32", "1.33", "1.34"], 2);
    let (first, second) = (&cluster.nodes[1], &cluster.nodes[2]);
    let finding = |rule| wait_for("upgate reports it", || error_of(&cluster, rule)).to_string();
    let events = || cluster.kubectl(&["get", "events"], "").stdout;

    lose_a_secret(&cluster);
    assert!(finding("pod-cannot-start").contains("Secret default/password does not exist"));
    cluster.drain(first, 20).fails_with("disruption budget");
    assert!(events().contains(r#"secret "password" not found"#));
    cluster.put(&secret()).ok();
    cluster.drain(first, 100).ok();
    assert_eq!(error_of(&cluster, "pod-cannot-start"), None);
    cluster.kubectl(&["uncordon", &first.name], "").ok();

    first.run("git init -q /opt/repository").ok();
    let with_volume = |volume| {
        let mounts = json!([{"name": "code", "mountPath": "/code"}]);
        let containers = json!([{"name": "main", "image": PAUSE, "volumeMounts": mounts}]);
        json!({"nodeName": first.name, "containers": containers, "volumes": [volume]})
    };
    let cloned = json!({"name": "code", "gitRepo": {"repository": "/opt/repository"}});
    deploy(&cluster, "cloned", 1, with_volume(cloned));
    wait_ready(&cluster, "cloned");
    assert!(finding("removed-feature").contains("gitRepo"));
    cluster.install_packages("1.33");
    first.restart_kubelet();
    cluster.finish(first, "1.33");
    cluster.kubectl(&["delete", "pod", "-l", "app=cloned"], "").ok();
    wait_until("the volume is refused", || events().contains("git-repo volume plugin"));
    deploy(&cluster, "cloned", 1, with_volume(json!({"name": "code", "emptyDir": {}})));
    wait_ready(&cluster, "cloned");

    cluster.install_packages("1.32");
    reconfigure(&cluster, 2, "config.yaml", "/^featureGates:/a\\  AppArmor: true");
    wait_until("upgate reports the gate", || finding("removed-feature").contains("AppArmor"));
    cluster.install_packages("1.33");
    second.restart_kubelet();
    wait_until("the kubelet exits", || second.kubelet_log().contains("unrecognized feature gate"));
    let flag = r#"s/="/="--register-schedulable=true /"#;
    second.run(&format!("sed -i '{flag}' /var/lib/kubelet/kubeadm-flags.env")).ok();
    second.run("sed -i /AppArmor/d /var/lib/kubelet/config.yaml").ok();
    cluster.finish(second, "1.33");

    // No API shows a kubelet's flags, so the report can only name them.
    let report = cluster.upgate(&["audit", "--target-version", "1.34"], "").stdout;
    assert!(report.contains("--register-schedulable"), "{report}");
    cluster.install_packages("1.34");
    second.restart_kubelet();
    wait_until("the kubelet exits", || second.kubelet_log().contains("unknown flag"));
    second.run("sed -i 's/--register-schedulable=true//' /var/lib/kubelet/kubeadm-flags.env").ok();
    cluster.finish(second, "1.34");
}
