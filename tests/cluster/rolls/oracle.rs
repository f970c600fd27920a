//! The audit's verdicts against real rolls.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    case::{
        BY_HAND, Case, HOST, Strategy, Workload, cpu, name_of, on_first_node, on_label_set_by_hand,
        on_lost_label, relation, spread, with_local_volume,
    },
    generate,
    real::{OnStall, Rolls, space_of},
};
use crate::harness::{
    is_sweep,
    nodes::Nodes,
    objects::{budget, object},
};

const CASES_PER_SERVER: usize = 40;
const SWEEP_SEEDS: std::ops::Range<u64> = 1..5;

#[derive(Debug, Default)]
pub struct Score {
    clusters: BTreeMap<Strategy, usize>,
    errors_on_clean_rolls: usize,
    failed_rolls: usize,
    failed_rolls_with_error: usize,
    /// Those without an error, in which each workload that failed had got through some plays.
    failed_rolls_left_to_chance: usize,
    chances: Chances,
    /// The rest count workloads.
    failed: usize,
    failed_with_error: usize,
    failed_without_finding: usize,
    clean: usize,
    clean_with_finding: usize,
}

/// The workloads that failed in some plays and not in others.
#[derive(Debug, Default)]
struct Chances {
    failed: usize,
    /// How many should have failed, by their findings' counts of plays.
    expected: f64,
    variance: f64,
}

/// `None` unless the finding says that chance decides.
fn chance_of_failure(finding: &Value) -> Option<f64> {
    let plays = &finding["doubt"]["plays"];
    let chance = plays["failed"].as_f64()? / plays["total"].as_f64()?;
    (chance < 1.0).then_some(chance)
}

impl Score {
    /// Audits these cases on a server of their own, and then rolls them.
    pub fn add_rolls(&mut self, seed: u64, cases: impl FnOnce(&mut Rng) -> Vec<Case>) {
        let cluster = Nodes::cluster();
        let mut rng = Rng::with_seed(seed);
        let rolls = Rolls::prepare(&cluster, cases(&mut rng));
        let findings = rolls.audit();
        let failed = rolls.roll(&mut rng, OnStall::GoOn);
        for (at, case) in rolls.cases.iter().enumerate() {
            self.add(&format!("{seed}:{}", space_of(at)), case, &findings[at], &failed[at]);
        }
    }

    #[track_caller]
    pub fn assert_meets_the_standard(&self) {
        assert_eq!((self.errors_on_clean_rolls, self.failed_without_finding), (0, 0));
        assert!(
            self.failed_rolls_with_error * 10 >= self.failed_rolls * 9,
            "chance decided {} of the failed rolls that had no error",
            self.failed_rolls_left_to_chance
        );
        // A risk must not fail much more often than its finding says.
        let Chances { failed, expected, variance } = self.chances;
        assert!(failed as f64 <= (expected + 3.0 * variance.sqrt()).ceil());
        assert!(self.clean_with_finding * 10 <= self.clean);
    }

    fn add(&mut self, space: &str, case: &Case, findings: &[Value], failed: &BTreeSet<String>) {
        *self.clusters.entry(case.strategy).or_default() += 1;
        let is_error = |finding: &&Value| finding["severity"] == "error";
        let errors = usize::from(findings.iter().any(|it| is_error(&it)));
        let finding_about =
            |name: &str| findings.iter().find(|finding| finding["object"]["name"] == name);
        if failed.is_empty() {
            self.errors_on_clean_rolls += errors;
        } else {
            self.failed_rolls += 1;
            self.failed_rolls_with_error += errors;
            let is_by_chance =
                failed.iter().all(|name| finding_about(name).and_then(chance_of_failure).is_some());
            self.failed_rolls_left_to_chance += usize::from(errors == 0 && is_by_chance);
        }
        for (at, _) in case.workloads.iter().enumerate().filter(|(_, own)| own.replicas > 0) {
            let name = name_of(at);
            let finding = finding_about(&name);
            let (has_failed, has_error) =
                (failed.contains(&name), finding.filter(is_error).is_some());
            if let Some(chance) = finding.and_then(chance_of_failure) {
                self.chances.failed += usize::from(has_failed);
                self.chances.expected += chance;
                self.chances.variance += chance * (1.0 - chance);
            }
            if has_failed {
                self.failed += 1;
                self.failed_with_error += usize::from(has_error);
                self.failed_without_finding += usize::from(finding.is_none());
            } else {
                self.clean += 1;
                self.clean_with_finding += usize::from(finding.is_some());
            }
            if has_failed != has_error {
                let message = finding.map(|it| &it["message"]);
                println!("{space}/{name} failed: {has_failed}, {}\n  {case:?}", json!(message));
            }
        }
    }
}

