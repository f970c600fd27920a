//! What a cloud says of a cluster, and the findings that follow. The API server runs 1.34.

use jiff::civil::date;
use serde_json::{Value, json};

use crate::{
    analysis::status_question::StatusQuestion,
    finding::{
        Gravity::{self, Advice, Error, Risk},
        progress::UpgradeState,
        report::Report,
    },
    k8s::{identity::Kind, version::KubeVersion},
    knowledge::pool_settings::{NodeCount, PoolSettings},
    snapshot::{
        Snapshot,
        cloud::{
            AddressRange,
            CloudCondition::{self, Broken, Busy, Impaired},
            CloudOpinion, CloudPool, CloudState, CloudTrouble, ControlPlaneAddresses, ManagedAddon,
            SupportDates,
        },
        releases::DeprecatedRequests,
    },
    testing::{audit, audit_to, observing, saved, settings, snapshot, with_objects, with_pods},
    verdict::Judge,
};

const EKS_POOL: &str = "eks.amazonaws.com/nodegroup";
const AKS_POOL: &str = "kubernetes.azure.com/agentpool";
const AKS_AGENT: &str = "
apiVersion: apps/v1
kind: DaemonSet
metadata: {namespace: kube-system, name: agent}
spec: {template: {metadata: {labels: {kubernetes.azure.com/managedby: aks}}}}
";

fn node(name: &str, pool_label: &str, zone: &str, kubelet: &str) -> Value {
    let labels = json!({pool_label: "web", "topology.kubernetes.io/zone": zone});
    let conditions = [json!({"type": "Ready", "status": "True"})];
    json!({
        "metadata": {"name": name, "labels": labels},
        "status": {"nodeInfo": {"kubeletVersion": kubelet}, "conditions": conditions},
    })
}

/// EKS, with the pool `web`.
fn cloud(change: impl FnOnce(&mut CloudPool)) -> CloudState {
    let mut pool = CloudPool { name: "web".into(), ..CloudPool::default() };
    change(&mut pool);
    CloudState {
        provider: "EKS".into(),
        cluster: "shop".into(),
        pool_label: EKS_POOL.into(),
        pools: vec![pool],
        ..CloudState::default()
    }
}

fn healthy() -> CloudState {
    cloud(|_| {})
}

/// With a node of `web` in each of the zones `a` and `b`, and ten pods of a DaemonSet on each.
fn cluster_on(kubelet: &str, cloud: CloudState) -> Snapshot {
    let nodes = ["a", "b"].map(|zone| node(zone, EKS_POOL, zone, kubelet));
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "controller": true});
    let pod = |number: usize| {
        let name = format!("pod-{number}");
        let node = ["a", "b"][number % 2];
        json!({
            "metadata": {"namespace": "shop", "name": name, "ownerReferences": [owner]},
            "spec": {"nodeName": node},
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
        })
    };
    let pods = Vec::from_iter((0..20).map(pod));
    let mut cluster = with_pods(with_objects(snapshot(""), &Kind::NODE, &nodes), &pods);
    cluster.git_version = Some("v1.34.1-eks-113cf36".into());
    observing(cluster, cloud)
}

fn audited(cloud: CloudState) -> Report {
    audit(&cluster_on("v1.34.1", cloud))
}

fn trouble(condition: CloudCondition) -> Option<CloudTrouble> {
    Some(CloudTrouble { condition, status: "ODD".into(), issues: vec!["the role is gone".into()] })
}

fn gravities(report: &Report) -> Vec<Gravity> {
    report.findings.iter().map(|finding| finding.gravity()).collect()
}

#[track_caller]
fn assert_only(report: &Report, rule: &str, gravity: Gravity, words: &str) {
    let [finding] = &report.findings[..] else { panic!("{:#?}", report.findings) };
    assert_eq!((finding.rule, finding.gravity()), (rule, gravity), "{finding}");
    assert!(finding.to_string().contains(words), "{finding}");
}

#[test]
fn the_roll_takes_the_clouds_settings() {
    let report = audited(cloud(|pool| {
        pool.settings = PoolSettings {
            source: "aws eks describe-nodegroup".into(),
            surge: Some(NodeCount::Nodes(0)),
            unavailable: Some(NodeCount::Percent(100)),
            ..PoolSettings::default()
        }
    }));
    let [roll] = &report.rollout[..] else { panic!("{:?}", report.rollout) };
    assert_eq!((roll.surge, roll.unavailable), (0, 2));
    assert!(roll.reason.contains("aws eks describe-nodegroup"), "{}", roll.reason);
}

#[test]
fn a_cloud_that_was_not_asked_is_listed_with_the_way_to_ask_it() {
    let mentions_az = |objects| {
        let mut unchecked = audit(&snapshot(objects)).unchecked.into_iter();
        unchecked.any(|entry| entry.reason.contains("`az aks get-credentials`"))
    };
    assert_eq!([AKS_AGENT, ""].map(mentions_az), [true, false]);
}

