//! Tests against a real kube-apiserver.

#[path = "../harness/mod.rs"]
mod harness;

mod alerts;
mod api_clashes;
mod audit;
mod budgets;
mod certificates;
mod chart;
mod corpus;
mod crds;
mod differential;
mod faults;
mod helm;
mod load;
mod policies;
mod policy_race;
mod server;
mod webhooks;
