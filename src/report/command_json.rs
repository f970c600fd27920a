//! A command of a fix or of a plan's step, as the JSON has it.

use serde::Serialize;

use crate::finding::fix::{Command, Effect};

#[derive(Serialize)]
pub struct CommandJson {
    line: String,
    effect: Effect,
}

impl CommandJson {
    pub fn of(command: &Command) -> Self {
        Self { line: command.to_string(), effect: command.effect }
    }
}
