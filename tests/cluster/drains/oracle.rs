//! The audit's verdicts against real drains, and then the printed commands against a second one.

use std::{collections::BTreeMap, time::Duration};

use serde_json::{Value, json};

use super::{
    case::{Case, Change, Kind, Neighbour},
    generate,
    guards::Guard,
    rollout::{Outcome, Rollout},
};
use crate::harness::{is_sweep, nodes::Nodes, process::run};

const SWEEP_SEEDS: std::ops::Range<u64> = 1..3;
const CASES_PER_SEED: usize = 240;

/// A case, and what the drain is known to do to it.
fn known_cases() -> Vec<(Case, Outcome)> {
    use Outcome::{Returned, Stalled, Vanished};
    let after = |change| Case::ordinary([change]);
    let quota = |hard: Value| Change::Quota(json!({"hard": hard}));
    let under = |budget: Value| Case { budgets: vec![budget], ..Case::ordinary([]) };
    let beside = |neighbour, budget| Case { neighbour: Some(neighbour), ..under(budget) };
    let of_kind = |kind, replicas, case| Case { kind, replicas, ..case };
    let unguarded = |change| Case { budgets: Vec::new(), ..after(change) };
    let (one, restricted) = (|| json!({"maxUnavailable": 1}), || Change::Enforce("restricted"));
    let default_request = json!({"type": "Container", "defaultRequest": {"cpu": "100m"}});
    let growing = [quota(json!({"requests.cpu": "150m"})), Change::LimitRange(default_request)];
    let mut cases = vec![
        (Case::ordinary([]), Returned),
        (after(restricted()), Stalled),
        (unguarded(restricted()), Vanished),
        (of_kind(Kind::DaemonSet, 1, unguarded(restricted())), Vanished),
        (after(quota(json!({"pods": 2}))), Returned),
        (of_kind(Kind::StatefulSet, 2, after(quota(json!({"pods": 1})))), Stalled),
        (after(quota(json!({"requests.cpu": 1}))), Stalled),
        (of_kind(Kind::StatefulSet, 3, Case::ordinary(growing)), Stalled),
        (after(Change::LimitRange(json!({"type": "Pod", "min": {"cpu": "50m"}}))), Stalled),
        (after(Change::DeletePriorityClass), Stalled),
        (of_kind(Kind::ReplicaSet, 2, after(Change::DeleteServiceAccount)), Stalled),
        (of_kind(Kind::ReplicationController, 2, after(Change::DeleteRuntimeClass)), Stalled),
        (under(json!({"maxUnavailable": 0})), Stalled),
        (Case { budgets: vec![one(), one()], ..Case::ordinary([]) }, Stalled),
        (Case { unready: 2, ..Case::ordinary([]) }, Stalled),
        (Case { unready: 1, ..Case::ordinary([]) }, Stalled),
        (beside(Neighbour::Job, one()), Stalled),
        (beside(Neighbour::FinishedJob, one()), Stalled),
        (beside(Neighbour::DaemonSet, json!({"minAvailable": "50%"})), Stalled),
        (beside(Neighbour::DaemonSet, json!({"minAvailable": 2})), Returned),
        (of_kind(Kind::BarePods, 2, under(one())), Stalled),
        (of_kind(Kind::BarePods, 2, under(json!({"minAvailable": 1}))), Stalled),
        (of_kind(Kind::BarePods, 2, under(json!({"minAvailable": 2}))), Stalled),
        (Case { is_pinned: true, ..Case::ordinary([]) }, Outcome::Unplaced),
    ];
    let harmless = [Guard::ControllersOnlyPolicy, Guard::OwnedPodsPolicy, Guard::BrokenOpenWebhook];
    cases.extend(Guard::ALL.map(|guard| {
        (after(Change::Guard(guard)), if harmless.contains(&guard) { Returned } else { Stalled })
    }));
    cases
}

#[derive(Debug, Default)]
struct Score {
    outcomes: BTreeMap<Outcome, usize>,
    cured: usize,
    disagreements: usize,
}

fn commands(finding: &Value) -> Vec<&str> {
    let parts = finding["fix"].as_str().unwrap().split('`');
    parts.filter(|part| part.starts_with("kubectl ")).collect()
}

