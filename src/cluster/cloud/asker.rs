//! Makes the calls of a cloud's program, and turns each failure into a gap.

use std::{
    collections::BTreeMap,
    io,
    process::Command,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use serde::{Deserialize, de::DeserializeOwned};
use tokio::sync::Semaphore;

use super::values;
use crate::{
    mask,
    program::{ProgramError, ProgramLimits},
    snapshot::inputs::{Gap, GapCause},
};

/// Each call starts a Python interpreter of about 100 MB, so a whole fleet shares these.
static RUNNING_CALLS: Semaphore = Semaphore::const_new(8);
const MOST_ANSWER_MEBIBYTES: u64 = 64;

/// How much is asked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CloudDepth {
    /// The cluster and its pools, which is what an upgrade under way depends on.
    Pools,
    /// Also what decides whether one can start: addresses, add-ons and releases.
    Everything,
}

pub type Runner =
    Arc<dyn Fn(Command, ProgramLimits) -> Result<Vec<u8>, ProgramError> + Send + Sync>;

/// How one cloud's program is run for one cluster.
#[derive(Clone)]
pub struct CloudProgram {
    /// As the gaps call it.
    pub name: &'static str,
    pub path: String,
    /// Passed in every call, such as the region.
    pub flags: Vec<Flag>,
    /// The kubeconfig's, and any credentials. No gap repeats any but a profile or a region.
    pub environment: BTreeMap<String, String>,
    /// The variables that keep it from prompting, paging or phoning home.
    pub settings: &'static [(&'static str, &'static str)],
    /// One of these is in its error when the caller lacks a permission.
    pub refusal_signs: &'static [&'static str],
}

#[derive(Clone)]
pub struct Flag {
    name: &'static str,
    value: String,
}

impl Flag {
    pub fn new(name: &'static str, value: impl Into<String>) -> Self {
        Self { name, value: value.into() }
    }
}

/// One subcommand.
pub struct CloudCall {
    /// Such as `eks describe-cluster`.
    pub words: &'static str,
    pub permission: &'static str,
    /// What is not checked without its answer.
    pub subject: &'static str,
}

pub struct Asker {
    runner: Runner,
    limits: ProgramLimits,
    /// After one call has hung, no more are made. Otherwise each pool would add to the wait.
    has_hung: AtomicBool,
    /// Why each subject was not read. Of many pools that fail, the first stands for all.
    gaps: Mutex<BTreeMap<&'static str, String>>,
}

/// The programs fetch every page themselves, unless they are too old to know that a list has pages.
#[derive(Deserialize)]
struct PageOfMany {
    #[serde(rename = "nextToken", alias = "NextToken", alias = "nextPageToken")]
    #[serde(alias = "nextLink")]
    next: String,
}

impl Asker {
    pub fn new(runner: Runner, time_for_each_call: Duration) -> Self {
        let limits =
            ProgramLimits { time: time_for_each_call, output_mebibytes: MOST_ANSWER_MEBIBYTES };
        Self { runner, limits, has_hung: AtomicBool::new(false), gaps: Mutex::default() }
    }

    /// `None`, and a gap, if there is no whole answer.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        program: &CloudProgram,
        call: &CloudCall,
        flags: &[Flag],
    ) -> Option<T> {
        self.ask_about(program, call, None, flags).await
    }

    /// The same, for a subcommand that takes a name without a flag.
    pub async fn ask_about<T: DeserializeOwned>(
        &self,
        program: &CloudProgram,
        call: &CloudCall,
        name: Option<&str>,
        flags: &[Flag],
    ) -> Option<T> {
        let answer = async {
            let command = command(program, call, name, flags)?;
            parse(&self.run(command, program, call).await?)
        };
        let note = |problem: String| self.note(program, call, &problem);
        answer.await.map_err(note).ok()
    }

    async fn run(
        &self,
        command: Command,
        program: &CloudProgram,
        call: &CloudCall,
    ) -> Result<Vec<u8>, String> {
        let _permit = RUNNING_CALLS.acquire().await;
        if self.has_hung.load(Ordering::Relaxed) {
            return Err("was not run, because an earlier call hung".into());
        }
        let runner = self.runner.clone();
        let limits = self.limits;
        let outcome = tokio::task::spawn_blocking(move || runner(command, limits)).await;
        outcome.unwrap_or_else(|crash| Err(io::Error::other(crash).into())).map_err(|error| {
            if matches!(error, ProgramError::TimedOut(_)) {
                self.has_hung.store(true, Ordering::Relaxed);
            }
            in_words(&error, program, call)
        })
    }

    /// `problem` completes a sentence about the call.
    pub fn note(&self, program: &CloudProgram, call: &CloudCall, problem: &str) {
        let mut gaps = self.gaps.lock().unwrap_or_else(PoisonError::into_inner);
        let reason = || format!("`{} {}` {problem}", program.name, call.words);
        gaps.entry(call.subject).or_insert_with(reason);
    }

    /// The cloud takes more than the auditor's role, so only `--strict` lets these spoil a verdict.
    pub fn into_gaps(self) -> Vec<Gap> {
        let gaps = self.gaps.into_inner().unwrap_or_else(PoisonError::into_inner);
        let gap = |(subject, reason): (&str, String)| Gap {
            subject: subject.into(),
            reason,
            cause: GapCause::NotGranted,
        };
        gaps.into_iter().map(gap).collect()
    }
}

