//! No answer, however mangled, makes a reader or the rules behind it panic or hang.

use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Fixture, aks, eks, gke};
use crate::{
    cluster::cloud::CloudDepth,
    snapshot::cloud::CloudState,
    testing::{audit, live, observing},
};

const QUICK_CASES: u64 = 300;
const SWEEP_TIME: Duration = Duration::from_mins(4);

/// Of every JSON type, and at the edges of what the readers parse.
fn odd_values() -> Vec<Value> {
    let others = json!([
        null, true, 0, -1, 1, 33, u32::MAX, u64::MAX, 0.5, -1e308, 1e308, [], {}, [null], [[]],
        {"": ""}, {"\u{0}": "\u{1}"},
    ]);
    let texts = json!([
        "",
        "-",
        "é\u{202e}\u{1b}[2J",
        "%",
        "0%",
        "4294967295%",
        "4294967295",
        "1.4294967295",
        "1.0",
        "0.0.0.0/0",
        "10.0.0.0/32",
        "10.0.0.0/33",
        "::/0",
        ":",
        "=:",
        "-1s",
        "9223372036854775807s",
        "9999-12-31T23:59:59-23:59",
        "-009999-01-01T00:00:00Z",
        "DEGRADED",
        "ERROR",
        "Failed",
        "BLUE_GREEN",
        "AL2_x86_64",
        "://",
        "x".repeat(5000),
    ]);
    [others, texts].iter().flat_map(|list| list.as_array().unwrap().clone()).collect()
}

/// Replaces or removes one value, at any depth.
fn mutate_value(json: &mut Value, odd_values: &[Value], random: &mut Rng) {
    let goes_deeper = random.u8(..10) > 0;
    match json {
        Value::Object(fields) if goes_deeper && !fields.is_empty() => {
            let key = random.choice(fields.keys()).unwrap().clone();
            if random.u8(..10) == 0 {
                fields.remove(&key);
            } else {
                mutate_value(&mut fields[&key], odd_values, random);
            }
        }
        Value::Array(items) if goes_deeper && !items.is_empty() => {
            mutate_value(random.choice(items.iter_mut()).unwrap(), odd_values, random);
        }
        _ => *json = random.choice(odd_values).unwrap().clone(),
    }
}

fn mutate_bytes(bytes: &mut Vec<u8>, random: &mut Rng) {
    let place = random.usize(..bytes.len());
    match random.u8(..3) {
        0 => bytes.truncate(place),
        1 => bytes[place] = random.u8(..),
        _ => drop(bytes.splice(place..place, b"[".repeat(100_000))),
    }
}

/// With two nodes in the pool `general`, which each cloud has.
fn judge(state: CloudState) {
    let node = |name: &str| {
        let labels = json!({&state.pool_label: "general"});
        let status = json!({
            "nodeInfo": {"kubeletVersion": "v1.34.1"},
            "conditions": [{"type": "Ready", "status": "True"}],
        });
        let metadata = json!({"name": name, "labels": labels});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status})
    };
    let cluster = live(&format!("{}\n---\n{}", node("a"), node("b")));
    for finding in audit(&observing(cluster, state)).findings {
        assert!(!finding.to_string().contains(char::is_control), "{finding:?}");
    }
}

/// Returns whether the reader still made something of the answers.
fn run_case(seed: u64, fixtures: &[Fixture], odd_values: &[Value]) -> bool {
    let mut random = Rng::with_seed(seed);
    let mut fixture = random.choice(fixtures).unwrap().clone();
    let call = random.choice(fixture.answers.keys()).unwrap().clone();
    let answer = fixture.answers.get_mut(&call).unwrap();
    for _ in 0..random.u8(1..4) {
        mutate_value(answer, odd_values, &mut random);
    }
    let mut printed = answer.to_string().into_bytes();
    if random.u8(..5) == 0 {
        mutate_bytes(&mut printed, &mut random);
    }

    let instead = move |line: &str| line.contains(&call).then(|| Ok(printed.clone()));
    let asked = fixture.ask_with(CloudDepth::Everything, instead);
    assert!(asked.state.is_some() || !asked.gaps.is_empty(), "seed {seed} is silent");
    // A panic on the runner's thread would pass for a program that has failed.
    assert!(asked.gaps.iter().all(|gap| !gap.reason.contains("panicked")), "seed {seed}");
    asked.state.map(judge).is_some()
}

#[test]
fn any_answer_gives_a_state_or_a_gap() {
    let fixtures = [eks().with_arguments(&["--role=auditor"]), gke(), aks()];
    let odd_values = odd_values();
    let is_sweep = std::env::var_os("UPGATE_SWEEP").is_some();
    let started = Instant::now();
    let mut cases = 0;
    let mut judged = 0;
    while cases < QUICK_CASES || (is_sweep && started.elapsed() < SWEEP_TIME) {
        let outcome = std::panic::catch_unwind(|| run_case(cases, &fixtures, &odd_values));
        judged += u64::from(outcome.unwrap_or_else(|_| panic!("seed {cases}")));
        cases += 1;
    }
    #[expect(clippy::print_stdout, reason = "a sweep says how far it got")]
    {
        println!("{cases} cases, of which {judged} reached the rules");
    }
    assert!(judged > cases / 2 && judged < cases, "{judged} of {cases}");
}

#[test]
fn a_surge_of_any_size_adds_no_more_nodes_than_the_pool_has() {
    let mut fixture = aks();
    let clusters = fixture.answers.get_mut("aks list").unwrap();
    let surge = &mut clusters[1]["agentPoolProfiles"][0]["upgradeSettings"]["maxSurge"];
    assert_eq!(*surge, "33%");
    *surge = json!(u32::MAX.to_string());
    judge(fixture.ask().state.unwrap());
}