/// What is wrong with the errors that the audit gave for a case.
fn disagreement(case: &Case, outcome: Outcome, errors: &[&Value]) -> Option<&'static str> {
    let says = |text: &str| errors[0]["message"].as_str().unwrap().contains(text);
    // A finding that lists the workloads of several cases may say both.
    let is_plain = errors.len() == 1 && case.neighbour.is_none() && case.unready == 0;
    let is_plain = is_plain && errors[0]["rule"] == "pod-cannot-return";
    match outcome {
        Outcome::Returned if !errors.is_empty() => Some("a false error"),
        Outcome::Stalled | Outcome::Vanished if errors.is_empty() => Some("no error"),
        Outcome::Stalled if is_plain && !says("stalls") => Some("no word of a stall"),
        Outcome::Vanished if is_plain && !says("lose") => Some("no word of a loss"),
        _ => None,
    }
}

fn judge(cases: Vec<Case>, score: &mut Score) -> Vec<Outcome> {
    // kubectl tries again after 5 s, and a Job replaces its second pod after 20 s.
    let patience = Duration::from_secs(if is_sweep() { 30 } else { 11 });
    let cluster = Nodes::cluster();
    let rollout = Rollout::prepare(&cluster, cases);
    let audit = cluster.upgate(&["audit", "--rehearse", "--rollout", "replace", "-o", "json"], "");
    let mut errors = audit.findings();
    errors.retain(|finding| finding["severity"] == "error");
    let all = 0..rollout.cases.len();
    let errors_of: Vec<_> = all.clone().map(|case| rollout.findings_of(case, &errors)).collect();
    let is_placed = |error: &Value| errors_of.iter().any(|errors| errors.contains(&error));
    assert!(errors.iter().all(is_placed), "an error about no case: {errors:#?}");

    rollout.add_new_nodes();
    let passed: Vec<usize> = all.clone().filter(|&case| errors_of[case].is_empty()).collect();
    let outcomes = rollout.drain(&passed, patience);
    let mut disagree = |index: usize, outcome: Outcome, what: &str| {
        let (case, place) = &rollout.cases[index];
        let errors = json!(errors_of[index]);
        let name = &place.namespace;
        println!("{name}: {what}: {outcome:?}\n  {case:?}\n  {errors}");
        score.disagreements += 1;
    };
    for (index, &outcome) in outcomes.iter().enumerate() {
        *score.outcomes.entry(outcome).or_default() += 1;
        if let Some(what) = disagreement(&rollout.cases[index].0, outcome, &errors_of[index]) {
            disagree(index, outcome, what);
        }
    }

    println!("so far {:?}", score.outcomes);

    // The API server names only the first of two causes, so those cases take a second audit.
    let is_curable = |&index: &usize| {
        let (case, errors) = (&rollout.cases[index].0, &errors_of[index]);
        let has_commands = errors.iter().all(|error| !commands(error).is_empty());
        !errors.is_empty() && has_commands && case.changes.len() < 2 && !case.is_pinned
    };
    let curable: Vec<usize> = all.filter(is_curable).collect();
    for &index in &curable {
        let mut commands: Vec<&str> = errors_of[index].iter().flat_map(|it| commands(it)).collect();
        commands.sort_by_key(|command| command.contains(" delete "));
        for command in commands {
            run(cluster.command("sh").args(["-c", command]), "").ok();
        }
        rollout.wake_controllers(index);
    }
    let after = rollout.drain(&curable, Duration::ZERO);
    for index in curable {
        match after[index] {
            Outcome::Returned => score.cured += 1,
            outcome => disagree(index, outcome, "the fix did not help"),
        }
    }
    outcomes
}

#[test]
fn the_audit_predicts_real_drains_and_its_commands_end_the_harm() {
    let mut score = Score::default();
    let (mut cases, expected): (Vec<Case>, Vec<Outcome>) = known_cases().into_iter().unzip();
    let mut rng = fastrand::Rng::with_seed(0);
    let quick = |case: &Case| case.kind != Kind::Job;
    cases.extend(std::iter::repeat_with(|| generate::case(&mut rng)).filter(quick).take(15));
    let outcomes = judge(cases, &mut score);
    assert_eq!(outcomes[..expected.len()], expected);
    assert!(score.cured >= 14, "{score:#?}");
    for seed in SWEEP_SEEDS.filter(|_| is_sweep()) {
        let mut rng = fastrand::Rng::with_seed(seed);
        judge((0..CASES_PER_SEED).map(|_| generate::case(&mut rng)).collect(), &mut score);
    }
    let Score { outcomes, cured, disagreements } = score;
    println!("{} workloads: {outcomes:?}", outcomes.values().sum::<usize>());
    let unplaced = outcomes.get(&Outcome::Unplaced).unwrap_or(&0);
    println!("{unplaced} set aside, which the scheduler could not place");
    println!("{cured} drained after the printed commands; {disagreements} disagreements");
    assert_eq!(disagreements, 0);
}
