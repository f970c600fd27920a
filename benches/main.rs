//! `make bench`. Arguments choose parts, by the names in `main`. docs/performance.md has the
//! method.

#[path = "../tests/harness/mod.rs"]
mod harness;

mod check;
mod crds;
mod fleet;
mod hostile;
mod idle;
mod install;
mod kubent;
mod large;
mod link;
mod memory;
mod policies;
mod rehearsal;
mod repositories;
mod reviews;
mod timing;

use harness::{cluster::Cluster, corpus, gate};

fn main() {
    let chosen: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let runs = |part: &str| chosen.is_empty() || chosen.iter().any(|name| name == part);
    let crds = crds::one_set();
    let source = if corpus::folder().is_some() { "real" } else { "generated" };
    println!(
        "{} {source} CRDs, {} cores",
        crds.len(),
        std::thread::available_parallelism().unwrap()
    );

    if runs("serve") {
        let cluster = Cluster::start();
        gate::install(&cluster, "install.yaml");
        let all: Vec<_> = (0..4)
            .flat_map(|copy| crds.iter().map(move |crd| crds::under_prefix(crd, copy)))
            .collect();
        memory::as_crds_grow(&cluster, &all);
        reviews::compare(&cluster, &all[..crds.len()]);
        memory::with_workloads_and_under_siege(&cluster);
    }
    if runs("hostile") {
        hostile::all_at_once();
    }
    if runs("install") {
        install::compare(&crds);
    }
    if runs("large") {
        large::measure();
    }
    // `large` includes this part, so it runs only by name.
    if chosen.iter().any(|name| name == "large-gate") {
        large::measure_gate();
    }
    if runs("link") {
        link::compare();
    }
    if runs("fleet") {
        fleet::compare();
    }
    if runs("rehearsal") {
        rehearsal::many_workloads();
    }
    if runs("kubent") {
        kubent::compare();
    }
    if runs("policies") {
        policies::size_and_delay();
    }
    if runs("idle") {
        idle::one_hour(&crds);
    }
    if runs("repositories") {
        repositories::growth();
    }
    if runs("check") {
        check::scale(&crds);
    }
}
