//! What is asked, and what the answers are reduced to.

use jiff::civil::date;
use serde_json::json;

use super::{Command, Fixture, aks, eks, gke};
use crate::{
    cluster::cloud::CloudDepth,
    k8s::version::KubeVersion,
    knowledge::{
        platform_table::Strategy,
        pool_settings::{
            AtDrainLimit::{self, DeletesPods, Fails},
            DrainLimit,
            NodeCount::{self, Nodes, Percent, PercentRoundedDown},
        },
    },
    snapshot::cloud::{CloudCondition, CloudPool, CloudState},
};

fn whole(fixture: &Fixture) -> CloudState {
    let asked = fixture.ask();
    assert_eq!(asked.gap_lines(), [""; 0]);
    let state = asked.state.unwrap();
    assert!(!serde_json::to_string(&state).unwrap().contains("not kept"));
    state
}

fn surge_and_unavailable(pool: &CloudPool) -> (NodeCount, NodeCount) {
    (pool.settings.surge.unwrap(), pool.settings.unavailable.unwrap())
}

fn taints(pool: &CloudPool) -> Vec<String> {
    let taints = pool.settings.taints.iter().flatten();
    taints.map(|taint| format!("{}={}:{}", taint.key, taint.value, taint.effect)).collect()
}

fn ranges(pool: &CloudPool) -> Vec<String> {
    let ranges = pool.address_ranges.iter();
    ranges.map(|range| format!("{} free, {} a node", range.free, range.per_node)).collect()
}

fn after(minutes: u64, then: AtDrainLimit) -> Option<DrainLimit> {
    Some(DrainLimit::After { seconds: minutes * 60, then })
}

fn variable<'a>(command: &'a Command, name: &str) -> Option<&'a str> {
    command.get_envs().find(|(key, _)| *key == name)?.1?.to_str()
}

#[test]
fn only_an_entry_that_a_clouds_program_wrote_is_recognised() {
    let is_recognised = |fixture: Fixture| fixture.question(CloudDepth::Pools).is_some();
    assert!([eks(), gke(), aks()].into_iter().all(is_recognised));

    let wrapped = json!({
        "command": "aws-vault",
        "args": ["exec", "prod", "--", "aws", "eks", "get-token", "--cluster-name", "shop"],
    });
    assert!(!is_recognised(Fixture { plugin: wrapped, ..eks() }));
    assert!(!is_recognised(Fixture { plugin: json!(null), ..eks() }));
    assert!(!is_recognised(Fixture { plugin: json!(null), ..gke() }));
    assert!(!is_recognised(Fixture { cluster_name: "connectgateway_a_global_b", ..gke() }));
    assert!(!is_recognised(Fixture { user_name: "admin", ..aks() }));
}

#[test]
fn eks_is_asked_with_the_entrys_profile_in_the_clusters_region() {
    let asked = eks().ask();
    let ending = " --output=json --region=us-east-2";
    let lines = asked.lines();
    assert_eq!(
        Vec::from_iter(lines.iter().map(|line| line.strip_suffix(ending).unwrap())),
        [
            "aws ec2 describe-subnets --filters=Name=subnet-id,\
             Values=subnet-0aaaaaaaaaaaaaaa1,subnet-0bbbbbbbbbbbbbbb2",
            "aws eks describe-addon --cluster-name=shop --addon-name=coredns",
            "aws eks describe-addon-versions --addon-name=coredns",
            "aws eks describe-cluster --name=shop",
            "aws eks describe-cluster-versions",
            "aws eks describe-nodegroup --cluster-name=shop --nodegroup-name=general",
            "aws eks describe-nodegroup --cluster-name=shop --nodegroup-name=jobs",
            "aws eks list-addons --cluster-name=shop",
            "aws eks list-insights --cluster-name=shop",
            "aws eks list-nodegroups --cluster-name=shop",
        ]
    );
    assert!(asked.calls.iter().all(|call| variable(call, "AWS_PROFILE") == Some("production")));

    let of_eksctl = Fixture { cluster_name: "shop.us-east-1.eksctl.io", ..eks() };
    assert!(of_eksctl.ask().lines().iter().all(|line| line.ends_with("--region=us-east-1")));
}

