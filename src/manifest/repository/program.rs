//! Runs the programs that build an install.

use std::{env, process::Command, time::Duration};

use crate::{
    manifest::error::ManifestError,
    program::{self, ProgramError, ProgramLimits},
    text::shell_word,
};

/// For every `helm template`, since Helm follows a schema's `$ref` to any URL or file.
pub const SKIP_SCHEMA: &str = "--skip-schema-validation";

const MOST_SAID: usize = 2000;
/// Far above what the largest charts take, with their downloads.
const LIMITS: ProgramLimits =
    ProgramLimits { time: Duration::from_mins(10), output_mebibytes: 1024 };

/// Helm and kustomize are written in Go, and by default spend about a third of a short run on
/// collecting garbage. With these they collect seldom, until they come near the memory limit.
///
/// <https://go.dev/doc/gc-guide>
const GO_SETTINGS: [(&str, &str); 2] = [("GOGC", "800"), ("GOMEMLIMIT", "512MiB")];

/// The program's output, or `None` if it is not on the PATH. An error names it `as_typed`.
pub fn output(mut command: Command, as_typed: &str) -> Result<Option<Vec<u8>>, ManifestError> {
    command.envs(GO_SETTINGS.into_iter().filter(|(name, _)| env::var_os(name).is_none()));
    let said = match program::output(command, LIMITS) {
        Ok(output) => return Ok(Some(output)),
        Err(ProgramError::NotFound) => return Ok(None),
        Err(error) => error.to_string(),
    };
    let said = said.split_whitespace().collect::<Vec<_>>().join(" ");
    Err(ManifestError::Program { command: as_typed.into(), said: end_of(&said) })
}

/// The same for Helm, which nothing can stand in for.
pub fn helm_output(helm: Command, as_typed: &str) -> Result<Vec<u8>, ManifestError> {
    output(helm, as_typed)?.ok_or_else(|| ManifestError::NoProgram {
        install: "the chart".into(),
        needed: "helm",
        command: as_typed.into(),
    })
}

/// Helm and kustomize wrap an error in its context, so the cause comes last.
fn end_of(said: &str) -> String {
    match said.len().checked_sub(MOST_SAID) {
        Some(excess @ 1..) => format!("...{}", &said[said.ceil_char_boundary(excess)..]),
        _ => said.to_owned(),
    }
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
