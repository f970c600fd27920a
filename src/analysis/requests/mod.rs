//! Requests that an upgrade depends on.

mod components;
pub mod kubeadm;
pub mod pods;
mod recorded;
pub mod request;
pub mod shapes;
pub mod startup;
pub mod table;