#[test]
fn only_what_is_broken_is_an_error() {
    assert_eq!(gravities(&audited(healthy())), []);
    for (condition, gravity) in [(Broken, Error), (Impaired, Risk), (Busy, Risk)] {
        let report = audited(cloud(|pool| pool.trouble = trouble(condition)));
        let words = "EKS says that Pool web is ODD (\"the role is gone\").";
        assert_only(&report, "pool-will-not-roll", gravity, words);

        let report = audited(CloudState { trouble: trouble(condition), ..healthy() });
        assert_only(&report, "platform-not-upgradeable", gravity, "Cluster shop is ODD");
    }
    let empty = cloud(|pool| {
        pool.name = "spare".into();
        pool.trouble = trouble(Broken);
    });
    assert_only(&audited(empty), "pool-will-not-roll", Advice, "has no nodes now");
}

#[test]
fn status_names_a_pool_that_has_stopped_with_the_clouds_reason() {
    let status = |kubelet, of_pool, of_cluster| {
        let cloud = CloudState { trouble: of_cluster, ..cloud(|pool| pool.trouble = of_pool) };
        let cluster = saved(&cluster_on(kubelet, cloud));
        let report = Judge::new(&settings("")).status(&cluster, &StatusQuestion::default());
        let mut findings = report.findings.iter();
        let named = findings.any(|finding| finding.message.contains("the role is gone"));
        (report.progress.unwrap().state == UpgradeState::Stalled, named)
    };
    assert_eq!(status("v1.33.1", trouble(Impaired), None), (true, true));
    assert_eq!(status("v1.33.1", trouble(Impaired), trouble(Busy)), (false, true));
    assert_eq!(status("v1.33.1", trouble(Busy), None), (false, false));
    assert_eq!(status("v1.34.1", trouble(Broken), None), (false, false));
}

/// `web` with a surge of four, and so many free addresses in the zones `a`, `b` and `c`.
fn with_free_addresses(free: [u64; 3], change: impl FnOnce(&mut CloudPool)) -> Report {
    audited(cloud(|pool| {
        pool.settings.surge = Some(NodeCount::Nodes(4));
        for (zone, free) in ["a", "b", "c"].into_iter().zip(free) {
            let name = format!("subnet-{zone}");
            let zone = Some(zone.into());
            pool.address_ranges.push(AddressRange {
                name,
                zone,
                free,
                per_node: 1,
                may_serve_pods: true,
            });
        }
        change(pool);
    }))
}

#[test]
fn a_surge_needs_addresses_in_each_zone_that_has_a_node() {
    let rule = "pool-will-not-roll";
    let report = with_free_addresses([99, 0, 99], |_| {});
    assert_only(&report, rule, Error, "in subnet-b, the new nodes take 2, and 0 are free");
    assert_only(&with_free_addresses([99, 1, 99], |_| {}), rule, Risk, "fewer new nodes");
    assert_only(&with_free_addresses([99, 21, 99], |_| {}), rule, Risk, "their pods take 22");
    assert_eq!(gravities(&with_free_addresses([22, 22, 0], |_| {})), []);

    let with_fallback = with_free_addresses([99, 0, 99], |pool| pool.can_do_without_surge = true);
    assert_eq!(gravities(&with_fallback), [Risk]);
    let as_the_fix_says = with_free_addresses([99, 0, 99], |pool| {
        pool.settings.surge = Some(NodeCount::Nodes(0));
    });
    assert_eq!(gravities(&as_the_fix_says), []);
}

#[test]
fn the_control_plane_needs_addresses_too() {
    let with_free = |free| {
        let control_plane_addresses = Some(ControlPlaneAddresses { free, most_needed: 5 });
        gravities(&audited(CloudState { control_plane_addresses, ..healthy() }))
    };
    assert_eq!([0, 4, 5].map(with_free), [vec![Error], vec![Risk], vec![]]);
}

#[test]
fn a_pools_definition_shows_its_image() {
    let with_image = |name: &str, image: &str| {
        let cloud = cloud(|pool| {
            pool.name = name.into();
            pool.release = Some(KubeVersion(36));
            pool.has_custom_image = image == "CUSTOM";
            pool.image = Some(image.into());
        });
        let mut cluster = cluster_on("v1.36.1", cloud);
        cluster.release = Some(KubeVersion(36));
        audit(&cluster)
    };
    assert_only(&with_image("web", "Ubuntu2204"), "node-unsupported", Error, "image of 1.37");
    assert_only(&with_image("spare", "Ubuntu2204"), "pool-will-not-roll", Advice, "image of 1.37");
    assert_only(&with_image("web", "CUSTOM"), "pool-will-not-roll", Advice, "an image of your own");
    assert_eq!(gravities(&with_image("web", "AL2023_x86_64_STANDARD")), []);
}

