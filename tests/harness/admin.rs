//! What a cluster's administrator has: a client, a folder with a kubeconfig, and the commands.

use std::{env, fs, ops::Deref, path::PathBuf, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    client::Client,
    process::{Daemon, Ran, run, upgate_binary},
    tools,
};

pub struct Admin {
    pub client: Client,
    /// It holds `admin.kubeconfig` and `audit.log`.
    pub dir: TempDir,
}

impl Deref for Admin {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Admin {
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Returns the file's path.
    pub fn write(&self, name: &str, text: &str) -> String {
        fs::write(self.path(name), text).unwrap();
        self.path(name).display().to_string()
    }

    pub fn token_of(&self, namespace: &str, account: &str) -> String {
        self.token_for(namespace, account, &[])
    }

    /// Without `audiences`, it is for the API server.
    pub fn token_for(&self, namespace: &str, account: &str, audiences: &[&str]) -> String {
        let request = json!({"spec": {"expirationSeconds": 86_400, "audiences": audiences}});
        let answer = self.post(
            &format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"),
            &request,
        );
        answer.ok().json()["status"]["token"].as_str().unwrap().into()
    }

    pub fn audit_log(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.path("audit.log")).unwrap_or_default();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// A command aimed at this cluster, with `upgate` and `kubectl` on its PATH.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let ours =
            [upgate_binary(), tools::kubectl()].map(|binary| binary.parent().unwrap().to_owned());
        let path = env::join_paths(
            ours.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap_or_default())),
        )
        .unwrap();
        let mut command = Command::new(program);
        command
            .current_dir(super::repository(""))
            .env("KUBECONFIG", self.path("admin.kubeconfig"))
            .env("PATH", path)
            .env("NO_PROXY", "*");
        for variable in ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR"] {
            command.env(variable, self.path("home"));
        }
        command
    }

    pub fn kubectl(&self, args: &[&str], input: &str) -> Ran {
        run(self.command(tools::kubectl()).args(args), input)
    }

    pub fn helm(&self, major: u8, args: &[&str]) -> Ran {
        run(self.command(tools::helm(major)).args(args), "")
    }

    pub fn upgate(&self, args: &[&str], input: &str) -> Ran {
        run(self.command(upgate_binary()).args(args), input)
    }

    /// `upgate status --watch`, in the background.
    pub fn watch(&self, more: &[&str]) -> Daemon {
        let mut command = self.command(upgate_binary());
        Daemon::start(command.args(["status", "--watch"]).args(more), &self.path("watch.log"))
    }

    pub fn audit(&self) -> Ran {
        self.upgate(&["audit", "-o", "json"], "")
    }

    /// Pastes the first `kubectl` command of a fix into a shell.
    #[track_caller]
    pub fn run_fix(&self, fix: &str) {
        let command = fix
            .split('`')
            .find(|part| part.starts_with("kubectl "))
            .unwrap_or_else(|| panic!("no command in {fix}"));
        run(self.command("sh").current_dir(&self.dir).args(["-c", command]), "").ok();
    }
}
