//! Child processes, which end with their owner.

use std::{
    env,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    thread,
};

use serde_json::Value;

/// The binary under test. Cargo builds it next to the examples' folder.
pub fn upgate_binary() -> PathBuf {
    let beside_examples = || env::current_exe().unwrap().ancestors().nth(2).unwrap().join("upgate");
    option_env!("CARGO_BIN_EXE_upgate").map_or_else(beside_examples, PathBuf::from)
}

/// `upgate` with no cluster, whatever the user's kubeconfig says.
pub fn upgate(args: &[&str], input: impl AsRef<[u8]>) -> Ran {
    run(
        Command::new(upgate_binary())
            .args(args)
            .env("KUBECONFIG", "/nonexistent")
            .env_remove("KUBERNETES_SERVICE_HOST"),
        input,
    )
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Ran {
    let spawned =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
    let output = thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran {
        code: output.status.code().unwrap_or(-1),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, 0, "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn fails_with(self, text: &str) -> Self {
        assert!(
            self.code != 0 && self.stderr.contains(text),
            "expected a failure with {text:?}: {self:#?}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// The findings of a JSON report.
    #[track_caller]
    pub fn findings(&self) -> Vec<Value> {
        self.json()["findings"].as_array().unwrap().clone()
    }

    /// Each finding as `RULE=SEVERITY`, sorted and without repeats.
    #[track_caller]
    pub fn verdicts(&self) -> Vec<String> {
        let verdict = |finding: &Value| {
            format!(
                "{}={}",
                finding["rule"].as_str().unwrap(),
                finding["severity"].as_str().unwrap()
            )
        };
        self.findings()
            .iter()
            .map(verdict)
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect()
    }
}

/// A shell command that must succeed. Returns its output.
#[track_caller]
pub fn sh(script: &str) -> String {
    run(Command::new("sh").args(["-ec", script]), "").ok().stdout
}

pub struct Daemon {
    child: Child,
    log: PathBuf,
}

impl Daemon {
    pub fn start(command: &mut Command, log: &Path) -> Self {
        let file = File::create(log).unwrap();
        let child = command
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .spawn()
            .unwrap();
        Self { child, log: log.into() }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn assert_running(&mut self) {
        assert!(!self.has_ended(), "the process has ended:\n{}", self.log());
    }

    /// Waits for it to end by itself, and returns its exit code.
    pub fn exit_code(&mut self) -> i32 {
        super::wait_for("the process ends", || self.child.try_wait().unwrap()?.code())
    }

    pub fn terminate(&mut self) -> ExitStatus {
        run(Command::new("sh").args(["-c", &format!("kill -TERM {}", self.child.id())]), "").ok();
        self.child.wait().unwrap()
    }

    /// The most memory that has been resident, in MiB.
    pub fn peak_memory(&self) -> f64 {
        peak_memory(self.child.id()).unwrap()
    }

    /// The same without the program's code, which an unoptimized build has several times more of.
    pub fn peak_data(&self) -> f64 {
        self.peak_memory() - mebibytes(self.child.id(), "RssFile:").unwrap()
    }

    pub fn cpu_seconds(&self) -> f64 {
        const TICKS_A_SECOND: f64 = 100.0;
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap();
        let user_and_system = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
        user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_A_SECOND
    }
}

pub fn peak_memory(pid: u32) -> Option<f64> {
    mebibytes(pid, "VmHWM:")
}

fn mebibytes(pid: u32, field: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib: f64 = status.split(field).nth(1)?.split_whitespace().next()?.parse().ok()?;
    Some(kib / 1024.0)
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if thread::panicking() {
            let log = self.log();
            let last: Vec<_> = log
                .lines()
                .rev()
                .take(6)
                .map(|line| line.chars().take(300).collect::<String>())
                .collect();
            eprintln!(
                "--- end of {}\n{}",
                self.log.display(),
                last.into_iter().rev().collect::<Vec<_>>().join("\n")
            );
        }
    }
}
