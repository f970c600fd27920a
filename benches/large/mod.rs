//! `audit` and `serve` on a real API server that holds the largest cluster Kubernetes supports.

mod audit;
mod download;
mod etcd;
mod roll;
mod seed;
mod serve;

use crate::harness::nodes::Nodes;

/// Of the seed.
const COPIES: usize = 500;

pub fn measure() {
    println!("\nA large cluster");
    let cluster = Nodes::cluster();
    seed::plant(&cluster);
    let records = etcd::Records::of_seed(&cluster);
    let download = download::Download::of_an_audit(&cluster);
    let mut stored = 1;
    let [tenth, whole] = [COPIES / 10, COPIES].map(|copies| {
        cluster.kill_server();
        records.store(stored..copies);
        stored = copies;
        cluster.restart();
        seed::wait_for_copies(&cluster, copies);
        let seconds = audit::compare_with_download(&cluster, &download, copies);
        roll::cost(&cluster);
        seconds
    });
    println!("  ten times the size takes {:.1} times as long", whole / tenth);
    serve::through_an_audit(&cluster, &download, COPIES);
    roll::real_scheduler(&cluster);
}
