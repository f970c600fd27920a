//! Tests against a real kube-apiserver.

#[path = "../harness/mod.rs"]
mod harness;

mod addons;
mod alerts;
mod api_clashes;
mod audit;
mod browser;
mod budgets;
mod certificates;
mod chart;
mod clouds;
mod corpus;
mod crds;
mod differential;
mod drains;
mod dumps;
mod faults;
mod fleet;
mod helm;
mod hold;
mod installer_pods;
mod karpenter;
mod kubeadm_upgrades;
mod labelled_clusters;
mod load;
mod operators;
mod policies;
mod releases;
mod repositories;
mod rolls;
mod scripts;
mod server;
mod slow;
mod snapshots;
mod status;
mod unread;
mod upgrades;
mod webhooks;
