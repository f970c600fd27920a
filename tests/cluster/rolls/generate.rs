//! Small clusters of unlike nodes, with workloads that compete for them.

use fastrand::Rng;
use serde_json::{Value, json};

use super::case::{
    Case, HOST, Strategy, Workload, cpu, name_of, on_first_node, on_lost_label, relation, spread,
    with_local_volume,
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
