//! Each platform's own preconditions.

mod clouds;
mod installers;
