//! Clusters of unlike nodes, with workloads that compete for them.

use fastrand::Rng;
use serde_json::{Value, json};

use super::case::{
    Case, HOST, Strategy, Workload, cpu, name_of, on_first_node, on_label_set_by_hand,
    on_lost_label, relation, spread, with_local_volume,
};
use crate::harness::objects::merged;

pub fn case(rng: &mut Rng) -> Case {
    let (zones, is_even) = (rng.u8(2..=3), rng.bool());
    let node = |at: u8| (at % zones, if is_even { 8 } else { rng.choice([4, 8, 8, 12]).unwrap() });
    let nodes = Vec::from_iter((0..5).map(node))[..rng.usize(3..=5)].to_vec();
    Case {
        strategy: rng
            .choice([Strategy::InPlace, Strategy::InPlace, Strategy::Replace, Strategy::Mixed])
            .unwrap(),
        daemon_cpu: rng.choice([0, 500, 1000]).unwrap(),
        workloads: (0..rng.usize(2..=4)).map(|at| workload(rng, at)).collect(),
        nodes,
    }
}

/// The same, on one pool of like nodes that a platform rolls in one of these ways.
pub fn platform_case(rng: &mut Rng, strategies: &[Strategy]) -> Case {
    let mut case = case(rng);
    case.strategy = *rng.choice(strategies).unwrap();
    let size = rng.choice([4, 8, 8]).unwrap();
    case.nodes.iter_mut().for_each(|(_, cpus)| *cpus = size);
    if rng.u8(..8) == 0 {
        case.workloads[0].spec = merged(cpu(100), &on_label_set_by_hand());
    }
    case
}

fn workload(rng: &mut Rng, at: usize) -> Workload {
    let mut spec = cpu(rng.choice([100, 100, 500, 1000, 2000, 3000]).unwrap());
    let other = name_of(at.saturating_sub(1));
    let placement: Value = match rng.u8(..20) {
        0..3 => spread("zone", json!({})),
        3 => spread("zone", json!({"nodeTaintsPolicy": "Honor"})),
        4 => spread("zone", json!({"maxSkew": 2})),
        5 => spread(HOST, json!({})),
        6 => relation("podAntiAffinity", HOST, "SELF"),
        7 => relation("podAntiAffinity", "zone", "SELF"),
        8 => relation("podAntiAffinity", HOST, &other),
        9 => relation("podAffinity", "zone", &other),
        10 => json!({"nodeSelector": {"zone": "z0"}}),
        11 => rng.choice([on_first_node(), on_lost_label()]).unwrap(),
        12 => with_local_volume(),
        13 => {
            spec["containers"][0]["ports"] = json!([{"containerPort": 80, "hostPort": 80}]);
            json!({})
        }
        _ => json!({}),
    };
    Workload {
        kind: if rng.u8(..4) == 0 { "StatefulSet" } else { "Deployment" },
        replicas: rng.usize(1..=7),
        max_unavailable: rng.choice([Some(1), Some(1), Some(1), Some(2), None]).unwrap(),
        spec: merged(spec, &placement),
    }
}

/// 20 to 60 nodes in three uneven zones, with workloads of up to 100 replicas.
pub fn large_case(rng: &mut Rng) -> Case {
    let count = rng.usize(20..=60);
    let in_smallest_zone = rng.choice([1, 1, 2, 3, count / 5, count / 4]).unwrap();
    let in_middle_zone = rng.usize(count / 4..count / 2);
    let is_even = rng.bool();
    let node = |at: usize| {
        let zone =
            u8::from(at >= in_smallest_zone) + u8::from(at >= in_smallest_zone + in_middle_zone);
        (zone, if is_even { 8 } else { rng.choice([4, 8, 8, 12]).unwrap() })
    };
    Case {
        nodes: (0..count).map(node).collect(),
        strategy: rng
            .choice([Strategy::InPlace, Strategy::InPlace, Strategy::Replace, Strategy::Mixed])
            .unwrap(),
        daemon_cpu: rng.choice([0, 500]).unwrap(),
        workloads: (0..rng.usize(2..=4)).map(|at| large_workload(rng, at)).collect(),
    }
}

/// The same, rolled in place, with a zone of one or two nodes and a workload that has little room.
pub fn cramped_case(rng: &mut Rng) -> Case {
    let count = rng.usize(20..=30);
    let in_smallest_zone = rng.choice([1, 1, 2]).unwrap();
    let zone = |at: usize| u8::from(at >= in_smallest_zone) + u8::from(at >= count / 3);
    let (requests, placement) = match rng.u8(..6) {
        0 | 1 => (100, spread("zone", json!({"maxSkew": rng.u8(1..=3)}))),
        2 => (1000, spread("zone", json!({"nodeTaintsPolicy": "Honor"}))),
        3 => (100, spread(HOST, json!({"maxSkew": rng.u8(1..=2)}))),
        4 => (2000, json!({"nodeSelector": {"zone": "z1"}})),
        _ => (3000, json!({})),
    };
    let cramped = Workload {
        kind: "Deployment",
        replicas: rng.usize(6..=100),
        max_unavailable: rng.choice([Some(1), Some(1), Some(2)]).unwrap(),
        spec: merged(cpu(requests), &placement),
    };
    Case {
        nodes: (0..count).map(|at| (zone(at), 8)).collect(),
        strategy: Strategy::InPlace,
        daemon_cpu: 0,
        workloads: vec![cramped, large_workload(rng, 1)],
    }
}

fn large_workload(rng: &mut Rng, at: usize) -> Workload {
    let requests = cpu(rng.choice([100, 100, 250, 500, 1000, 2000]).unwrap());
    let other = name_of(at.saturating_sub(1));
    let host_apart = relation("podAntiAffinity", HOST, "SELF");
    let placement: Value = match rng.u8(..16) {
        0..3 => spread("zone", json!({})),
        3 => spread("zone", json!({"nodeTaintsPolicy": "Honor"})),
        4 => spread("zone", json!({"maxSkew": 3})),
        5 => spread(HOST, json!({"maxSkew": rng.u8(1..=2)})),
        6 => host_apart,
        7 => merged(host_apart, &spread("zone", json!({}))),
        8 => relation("podAntiAffinity", HOST, &other),
        9 => relation("podAffinity", "zone", &other),
        10 => json!({"nodeSelector": {"zone": format!("z{}", rng.u8(..3))}}),
        _ => json!({}),
    };
    // A StatefulSet starts its pods in turn, which takes too long for a hundred.
    let is_small = rng.u8(..3) == 0;
    Workload {
        kind: if is_small && rng.bool() { "StatefulSet" } else { "Deployment" },
        replicas: if is_small { rng.usize(2..=12) } else { rng.usize(13..=100) },
        max_unavailable: rng.choice([Some(1), Some(1), Some(2), Some(5), None]).unwrap(),
        spec: merged(requests, &placement),
    }
}