#[test]
fn an_empty_pool_can_lag_too() {
    let on = |minor| {
        gravities(&audited(cloud(|pool| {
            pool.name = "spare".into();
            pool.release = Some(KubeVersion(minor));
        })))
    };
    assert_eq!([31, 32].map(on), [vec![Risk], vec![]]);
}

#[test]
fn a_release_that_is_not_offered_is_a_risk_unless_it_can_be_skipped() {
    let offering = |minor| {
        let cloud = CloudState { offered: Some(vec![KubeVersion(minor)]), ..healthy() };
        audit_to(&cluster_on("v1.34.1", cloud), KubeVersion(36))
    };
    assert_only(&offering(34), "platform-not-upgradeable", Risk, "does not offer 1.35");
    assert_eq!([35, 36].map(|minor| gravities(&offering(minor))), [[], []]);
}

#[test]
fn the_clouds_own_checks_are_its_opinion() {
    let opinion = |minor| CloudOpinion {
        check: "Add-on compatibility".into(),
        release: KubeVersion(minor),
        status: "ERROR".into(),
        reason: "One is too old.".into(),
    };
    let report = audited(CloudState { opinions: vec![opinion(35), opinion(36)], ..healthy() });
    assert_only(&report, "platform-not-upgradeable", Advice, "is ERROR for 1.35");
}

#[test]
fn a_managed_addon_is_held_against_the_clouds_list() {
    let listed_up_to = |minor: u32, target, trouble| {
        let addon = ManagedAddon {
            name: "coredns".into(),
            version: "v1".into(),
            trouble,
            listed_for: (34..=minor).map(KubeVersion).collect(),
            default_versions: [35, 36].map(|minor| (KubeVersion(minor), "v2".into())).into(),
            ..ManagedAddon::default()
        };
        let cloud = CloudState { addons: vec![addon], ..healthy() };
        audit_to(&cluster_on("v1.34.1", cloud), KubeVersion(target))
    };
    let rule = "addon-unsupported";
    assert_only(&listed_up_to(34, 35, None), rule, Risk, "listed for 1.35, such as v2");
    assert_only(&listed_up_to(35, 36, None), rule, Advice, "an earlier hop");
    assert_only(&listed_up_to(35, 35, trouble(Broken)), rule, Advice, "coredns is ODD");
    // The cloud lists nothing at all for 1.37.
    assert_eq!(gravities(&listed_up_to(36, 37, None)), []);
}

#[test]
fn the_clouds_dates_come_before_the_tables_and_extended_support_takes_a_plan() {
    let support = |has_extended_support| {
        let dates = SupportDates { standard_ends: Some(date(2030, 1, 1)), extended_ends: None };
        let support = [(KubeVersion(35), dates)].into();
        audited(CloudState { support, has_extended_support, ..healthy() }).support.unwrap()
    };
    assert_eq!(support(None).target_ends, Some(date(2030, 1, 1)));
    assert_eq!(support(None).release_ends, Some(date(2026, 12, 2)));
    assert_eq!(support(Some(true)).release_extended_ends, Some(date(2027, 12, 2)));
    assert_eq!(support(Some(false)).release_extended_ends, None);
}

#[test]
fn aks_may_refuse_after_the_use_of_a_removed_api_unless_it_is_forced() {
    let risks = |objects, skips_validation| {
        let api = ["flowcontrol.apiserver.k8s.io", "v1beta3", "flowschemas"].map(String::from);
        let mut cluster = observing(snapshot(objects), DeprecatedRequests(vec![api.into()]));
        cluster.release = Some(KubeVersion(31));
        let cloud = CloudState { skips_validation, ..CloudState::default() };
        Vec::from_iter(audit(&observing(cluster, cloud)).risks().map(|risk| risk.message.clone()))
    };
    let [risk] = &risks(AKS_AGENT, false)[..] else { panic!("not one risk") };
    assert!(risk.starts_with("AKS refuses an upgrade for 12 hours"), "{risk}");
    assert_eq!([risks(AKS_AGENT, true), risks("", false)].concat(), [""; 0]);
}

#[test]
fn a_surge_may_not_take_an_aks_pool_past_a_thousand_nodes() {
    let name = |number| format!("node-{number}");
    let nodes =
        Vec::from_iter((0..910).map(|number| node(&name(number), AKS_POOL, "a", "v1.34.1")));
    let cluster = with_objects(snapshot(""), &Kind::NODE, &nodes);
    let with_surge = |surge| {
        let cloud = cloud(|pool| pool.settings.surge = surge);
        audit(&observing(cluster.clone(), CloudState { pool_label: AKS_POOL.into(), ..cloud }))
    };
    let rule = "pool-will-not-roll";
    assert_only(&with_surge(Some(NodeCount::Nodes(91))), rule, Error, "Lower its surge to 90");
    assert_only(&with_surge(None), rule, Risk, "only AKS's default");
    assert_eq!(gravities(&with_surge(Some(NodeCount::Nodes(90)))), []);
}
