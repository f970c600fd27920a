//! The simulated roll against the real scheduler, and against real rolls.

mod case;
mod filters;
mod generate;
mod oracle;
mod real;
mod script;
mod slow;
mod starts;