#[test]
fn a_role_is_assumed_once_and_its_credentials_are_in_no_argument() {
    let role = "arn:aws:iam::123456789012:role/auditor";
    let asked = eks().with_arguments(&["--profile=base", "--role", role]).ask();
    let (first, rest) = asked.calls.split_first().unwrap();
    let first = super::line_of(first);
    assert!(first.starts_with(&format!("aws sts assume-role --role-arn={role} ")), "{first}");
    assert!(first.ends_with("--profile=base"), "{first}");
    assert_eq!(rest.len(), 10);
    for call in rest {
        assert_eq!(variable(call, "AWS_SECRET_ACCESS_KEY"), Some("made-up-secret"));
        assert_eq!(variable(call, "AWS_PROFILE"), Some("base"));
        let line = super::line_of(call);
        assert!(!line.contains("made-up") && !line.contains("--profile"), "{line}");
    }
}

#[test]
fn status_asks_only_about_the_cluster_and_its_pools() {
    let calls = |fixture: Fixture| fixture.ask_with(CloudDepth::Pools, |_| None).calls.len();
    assert_eq!([eks(), gke(), aks()].map(calls), [4, 1, 1]);
}

#[test]
fn eks_gives_its_node_groups() {
    let state = whole(&eks());
    let [general, jobs] = &state.pools[..] else { panic!("{state:?}") };
    assert_eq!(surge_and_unavailable(general), (Nodes(2), Nodes(0)));
    assert_eq!(general.settings.labels.as_ref().unwrap().get("team"), Some("shop"));
    assert_eq!(general.settings.zones.as_deref().unwrap(), ["us-east-2a", "us-east-2b"]);
    assert_eq!(general.settings.max_nodes, Some(12));
    assert_eq!(general.settings.autoscaler_groups, ["eks-general-1"]);
    assert_eq!(ranges(general), ["200 free, 1 a node", "7 free, 1 a node"]);
    assert!(general.trouble.is_none() && !general.has_custom_image);

    assert_eq!(surge_and_unavailable(jobs), (Nodes(0), Percent(50)));
    assert_eq!(taints(jobs), ["jobs=:NoExecute"]);
    assert!(jobs.has_custom_image && jobs.release == Some(KubeVersion(32)));
    let trouble = jobs.trouble.as_ref().unwrap();
    assert_eq!(trouble.condition, CloudCondition::Broken);
    assert_eq!(
        trouble.to_string(),
        "DEGRADED (\"IamNodeRoleNotFound: The node role is gone: see \
         https://help.example/roles?***\")"
    );
}

#[test]
fn a_launch_that_once_failed_does_not_prove_that_the_next_will() {
    let code = "/nodegroup/health/issues/0/code";
    let fixture = eks().editing("--nodegroup-name=jobs", code, json!("AsgInstanceLaunchFailures"));
    let trouble = whole(&fixture).pools[1].trouble.clone().unwrap();
    assert_eq!(trouble.condition, CloudCondition::Impaired);
}

#[test]
fn eks_gives_its_addons_opinions_and_dates_in_either_spelling() {
    let state = whole(&eks());
    assert_eq!(state.control_plane_addresses.unwrap().free, 207);
    assert_eq!(state.addons[0].listed_for, [KubeVersion(33)]);
    assert_eq!(state.addons[0].default_versions[&KubeVersion(34)], "v1.12.3-eksbuild.1");
    let checks = Vec::from_iter(state.opinions.iter().map(|opinion| &opinion.check));
    assert_eq!(checks, ["kube-proxy version skew"]);
    assert_eq!(state.offered.unwrap(), [33, 34].map(KubeVersion));
    assert_eq!(state.support[&KubeVersion(33)].extended_ends, Some(date(2027, 7, 29)));
    assert_eq!(state.support[&KubeVersion(34)].standard_ends, Some(date(2026, 12, 2)));
    assert_eq!(state.has_extended_support, Some(false));
}

#[test]
fn a_subnet_that_was_not_described_is_no_shortage() {
    let state = whole(&eks().editing("ec2 describe-subnets", "/Subnets/0/SubnetId", json!("x")));
    assert!(state.control_plane_addresses.is_none() && state.pools[0].address_ranges.is_empty());
    assert_eq!(state.pools[0].settings.zones, None);
}

