//! The clusters that `oracle` saved before their rolls, and what the real Karpenter then did.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};

use super::verdict::{Outcomes, Tally};
use crate::harness::{process::upgate, repository};

pub const BATCHES: u64 = 5;

fn saved_cluster(batch: u64) -> PathBuf {
    repository(&format!("tests/cluster/karpenter/recorded/{batch}.json.gz"))
}

fn outcomes_file(batch: u64) -> PathBuf {
    repository(&format!("tests/cluster/karpenter/recorded/{batch}.outcomes.json"))
}

/// `saved` lies beside its kubeconfig, in a folder whose name is left out.
pub fn record(batch: u64, saved: &Path, outcomes: &Outcomes) {
    let text = io::read_to_string(GzDecoder::new(File::open(saved).unwrap())).unwrap();
    let text = text.replace(saved.parent().unwrap().to_str().unwrap(), ".");
    let mut file = GzEncoder::new(File::create(saved_cluster(batch)).unwrap(), Compression::best());
    file.write_all(text.as_bytes()).unwrap();
    file.finish().unwrap();
    fs::write(outcomes_file(batch), serde_json::to_string_pretty(outcomes).unwrap() + "\n")
        .unwrap();
}

#[test]
fn the_verdicts_agree_with_what_karpenter_did() {
    let mut tally = Tally::default();
    for batch in 0..BATCHES {
        let outcomes: Outcomes =
            serde_json::from_slice(&fs::read(outcomes_file(batch)).unwrap()).unwrap();
        let file = saved_cluster(batch).display().to_string();
        tally.add(&outcomes, &upgate(&["audit", "--from", &file, "-o", "json"], "").findings());
    }
    println!("{:#?}", tally.counts);
    assert!(tally.counts.values().sum::<usize>() >= 100);
    assert!(tally.wrong.is_empty(), "{:#?}", tally.wrong);
}
