//! Which writes are triggers, for which cluster and which version, and how they are answered.

use serde_json::{Value, json};

use super::{
    answer::{Case, RULE},
    decide::{Decision, HoldVerdict, NoVerdict},
    request::HoldRequest,
    subject::{HeldCluster, WorkloadCluster},
    summary::AuditSummary,
    triggers::Trigger,
    version::{WantedVersion, of_kubernetes},
};
use crate::{
    finding::report::Report,
    k8s::{
        identity::{Kind, ObjectRef},
        version::KubeVersion,
    },
    rules,
    testing::{assert_reports, for_all, mutations_of, settings},
};

const ROWS: &str = "triggers:
- {group: core.gardener.cloud, resource: shoots, field: spec.kubernetes.version}
- {group: a.example, resource: locals, field: spec.to, cluster: this}";

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// `place` is `RESOURCE.GROUP NAMESPACE/NAME`. The result is `SUBJECT: FROM to TARGET`, or empty.
fn trigger(place: &str, old: &str, new: &str) -> String {
    let (resource, id) = place.split_once(' ').unwrap();
    let (resource, group) = resource.split_once('.').unwrap();
    let (namespace, name) = id.split_once('/').unwrap();
    let mut object = yaml(new);
    object["metadata"]["name"] = name.into();
    let review = json!({"request": {
        "uid": "1",
        "kind": {"group": group, "version": "v1", "kind": "Any"},
        "resource": {"group": group, "version": "v1", "resource": resource},
        "namespace": namespace,
        "object": object,
        "oldObject": yaml(old),
    }});
    let request =
        HoldRequest::parse(review.to_string().as_bytes(), &settings(ROWS).triggers).unwrap();
    let Some((Trigger { subject, before, wanted }, _)) = request.trigger else {
        return String::new();
    };
    let target = match wanted {
        WantedVersion::Version(version) => KubeVersion::of(&version).unwrap().to_string(),
        WantedVersion::NextRelease => "the next".into(),
        WantedVersion::Unreadable(text) => format!("{text}?"),
    };
    let before = before.map_or("?".into(), |before| KubeVersion::of(&before).unwrap().to_string());
    format!("{subject}: {before} to {target}")
}

#[test]
fn a_managed_cluster_is_upgraded_by_an_update_and_is_never_this_one() {
    for (resource, template) in [
        ("clusters.cluster.x-k8s.io", "spec: {topology: {version: V}}"),
        ("clusters.provisioning.cattle.io", "spec: {kubernetesVersion: V}"),
        ("shoots.core.gardener.cloud", "spec: {kubernetes: {version: V}}"),
    ] {
        let [old, new] =
            ["v1.33.4", "v1.34.1+rke2r1"].map(|to| template.replace(": V", &format!(": {to}")));
        let place = format!("{resource} team/prod");
        assert_eq!(trigger(&place, &old, &new), "cluster team/prod: 1.33 to 1.34");
        assert_eq!([trigger(&place, "null", &new), trigger(&place, &new, &new)], ["", ""]);
    }
}

#[test]
fn a_control_plane_counts_for_its_cluster_unless_a_topology_writes_it() {
    let upgrade = |metadata: &str| {
        let place = "kubeadmcontrolplanes.controlplane.cluster.x-k8s.io team/cp";
        let new = format!("{{metadata: {{{metadata}}}, spec: {{version: v1.34.0}}}}");
        trigger(place, "spec: {version: v1.33.0}", &new)
    };
    let owner = "ownerReferences: [{kind: Cluster, name: prod}]";
    assert_eq!(upgrade(owner), "cluster team/prod: 1.33 to 1.34");
    assert_eq!(upgrade("labels: {cluster.x-k8s.io/cluster-name: prod}"), upgrade(owner));
    assert_eq!(upgrade(&format!("{owner}, labels: {{topology.cluster.x-k8s.io/owned: ''}}")), "");
    assert_eq!(upgrade(""), "");
}

