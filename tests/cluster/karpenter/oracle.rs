//! Audits generated NodePools, has the real Karpenter roll them, and compares.

use std::env;

use serde_json::{Value, json};

use super::{
    case::{Case, Change, DO_NOT_DISRUPT, Mark, OLD, RELEASE, Selects},
    generate,
    real::{Karpenter, install_crds, list},
    recorded::{BATCHES, record},
    verdict::{Outcome, Outcomes, Tally, Warned, findings_on, messages, warned},
};
use crate::harness::{cluster::Cluster, nodes::Nodes, objects::object, tools::NEWEST};

/// Karpenter's work grows with the square of the number of pools.
const BATCH_SIZE: u64 = 22;

#[test]
#[ignore = "needs UPGATE_KARPENTER and UPGATE_KARPENTER_CRDS"]
fn every_pool_that_stays_old_was_reported_and_none_that_rolls_had_an_error() {
    let batches = match env::var("UPGATE_BATCHES") {
        Ok(chosen) => chosen.split(',').map(|batch| batch.parse().unwrap()).collect(),
        Err(_) => Vec::from_iter(0..BATCHES),
    };
    let mut tally = Tally::default();
    for batch in batches {
        let seeds = batch * BATCH_SIZE..(batch + 1) * BATCH_SIZE;
        let known_wrong = tally.wrong.len();
        roll(batch, &Vec::from_iter(seeds.map(generate::case)), &mut tally);
        println!("after batch {batch}: {:?}\n{:#?}", tally.counts, &tally.wrong[known_wrong..]);
    }
    assert!(tally.wrong.is_empty(), "{:#?}", tally.wrong);
}

fn roll(batch: u64, cases: &[Case], tally: &mut Tally) {
    let cluster = Nodes::cluster();
    let nodes = Nodes::start(&cluster);
    install_crds(&cluster);
    set_up(&cluster, &nodes, cases);

    // Karpenter is stopped, so the audit sees each cluster before any of its nodes has gone.
    let saved = cluster.path("saved.json.gz");
    let audit = ["audit", "-o", "json", "--save", saved.to_str().unwrap()];
    let findings = cluster.upgate(&audit, "").findings();

    let upgrade = json!({"spec": {"template": {"metadata": {"annotations": {RELEASE: NEWEST}}}}});
    for case in cases {
        cluster.patch(&case.pool(), "", &upgrade).ok();
        if case.has_spare_pool {
            cluster.patch(&case.spare_pool(), "", &upgrade).ok();
        }
    }
    let mut karpenter = Karpenter::start(&cluster);
    karpenter.settle();

    let outcome_of = |case: &Case| (case.name.clone(), outcome(&cluster, &nodes, case));
    let outcomes = Outcomes::from_iter(cases.iter().map(outcome_of));
    tally.add(&outcomes, &findings);
    if env::var_os("UPGATE_RECORD").is_some() {
        record(batch, &saved, &outcomes);
    }
    tally.wrong.extend(misnamed_by_status(&cluster, cases));
    if batch == BATCHES - 1 {
        tally.wrong.extend(left_by_fixes(&cluster, &mut karpenter, cases));
    }
}

fn set_up(cluster: &Cluster, nodes: &Nodes<'_>, cases: &[Case]) {
    let mut karpenter = Karpenter::start(cluster);
    cluster.create(&object("karpenter.kwok.sh/v1alpha1", "KWOKNodeClass", "spare", json!({}))).ok();
    cases.iter().for_each(|case| cluster.put_all(&case.objects()));
    let all_run = || cases.iter().all(|case| has_all_pods(nodes, case));
    karpenter.run_until("the pods run", all_run);

    for case in cases {
        let members = members(cluster, case);
        if case.selects == Selects::LabelSetByHand {
            let selector = format!("--selector=case={}", case.name);
            cluster.kubectl(&["label", "nodes", &selector, "by-hand=yes"], "").ok();
            let pod = json!({"spec": {"nodeSelector": {"by-hand": "yes"}}});
            cluster.patch(&case.deployment(), "", &json!({"spec": {"template": pod}})).ok();
        }
        if case.mark == Mark::Node {
            let name = members[0]["metadata"]["name"].as_str().unwrap();
            cluster
                .kubectl(&["annotate", "node", name, &format!("{DO_NOT_DISRUPT}=true")], "")
                .ok();
        }
        cluster.patch(&case.pool(), "", &case.restrictions(members.len())).ok();
        if case.change == Change::ClassDeleted {
            cluster.delete(&case.class());
        }
        if case.has_spare_pool {
            cluster.create(&case.spare_pool()).ok();
        }
    }
    karpenter.settle();
    assert!(all_run(), "{:#?}", nodes.pods());

    drop(karpenter);
    for case in cases {
        cluster.patch(&case.pool(), "", &case.drifting_change()).ok();
    }
}

