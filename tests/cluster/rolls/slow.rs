//! The audit's verdicts against real rolls of clusters that are too large for a search, and against
//! rolls by the steps of each cloud.

use std::{collections::BTreeMap, ops::Range};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    case::Strategy,
    generate,
    oracle::Score,
    real::{OnStall, Rolls, space_of},
};
use crate::harness::nodes::Nodes;

const CASES_PER_SERVER: usize = 10;
/// Each seed has a server of its own.
const USUAL_SEEDS: Range<u64> = 101..103;
const CRAMPED_SEEDS: Range<u64> = 201..203;
const CASES_PER_PLATFORM: usize = 30;

/// What the audit would say of one case's cluster alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Safe,
    AtRisk,
    DoNotUpgrade,
}

fn verdict(findings: &[Value]) -> Verdict {
    let of_finding = |finding: &Value| match &finding["doubt"] {
        _ if finding["severity"] == "error" => Verdict::DoNotUpgrade,
        Value::Null => Verdict::Safe,
        _ => Verdict::AtRisk,
    };
    findings.iter().map(of_finding).max().unwrap_or(Verdict::Safe)
}

#[test]
#[ignore = "`make oracle` runs it"]
fn verdicts_on_large_clusters_agree_with_real_rolls() {
    let mut stalled: BTreeMap<Verdict, usize> = BTreeMap::new();
    let mut finished: BTreeMap<Verdict, usize> = BTreeMap::new();
    for seed in USUAL_SEEDS.chain(CRAMPED_SEEDS) {
        let cluster = Nodes::cluster();
        let mut rng = Rng::with_seed(seed);
        let generate =
            if USUAL_SEEDS.contains(&seed) { generate::large_case } else { generate::cramped_case };
        let cases = (0..CASES_PER_SERVER).map(|_| generate(&mut rng));
        let rolls = Rolls::prepare(&cluster, cases.collect());
        let findings = rolls.audit();
        let failed = rolls.roll(&mut rng, OnStall::Stop);
        for (at, case) in rolls.cases.iter().enumerate() {
            let verdict = verdict(&findings[at]);
            let (counts, expected) = match failed[at].is_empty() {
                true => (&mut finished, Verdict::Safe),
                false => (&mut stalled, Verdict::DoNotUpgrade),
            };
            *counts.entry(verdict).or_default() += 1;
            println!("{seed}:{} {verdict:?}, and failed: {:?}", space_of(at), failed[at]);
            if verdict != expected {
                let messages =
                    Vec::from_iter(findings[at].iter().map(|finding| &finding["message"]));
                println!("  {}\n  {case:?}", json!(messages));
            }
        }
    }
    println!(
        "Clusters that stalled or lost pods: {stalled:?}\nClusters that finished: {finished:?}"
    );
    assert_eq!(stalled.get(&Verdict::Safe), None);
    assert_eq!(finished.get(&Verdict::DoNotUpgrade), None);
    assert!(finished.get(&Verdict::AtRisk).unwrap_or(&0) * 5 <= finished.values().sum::<usize>());
    assert!(!stalled.is_empty() && !finished.is_empty());
}

fn roll_platform(seed: u64, strategies: &[Strategy]) {
    let mut score = Score::default();
    score.add_rolls(seed, |rng| {
        (0..CASES_PER_PLATFORM).map(|_| generate::platform_case(rng, strategies)).collect()
    });
    println!("{score:#?}");
    score.assert_meets_the_standard();
}

#[test]
#[ignore = "`make oracle` runs it"]
fn verdicts_agree_with_the_steps_of_eks() {
    let usual = Strategy::Eks { at_once: 1 };
    roll_platform(301, &[usual, usual, Strategy::Eks { at_once: 2 }, Strategy::EksMinimal]);
}

#[test]
#[ignore = "`make oracle` runs it"]
fn verdicts_agree_with_the_steps_of_gke() {
    let surging = |surge, unavailable| Strategy::Gke { surge, unavailable };
    let ways = [surging(1, 0), surging(1, 0), surging(0, 1), surging(1, 1), Strategy::GkeBlueGreen];
    roll_platform(302, &ways);
}

#[test]
#[ignore = "`make oracle` runs it"]
fn verdicts_agree_with_the_steps_of_aks() {
    roll_platform(303, &[1, 1, 2, 0].map(|surge| Strategy::Aks { surge }));
}
