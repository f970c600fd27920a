//! CRDs and APIServices that serve one API.

pub mod built_in;
pub mod clash;
pub mod crd_names;