fn command(
    program: &CloudProgram,
    call: &CloudCall,
    name: Option<&str>,
    flags: &[Flag],
) -> Result<Command, String> {
    let not_a_name = |text: &str| format!("was not run, because {text:?} is not a plain name");
    let mut command = Command::new(&program.path);
    command.args(call.words.split(' '));
    if let Some(name) = name {
        if name.starts_with('-') || !is_taken_literally(name) {
            return Err(not_a_name(name));
        }
        command.arg(name);
    }
    for Flag { name, value } in flags.iter().chain(&program.flags) {
        if !is_taken_literally(value) {
            return Err(not_a_name(&values::message(value)));
        }
        // As one word, a value that begins with a dash cannot pass for a flag.
        command.arg(format!("{name}={value}"));
    }
    command.envs(&program.environment).envs(program.settings.iter().copied());
    Ok(command)
}

/// `aws` replaces `file://PATH` or a URL with what is there, and `az` does so with `@PATH`.
fn is_taken_literally(value: &str) -> bool {
    !value.starts_with('@') && !value.contains("://") && !value.contains(char::is_control)
}

fn parse<T: DeserializeOwned>(answer: &[u8]) -> Result<T, String> {
    if serde_json::from_slice::<PageOfMany>(answer).is_ok_and(|page| !page.next.is_empty()) {
        return Err("gave only the first page of its answer; a newer version gives all".into());
    }
    // The parser's own message would quote the answer, which may hold credentials.
    let not_json = |error: &serde_json::Error| {
        format!("gave an answer that is not JSON, at line {}", error.line())
    };
    serde_json::from_slice::<serde::de::IgnoredAny>(answer).map_err(|error| not_json(&error))?;
    let mut json = serde_json::Deserializer::from_slice(answer);
    serde_path_to_error::deserialize(&mut json).map_err(|error| {
        let place = values::message(&error.path().to_string());
        format!("gave an answer that upgate does not understand, at `{place}`")
    })
}

fn in_words(error: &ProgramError, program: &CloudProgram, call: &CloudCall) -> String {
    match error {
        ProgramError::NotFound => {
            format!("cannot be run, because {} is not installed", program.name)
        }
        ProgramError::TimedOut(limit) => {
            format!("did not answer within {limit:?}; raise --request-timeout, or add --skip-cloud")
        }
        ProgramError::Failed(said)
            if program.refusal_signs.iter().any(|sign| said.contains(sign)) =>
        {
            format!("was refused; it takes the permission {}", call.permission)
        }
        ProgramError::Failed(said) => {
            let is_public = |name: &str| name.ends_with("_PROFILE") || name.ends_with("_REGION");
            let private = program.environment.iter().filter(|(name, _)| !is_public(name));
            let private = private.map(|(_, value)| value.as_str());
            format!("failed: {}", values::message(&mask::values(cause_in(said), private)))
        }
        ProgramError::Prompted | ProgramError::TooMuchOutput(_) | ProgramError::Io(_) => {
            format!("failed: {error}")
        }
    }
}

/// Warnings, a usage text or a traceback may come before the error itself.
fn cause_in(said: &str) -> &str {
    let marks = ["ERROR: ", "An error occurred", "error: "];
    match marks.into_iter().find_map(|mark| said.find(mark)) {
        Some(start) => &said[start..],
        None => said.lines().next_back().unwrap_or_default(),
    }
}
