//! Plans, carried out on real control planes and by the real clock.

mod drain_limit;
mod hops;
mod windows;
