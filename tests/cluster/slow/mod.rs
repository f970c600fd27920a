//! Tests that only `make oracle` runs: they are slow, or can only make their fault likely.

mod own_upgrade;
mod plans;
mod policy_race;
mod troubles;