/// Each with the start of its fix, or nothing if it rolls.
fn known_cases() -> Vec<(Case, &'static str)> {
    let case = |strategy, replicas, spec| Case {
        strategy,
        nodes: vec![(0, 8), (1, 8), (2, 8)],
        daemon_cpu: 500,
        workloads: vec![Workload { kind: "Deployment", replicas, max_unavailable: Some(1), spec }],
    };
    let in_place = |replicas, spec| case(Strategy::InPlace, replicas, spec);
    let three_zones = json!({"nodeTaintsPolicy": "Honor", "minDomains": 3});
    let zone_of_one_node = Case {
        nodes: vec![(0, 8), (0, 8), (1, 8), (1, 8), (2, 8)],
        ..in_place(21, spread("zone", json!({})))
    };
    vec![
        (zone_of_one_node, "Set nodeTaintsPolicy: Honor"),
        (in_place(6, spread("zone", json!({}))), "Set nodeTaintsPolicy: Honor"),
        (in_place(6, spread("zone", three_zones)), "Set maxSkew"),
        (in_place(6, cpu(3000)), "Before the upgrade, add 1 node like "),
        (in_place(2, relation("podAffinity", HOST, "SELF")), "Add nodes that it fits"),
        (in_place(2, on_lost_label()), "Give a node the labels"),
        (in_place(2, on_first_node()), "Select nodes by a label"),
        (case(Strategy::Replace, 1, with_local_volume()), "Upgrade the node that has its volume"),
        (case(Strategy::EksMinimal, 6, cpu(3000)), "Let the pool add new nodes"),
        (
            case(Strategy::Gke { surge: 1, unavailable: 0 }, 1, on_label_set_by_hand()),
            "Put the label",
        ),
        (case(Strategy::Aks { surge: 1 }, 6, cpu(3000)), ""),
        (in_place(3, relation("podAntiAffinity", HOST, "SELF")), ""),
        (case(Strategy::Replace, 6, cpu(3000)), ""),
    ]
}

/// Does what the fix says.
fn mend(rolls: &mut Rolls, at: usize, fix: &str) {
    let (cluster, space) = (rolls.cluster, space_of(at));
    let case = &mut rolls.cases[at];
    match fix.split(' ').next().unwrap() {
        "Set" => cluster.run_fix(fix),
        "Before" => drop(rolls.nodes.add_with(&format!("{space}-extra"), &case.node(&space, 0))),
        "Add" if fix.contains("allow 1 more pod") => {
            drop(cluster.put(&budget(&format!("{space}/w0"), json!({"maxUnavailable": 2}))).ok())
        }
        "Give" => (0..3).for_each(|node| {
            let label = json!({"metadata": {"labels": {"passing": "yes"}}});
            cluster
                .patch(&object("v1", "Node", &format!("{space}-{node}"), json!({})), "", &label)
                .ok();
        }),
        "Select" => {
            let any_host = json!({"spec": {"template": {"spec": {"nodeSelector": {HOST: null}}}}});
            cluster.patch(&case.workload(&space, 0), "", &any_host).ok();
        }
        "Let" => case.strategy = Strategy::Eks { at_once: 1 },
        "Put" => {
            let any_node =
                json!({"spec": {"template": {"spec": {"nodeSelector": {BY_HAND: null}}}}});
            cluster.patch(&case.workload(&space, 0), "", &any_node).ok();
        }
        "Upgrade" => case.strategy = Strategy::InPlace,
        _ => panic!("{fix}"),
    }
}

#[test]
fn known_rolls_fail_as_predicted_and_finish_after_the_fix() {
    let (known, mut rng) = (known_cases(), Rng::with_seed(0));
    let twins = known.iter().filter(|(_, fix)| !fix.is_empty());
    let (known, first_twin) = (Vec::from_iter(known.iter().chain(twins)), known.len());
    let generated = Vec::from_iter((0..5).map(|_| generate::case(&mut rng)));
    let cluster = Nodes::cluster();
    let mut rolls =
        Rolls::prepare(&cluster, known.iter().map(|it| it.0.clone()).chain(generated).collect());
    let before = rolls.audit();
    for (at, (_, expected)) in known.iter().enumerate() {
        let errors = before[at].iter().filter(|it| it["severity"] == "error");
        let fix = String::from_iter(errors.map(|it| it["fix"].as_str().unwrap()));
        assert!(
            fix.starts_with(expected) && fix.is_empty() == expected.is_empty(),
            "{at}: {:#?}",
            before[at]
        );
        if at >= first_twin {
            mend(&mut rolls, at, &fix);
        }
    }
    let (after, failed, mut score) =
        (rolls.audit(), rolls.roll(&mut rng, OnStall::GoOn), Score::default());
    for (at, case) in rolls.cases.iter().enumerate() {
        score.add(&space_of(at), case, &after[at], &failed[at]);
        if let Some((_, fix)) = known.get(at) {
            let must_fail = at < first_twin && !fix.is_empty();
            assert_eq!(
                [!failed[at].is_empty(), !after[at].is_empty()],
                [must_fail; 2],
                "{at}: {:#?}",
                after[at]
            );
        }
    }
    assert_eq!((score.errors_on_clean_rolls, score.failed_without_finding), (0, 0), "{score:#?}");
    if is_sweep() {
        drop(rolls);
        drop(cluster);
        sweep();
    }
}

fn sweep() {
    let mut score = Score::default();
    for seed in SWEEP_SEEDS {
        score.add_rolls(seed, |rng| (0..CASES_PER_SERVER).map(|_| generate::case(rng)).collect());
    }
    println!("{score:#?}");
    score.assert_meets_the_standard();
}
