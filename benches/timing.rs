//! The times that the benchmarks report.

use std::{
    process::Command,
    thread,
    time::{Duration, Instant},
};

use crate::harness::process::peak_memory;

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

pub fn median_seconds<T>(runs: usize, work: impl Fn() -> T) -> f64 {
    median((0..runs).map(|_| seconds(&work)))
}

pub fn p99_milliseconds(mut latencies: Vec<Duration>) -> f64 {
    latencies.sort();
    latencies[latencies.len() * 99 / 100].as_secs_f64() * 1000.0
}

/// What one run of a command took.
pub struct Usage {
    pub seconds: f64,
    pub peak_mib: f64,
}

impl Usage {
    pub fn of(command: &mut Command) -> Self {
        let mut peak_mib = 0.0;
        let seconds = seconds(|| {
            let mut process = command.spawn().unwrap();
            while process.try_wait().unwrap().is_none() {
                peak_mib = peak_memory(process.id()).unwrap_or(peak_mib);
                thread::sleep(Duration::from_millis(2));
            }
            assert!(process.wait().unwrap().success(), "{command:?}");
        });
        Self { seconds, peak_mib }
    }
}

/// How much longer ten times as many take.
pub fn print_growth(what: &str, few: usize, seconds_for: impl Fn(usize) -> f64) {
    let many = few * 10;
    let (small, large) = (seconds_for(few), seconds_for(many));
    let ratio = large / small;
    println!("  {what}: {few} in {small:.3} s, {many} in {large:.3} s, {ratio:.1} times");
}