#[test]
fn rancher_upgrades_an_imported_cluster_from_its_management_cluster() {
    let made = "objectset.rio.cattle.io/owner";
    let made =
        format!("{made}-gvk: provisioning.cattle.io/v1, {made}-namespace: team, {made}-name: prod");
    for (name, config, annotations, expected) in [
        ("c-x7k2p", "k3sConfig", "", "cluster fleet-default/c-x7k2p: 1.33 to 1.34"),
        ("c-m-x7k2p", "rke2Config", &made, "cluster team/prod: 1.33 to 1.34"),
        ("local", "rke2Config", "", "this cluster: 1.33 to 1.34"),
    ] {
        let [old, new] = ["v1.33.4+a", "v1.34.1+a"].map(|version| {
            format!(
                "{{metadata: {{annotations: {{{annotations}}}}}, \
                 spec: {{{config}: {{kubernetesVersion: {version}}}}}, \
                 status: {{version: {{gitVersion: v1.33.4+a}}}}}}"
            )
        });
        let place = format!("clusters.management.cattle.io /{name}");
        assert_eq!(trigger(&place, &old, &new), expected);
        // As it imports a cluster, Rancher notes the version that runs there.
        assert_eq!(trigger(&place, "{}", &old), "");
    }
}

#[test]
fn openshift_may_name_only_an_image() {
    let status = "status: {desired: {version: 4.20.1, image: now}, \
                  availableUpdates: [{version: 4.21.0, image: 'r@sha256:a'}], \
                  conditionalUpdates: [{release: {version: 4.22.0, image: 'r@sha256:b'}}]}";
    for (update, expected) in [
        ("version: 4.21.0", "this cluster: 1.33 to 1.34"),
        ("image: 'r@sha256:a'", "this cluster: 1.33 to 1.34"),
        ("image: 'r@sha256:b', version: ''", "this cluster: 1.33 to 1.35"),
        ("image: 'mirror:5000/ocp-release:4.21.2-x86_64'", "this cluster: 1.33 to 1.34"),
        ("image: 'r@sha256:c'", "this cluster: 1.33 to r@sha256:c?"),
        ("version: 5.0.1", "this cluster: 1.33 to 1.36"),
        ("image: now", ""),
        ("", ""),
    ] {
        let new = format!("spec: {{desiredUpdate: {{{update}}}}}\n{status}");
        let place = "clusterversions.config.openshift.io /version";
        assert_eq!(trigger(place, status, &new), expected, "{update}");
    }
}

#[test]
fn only_plans_that_upgrade_kubernetes_count() {
    let plan = |image: &str, version: &str, latest: &str| {
        let spec = json!({"upgrade": {"image": image}, "version": version});
        json!({"spec": spec, "status": {"latestVersion": latest}}).to_string()
    };
    let of = |old: &str, new: &str| trigger("plans.upgrade.cattle.io system-upgrade/a", old, new);
    let k3s = "rancher/k3s-upgrade";
    let upgrade = "this cluster: ? to 1.34";
    assert_eq!(of("null", &plan("mirror:5000/rke2-upgrade:x@sha256:0", "v1.34.1", "")), upgrade);
    assert_eq!(of("null", &plan("elemental/os-upgrade", "v1.34.1", "")), "");
    assert_eq!(of("null", &plan(k3s, "", "")), "");
    assert_eq!(of(&plan(k3s, "", ""), &plan(k3s, "", "v1.34.1-k3s1")), upgrade);
    // The controller copies a pinned version into the status.
    assert_eq!(of(&plan(k3s, "v1.34.1+k3s1", ""), &plan(k3s, "v1.34.1+k3s1", "v1.34.1-k3s1")), "");

    let k0s = "spec: {commands: [{airgapupdate: {version: v1.35.0}}, \
               {k0supdate: {version: v1.34.1+k0s.0}}]}";
    assert_eq!(trigger("plans.autopilot.k0sproject.io /autopilot", "null", k0s), upgrade);
    assert_eq!(trigger("plans.autopilot.k0sproject.io /other", "null", k0s), "");
    assert_eq!(trigger("locals.a.example tools/a", "null", "spec: {to: '1.34'}"), upgrade);
}

