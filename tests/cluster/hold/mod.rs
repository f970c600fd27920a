//! Holding an upgrade, and what else the gate does between upgrades.

mod arming;
mod kubeadm;
mod leaks;
pub mod local;
mod open_reports;
mod rollout;
pub mod setup;
mod workloads;
