//! Repositories, and fixes applied from a script.

mod application_sets;
mod installs;
mod patches;
