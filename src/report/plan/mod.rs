//! The reports of `upgate plan`.
//!
//! An `Outline` has each cluster's steps, numbered and with its findings as fixes in between. Each
//! format is one module that lays that out, but for the page, which is in `report/html`. SARIF,
//! JUnit and the script have no place for steps, and stay as an audit has them.

pub mod json;
pub mod markdown;
pub mod outline;
pub mod team;
pub mod text;
pub mod words;
