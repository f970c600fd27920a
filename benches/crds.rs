//! The CRDs that the benchmark installs.

use serde_json::Value;

use crate::harness::{corpus, objects};

/// The corpus's, or 239 with a like median (12 kB), largest (670 kB) and total.
pub fn one_set() -> Vec<Value> {
    if corpus::folder().is_some() {
        return corpus::distinct_crds();
    }
    let bytes = |rank: i32| {
        12_000.0
            * (670.0_f64 / 12.0)
                .powf((f64::from(rank - 119) / 119.0).max(-0.5) * f64::from(rank) / 238.0)
    };
    (0..239)
        .map(|rank| {
            objects::large_crd(&format!("kind{rank}s.group{}.test", rank / 8), bytes(rank) as usize)
        })
        .collect()
}

pub fn under_prefix(crd: &Value, copy: usize) -> Value {
    let mut crd = crd.clone();
    let group = format!("p{copy}.{}", crd["spec"]["group"].as_str().unwrap());
    crd["metadata"]["name"] =
        format!("{}.{group}", crd["spec"]["names"]["plural"].as_str().unwrap()).into();
    crd["spec"]["group"] = group.into();
    crd
}
