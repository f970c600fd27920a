//! What follows from the facts of a snapshot, in a folder for each subject. Nothing here does I/O.

pub mod addons;
pub mod already_broken;
pub mod apis;
pub mod conditions;
pub mod context;
pub mod fault;
pub mod harm;
pub mod installer;
pub mod installer_pods;
pub mod memo;
pub mod node_services;
pub mod provider;
pub mod refusers;
pub mod releases;
pub mod request_id;
pub mod requests;
pub mod rollout;
pub mod status_question;
pub mod teams;
pub mod upgrade;
pub mod webhooks;
pub mod workloads;
