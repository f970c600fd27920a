//! Runs the programs that build an install.

use std::{
    io::ErrorKind,
    process::{Command, Stdio},
};

use crate::{
    manifest::error::ManifestError,
    text::{shell_word, shorten},
};

const MOST_SAID: usize = 2000;

/// The program's output, or `None` if it is not on the PATH. An error names it `as_typed`.
pub fn output(command: &mut Command, as_typed: &str) -> Result<Option<Vec<u8>>, ManifestError> {
    let said = match command.stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => return Ok(Some(output.stdout)),
        Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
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
