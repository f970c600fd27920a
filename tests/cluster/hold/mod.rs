//! Holding an upgrade, and what else the gate does between upgrades.

mod arming;
mod kubeadm;
mod leaks;
mod local;
mod open_reports;
mod own_upgrade;
mod rollout;
pub mod setup;
mod troubles;
mod workloads;
