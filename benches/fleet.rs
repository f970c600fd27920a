//! Twenty contexts in one audit, against twenty audits in turn, from a server that answers late.

use std::time::{Duration, Instant};

use crate::harness::{
    cluster::Cluster,
    fleet::kubeconfig,
    proxy::{Action, Proxy},
};

const CONTEXTS: usize = 20;

pub fn compare() {
    println!("\nAuditing {CONTEXTS} contexts, each answer 100 ms late");
    let cluster = Cluster::start();
    let proxy = Proxy::start(&cluster);
    proxy.on("/", Action::Delay(Duration::from_millis(100)));
    let (url, names) = (proxy.url(), Vec::from_iter((0..CONTEXTS).map(|at| format!("site-{at}"))));
    let file = kubeconfig(&Vec::from_iter(names.iter().map(|name| (&**name, &cluster, &*url))));
    let audit = |flag: &str, name: &str| {
        let started = Instant::now();
        cluster.upgate(&["audit", "--kubeconfig", &file, flag, name], "").ok();
        started.elapsed().as_secs_f64()
    };
    // The first request for the OpenAPI document builds it.
    audit("--context", &names[0]);
    let in_turn: f64 = names.iter().map(|name| audit("--context", name)).sum();
    let together = audit("--contexts", "site-*");
    let share = 100.0 * together / in_turn;
    println!("  one audit {:.2} s", in_turn / CONTEXTS as f64);
    println!("  in turn {in_turn:.1} s, together {together:.1} s: {share:.0}%");
}
