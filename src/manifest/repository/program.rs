//! Runs the programs that build an install.

use std::{process::Command, time::Duration};

use crate::{
    manifest::error::ManifestError,
    program::{self, ProgramError, ProgramLimits},
    text::{shell_word, shorten},
};

const MOST_SAID: usize = 2000;
/// Far above what the largest charts take, with their downloads.
const LIMITS: ProgramLimits =
    ProgramLimits { time: Duration::from_mins(10), output_mebibytes: 1024 };

/// The program's output, or `None` if it is not on the PATH. An error names it `as_typed`.
pub fn output(command: Command, as_typed: &str) -> Result<Option<Vec<u8>>, ManifestError> {
    let said = match program::output(command, LIMITS) {
        Ok(output) => return Ok(Some(output)),
        Err(ProgramError::NotFound) => return Ok(None),
        Err(error) => error.to_string(),
    };
    let said = said.split_whitespace().collect::<Vec<_>>().join(" ");
    Err(ManifestError::Program { command: as_typed.into(), said: shorten(&said, MOST_SAID).into() })
}

/// The command as a person would type it.
pub fn line(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(|word| shell_word(&word.to_string_lossy())).collect::<Vec<_>>().join(" ")
}

/// A path that no program takes for a flag, or Helm for a chart in a repository.
pub fn path_argument(path: &str) -> String {
    if path.starts_with(['/', '.']) { path.into() } else { format!("./{path}") }
}