#[test]
fn kubeadm_shows_only_by_its_job() {
    let job = |id: &str| trigger(&format!("jobs.batch {id}"), "null", "{}");
    assert_eq!(job("kube-system/upgrade-health-check-x7k2p"), "this cluster: ? to the next");
    assert_eq!([job("default/upgrade-health-check-1"), job("kube-system/backup")], ["", ""]);
}

#[test]
fn a_damaged_review_is_refused_or_read() {
    const REVIEW: &str = r#"{"request":{"uid":"1","kind":{"group":"","version":"v1","kind":"C"},
        "resource":{"group":"config.openshift.io","version":"v1","resource":"clusterversions"},
        "object":{"spec":{"desiredUpdate":{"image":"a:4.21.0"}},"status":{"history":[{}]}}}}"#;
    let padded = REVIEW.replace("[{}]", &format!("[{}{{}}]", "{},".repeat(500_000)));
    assert!(HoldRequest::parse(padded.as_bytes(), &[]).unwrap().trigger.is_some());
    for_all(mutations_of(REVIEW), |bytes| {
        if let Err(cause) = HoldRequest::parse(&bytes, &[]) {
            assert!(cause.contains("not an AdmissionReview"), "{cause}");
        }
    });
}

#[test]
fn each_answer_says_what_holds_the_upgrade_and_how_to_go_on() {
    let subject = HeldCluster::Workload(WorkloadCluster::new("team", "prod", None));
    let wanted = WantedVersion::read("v1.35.0", of_kubernetes).unwrap();
    let kind = Kind::new("cluster.x-k8s.io/v1beta2", "Cluster");
    let case = Case {
        trigger: &Trigger { subject, before: None, wanted },
        object: &ObjectRef::namespaced(kind, "team", "prod"),
        is_creation: false,
    };
    let verdict = |errors: &[&'static str], age| {
        let errors = errors.iter().map(|&rule| (rule.into(), rule)).collect();
        let unchecked = ["scheduling".into()].into();
        Ok(HoldVerdict {
            summary: AuditSummary { errors, unchecked, ..AuditSummary::default() },
            age,
        })
    };
    let upgrade = |verdict| Decision::Upgrade(Some(KubeVersion(35)), verdict);
    let hold = |age| upgrade(verdict(&["pdb-blocks-drain"], age));
    let old = Some(jiff::SignedDuration::from_secs(90));
    let risks = vec!["addon-unsupported", "pod-cannot-schedule", "pod-cannot-schedule"];
    let unchecked = ["scheduling".into()].into();
    let summary = AuditSummary { risks, unchecked, ..AuditSummary::default() };
    let answers = [
        case.answer(upgrade(Ok(HoldVerdict { summary, age: None })), None),
        case.answer(upgrade(Err(NoVerdict::ReleaseBeforeTables)), None),
        case.answer(hold(None), None),
        case.answer(hold(old), Some("dry-run mode")),
        case.answer(upgrade(verdict(&[], old)), None),
        case.answer(upgrade(Err(NoVerdict::StillRunning)), None),
        case.answer(upgrade(Err(NoVerdict::UnreadableVersion("a\nb".into()))), None),
        case.answer(Decision::Patch(verdict(&["pdb-overlap"], None)), None),
        case.answer(Decision::Unasked(NoVerdict::Unreachable), None),
        Some(case.overridden("the annotation")),
    ];
    let answers = answers.map(Option::unwrap);
    let shown = answers.each_ref().map(|answer| {
        let response = answer.review("1")["response"].take();
        let warnings = response["warnings"].as_array().into_iter().flatten();
        let lines = warnings.chain([&response["status"]["message"]]).filter_map(Value::as_str);
        let text = lines.collect::<Vec<_>>().join("\n");
        format!("== {:?}, allowed: {}\n{text}", answer.outcome, response["allowed"])
    });
    insta::assert_snapshot!("answers", shown.join("\n"));

    let report = |decision| Report {
        findings: Vec::from_iter(case.answer(decision, None).map(|answer| answer.finding)),
        ..Report::default()
    };
    assert_reports(rules::named(RULE).unwrap(), &report(hold(None)), &report(Decision::Free));
}
