//! Each platform's own commands, and how often it rolls its nodes.

use super::*;
use crate::{
    snapshot::cloud::{CloudPool, CloudState, ManagedAddon},
    testing::observing,
};

const EKS_POOL: &str = "eks.amazonaws.com/nodegroup";

/// On 1.31, with two nodes that have `label`.
fn platform(server: &str, label: &str) -> Snapshot {
    let mut snapshot = on_release(31, &Cluster::of("ab", "1", &node_on(31, label)));
    snapshot.git_version = Some(server.into());
    snapshot
}

fn eks(addons: Vec<ManagedAddon>) -> Snapshot {
    let cloud = CloudState {
        provider: "EKS".into(),
        cluster: "shop's".into(),
        place: vec!["--region".into(), "eu-west-1".into()],
        pool_label: EKS_POOL.into(),
        pools: vec![CloudPool { name: "web".into(), ..CloudPool::default() }],
        addons,
        ..CloudState::default()
    };
    observing(platform("v1.31.0-eks-1", &format!("{EKS_POOL}: web")), cloud)
}

fn of_the_platform(report: &Report) -> Vec<String> {
    commands(report).into_iter().filter(|command| !command.starts_with("upgate ")).collect()
}

#[test]
fn the_commands_have_the_names_that_the_cloud_gave() {
    let coredns = ManagedAddon {
        name: "coredns".into(),
        version: "v1".into(),
        listed_for: vec![KubeVersion(31)],
        default_versions: [(KubeVersion(32), "v2".into())].into(),
        default_listed_for: [(KubeVersion(32), vec![KubeVersion(31), KubeVersion(32)])].into(),
        ..ManagedAddon::default()
    };
    let name = crate::text::shell_word("shop's");
    let expected = [
        format!(
            "update-addon --cluster-name {name} --addon-name coredns --addon-version v2 \
             --resolve-conflicts PRESERVE"
        ),
        format!("update-cluster-version --name {name} --kubernetes-version 1.32"),
        format!(
            "update-nodegroup-version --cluster-name {name} --nodegroup-name web \
             --kubernetes-version 1.32"
        ),
    ];
    assert_eq!(
        of_the_platform(&plan_to(32, &eks(vec![coredns]), "")),
        expected.map(|command| format!("aws eks {command} --region eu-west-1"))
    );
}

#[test]
fn a_cloud_that_was_not_asked_leaves_placeholders_and_gke_lets_nodes_lag_by_two() {
    let gke = platform("v1.31.0-gke.1", "cloud.google.com/gke-nodepool: web");
    let report = plan_to(34, &gke, "");
    assert_eq!(upgrades(&report), ["1.32", "1.33", "web 1.33", "1.34", "web 1.34"]);
    assert_eq!(
        of_the_platform(&report)[0],
        "gcloud container clusters upgrade CLUSTER --master --cluster-version 1.32 --project \
         PROJECT --location LOCATION"
    );
}

#[test]
fn nodes_that_their_manager_takes_along_roll_at_each_hop() {
    let report = plan_to(33, &platform("v1.31.0-eks-1", "karpenter.sh/nodepool: spot"), "");
    assert_eq!(upgrades(&report), ["1.32", "spot 1.32", "1.33", "spot 1.33"]);
    assert!(of_the_platform(&report).iter().all(|line| line.contains("update-cluster-version")));

    let report = plan_to(32, &platform("v1.31.0", "node.openshift.io/os_id: rhcos"), "");
    assert_eq!(
        of_the_platform(&report),
        ["oc adm upgrade channel stable-4.19", "oc adm upgrade --to-latest"]
    );
}