#[test]
fn gke_is_asked_as_the_plugins_account_and_is_known_by_any_of_its_endpoints() {
    let fixture = gke().with_arguments(&["--impersonate_service_account=ci@retail.example"]);
    assert_eq!(
        fixture.ask().lines()[0],
        "gcloud container clusters describe shop --project=retail-1 --location=us-west1 \
         --format=json --impersonate-service-account=ci@retail.example"
    );
    for server in ["https://192.0.2.8", "https://gke-abc.us-west1.gke.example"] {
        assert!(Fixture { server, ..gke() }.ask().state.is_some(), "{server}");
    }
}

#[test]
fn gke_gives_its_pools() {
    let state = whole(&gke());
    let [general, gpu, data, burst, untouched] = &state.pools[..] else { panic!("{state:?}") };
    assert_eq!(surge_and_unavailable(general), (Nodes(2), Nodes(0)));
    assert_eq!(general.settings.max_nodes, Some(10));
    assert!(
        general.settings.autoscaler_groups[0].ends_with("/instanceGroups/gke-shop-general-grp")
    );
    assert_eq!(ranges(general), ["256 free, 256 a node"]);

    // A zero is left out, so this surge is none, and not the default.
    assert_eq!(surge_and_unavailable(gpu), (Nodes(0), Nodes(1)));
    assert_eq!(gpu.settings.drain_limit, after(10, DeletesPods));
    assert_eq!(gpu.settings.max_nodes, Some(0));
    assert_eq!(taints(gpu), ["gpu=yes:NoSchedule"]);
    assert_eq!(gpu.trouble.as_ref().unwrap().condition, CloudCondition::Impaired);

    assert_eq!(surge_and_unavailable(data), (Percent(100), Nodes(0)));
    assert_eq!(data.settings.batch, Some(PercentRoundedDown(30)));
    assert_eq!(data.settings.cordons_first, Some(true));
    assert_eq!(data.settings.drain_limit, after(30, DeletesPods));

    assert_eq!(burst.settings.strategy, Some(Strategy::None));
    assert_eq!(surge_and_unavailable(untouched), (Nodes(1), Nodes(0)));
    assert_eq!(state.support[&KubeVersion(33)].extended_ends, Some(date(2027, 6, 3)));
    assert_eq!(state.has_extended_support, Some(true));
}

#[test]
fn aks_is_found_by_its_address_and_a_leading_dash_stays_in_its_value() {
    let lines = aks().ask().lines();
    assert_eq!(
        lines[..2],
        [
            "az aks get-upgrades --resource-group=-shop_rg --name=shop --output=json \
             --subscription=made-up",
            "az aks list --output=json --subscription=made-up",
        ]
    );
}

#[test]
fn aks_gives_its_pools() {
    let state = whole(&aks());
    let [general, windows, spot] = &state.pools[..] else { panic!("{state:?}") };
    assert_eq!(surge_and_unavailable(general), (Percent(33), Nodes(0)));
    assert!(general.can_do_without_surge);
    assert_eq!(general.settings.drain_limit, after(30, Fails));
    assert_eq!(general.settings.zones.as_deref().unwrap(), ["eastus-1", "eastus-2"]);
    assert_eq!(ranges(general), ["25 free, 21 a node"]);

    assert_eq!(surge_and_unavailable(windows), (Nodes(0), Nodes(2)));
    assert_eq!(windows.settings.drain_limit, after(90, Fails));
    assert_eq!(taints(windows), ["os=windows:NoSchedule", "old=:NoExecute"]);
    assert_eq!(windows.image.as_deref(), Some("Windows2022"));
    let trouble = windows.trouble.as_ref().unwrap();
    assert_eq!(trouble.to_string(), "Failed (\"The quota is used up.\")");

    assert_eq!(spot.settings.surge, None);
    assert_eq!(state.offered.unwrap(), [33, 34].map(KubeVersion));
    assert!(!state.skips_validation);
}

#[test]
fn an_overlay_takes_one_address_for_each_node() {
    let overlay =
        aks().editing("aks list", "/1/networkProfile/networkPluginMode", json!("overlay"));
    assert_eq!(ranges(&whole(&overlay).pools[0]), ["25 free, 1 a node"]);
}

#[test]
fn a_forced_upgrade_counts_until_its_date() {
    let until = "/1/upgradeSettings/overrideSettings/until";
    let state = whole(&aks().editing("aks list", until, json!("2999-01-01T00:00:00+00:00")));
    assert!(state.skips_validation);
    assert_eq!(state.pools[0].settings.drain_limit, after(30, DeletesPods));
}