fn members(cluster: &Cluster, case: &Case) -> Vec<Value> {
    list(cluster, &format!("/api/v1/nodes?labelSelector=case%3D{}", case.name))
}

fn has_old_node(cluster: &Cluster, case: &Case) -> bool {
    members(cluster, case).iter().any(|node| node["metadata"]["annotations"][RELEASE] == OLD)
}

fn has_all_pods(nodes: &Nodes<'_>, case: &Case) -> bool {
    let pods = nodes.pods_in(&case.name);
    let running = pods.iter().filter(|pod| pod.app == "web" && pod.is_running());
    running.count() == case.replicas as usize && pods.iter().all(|pod| pod.phase != "Pending")
}

fn outcome(cluster: &Cluster, nodes: &Nodes<'_>, case: &Case) -> Outcome {
    let obstacles = case.obstacles();
    if !has_old_node(cluster, case) && has_all_pods(nodes, case) {
        Outcome::Rolled
    } else if obstacles.is_empty() || obstacles.iter().any(|obstacle| obstacle.is_certain) {
        Outcome::Failed
    } else {
        Outcome::FailedForNow
    }
}

/// `status` must name one of the obstacles of each pool that has an old node, and no other pool.
fn misnamed_by_status(cluster: &Cluster, cases: &[Case]) -> Vec<String> {
    let findings = cluster.upgate(&["status", "--stall-after=20s", "-o", "json"], "").findings();
    let mut wrong = Vec::new();
    let mut named = 0;
    for case in cases {
        let said = messages(&findings_on(&case.name, &findings));
        let is_named = case.obstacles().iter().any(|obstacle| said.contains(obstacle.words));
        let is_old = has_old_node(cluster, case);
        named += usize::from(is_old && is_named);
        let is_right = if is_old { is_named } else { said == "[]" };
        if !is_right {
            wrong.push(format!("status says {said} of {case:?}"));
        }
    }
    println!("status names the cause of {named} pools");
    wrong
}

/// Runs the printed commands until none is left. A pool whose errors all had one must then roll.
fn left_by_fixes(cluster: &Cluster, karpenter: &mut Karpenter<'_>, cases: &[Case]) -> Vec<String> {
    let stuck = Vec::from_iter(cases.iter().filter(|case| has_old_node(cluster, case)));
    let is_runnable = |finding: &&Value| {
        finding["rule"] == "pool-will-not-roll"
            && finding["commands"][0]["effect"].as_str().is_some_and(|effect| effect != "reads")
    };
    let mut findings = cluster.audit().findings();
    // A pod can have a second obstacle behind its first.
    for _ in 0..3 {
        if !findings.iter().any(|finding| is_runnable(&finding)) {
            break;
        }
        for finding in findings.iter().filter(is_runnable) {
            cluster.run_fix(finding["fix"].as_str().unwrap());
        }
        karpenter.settle();
        findings = cluster.audit().findings();
    }
    let rolled = stuck.iter().filter(|case| !has_old_node(cluster, case)).count();
    println!("{rolled} of {} pools rolled after their printed commands", stuck.len());
    assert!(rolled > 0);

    let is_left_unexplained = |case: &&&Case| {
        let mut left = findings_on(&case.name, &findings);
        left.retain(|finding| warned(finding) > Warned::Nothing);
        has_old_node(cluster, case) && left.iter().all(is_runnable)
    };
    stuck
        .iter()
        .filter(is_left_unexplained)
        .map(|case| format!("the fixes leave {case:?}"))
        .collect()
}
