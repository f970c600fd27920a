//! The readers, against answers on file. No test here starts a cloud's program.
//!
//! Each file in `answers` maps a part of a command line to what that command prints. The values
//! are made up.

mod failures;
mod mutations;
mod readers;

use std::{
    collections::BTreeMap,
    process::Command,
    sync::{Arc, Mutex},
    time::Duration,
};

use kube::config::Kubeconfig;
use serde_json::{Value, json};

use super::{CloudDepth, CloudQuestion, asker::Asker};
use crate::{
    cluster::kubeconfig_entry::KubeconfigEntry,
    program::ProgramError,
    snapshot::{cloud::CloudState, inputs::Gap},
};

/// A kubeconfig's entry, and what the cloud behind it answers.
#[derive(Clone)]
struct Fixture {
    cluster_name: &'static str,
    user_name: &'static str,
    server: &'static str,
    plugin: Value,
    answers: BTreeMap<String, Value>,
}

fn eks() -> Fixture {
    let arguments = ["--region", "us-east-1", "eks", "get-token", "--cluster-name", "shop"];
    let environment = [json!({"name": "AWS_PROFILE", "value": "production"})];
    Fixture {
        cluster_name: "arn:aws:eks:us-east-2:123456789012:cluster/shop",
        user_name: "me",
        server: "https://abc123.yl4.us-east-2.eks.example",
        plugin: json!({"command": "aws", "args": arguments, "env": environment}),
        answers: serde_json::from_str(include_str!("answers/aws.json")).unwrap(),
    }
}

fn gke() -> Fixture {
    Fixture {
        cluster_name: "gke_retail-1_us-west1_shop",
        user_name: "me",
        server: "https://192.0.2.7",
        plugin: json!({"command": "/opt/sdk/bin/gke-gcloud-auth-plugin"}),
        answers: serde_json::from_str(include_str!("answers/gcloud.json")).unwrap(),
    }
}

fn aks() -> Fixture {
    Fixture {
        cluster_name: "shop",
        user_name: "clusterUser_-shop_rg_shop",
        server: "https://shop.privatelink.eastus.aks.example:443",
        plugin: Value::Null,
        answers: serde_json::from_str(include_str!("answers/az.json")).unwrap(),
    }
}

struct Asked {
    state: Option<CloudState>,
    gaps: Vec<Gap>,
    calls: Vec<Command>,
}

type Printed = Result<Vec<u8>, ProgramError>;

fn line_of(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    Vec::from_iter(words.map(|word| word.to_str().unwrap())).join(" ")
}

impl Fixture {
    fn with_arguments(mut self, more: &[&str]) -> Self {
        let known = self.plugin["args"].as_array().cloned().unwrap_or_default();
        self.plugin["args"] =
            known.into_iter().chain(more.iter().map(|&word| word.into())).collect();
        self
    }

    fn editing(mut self, call: &str, pointer: &str, value: Value) -> Self {
        *self.answers.get_mut(call).unwrap().pointer_mut(pointer).unwrap() = value;
        self
    }

    fn question(&self, depth: CloudDepth) -> Option<CloudQuestion> {
        let context = json!({"cluster": self.cluster_name, "user": self.user_name});
        let file = json!({
            "contexts": [{"name": "renamed", "context": context}],
            "clusters": [{"name": self.cluster_name, "cluster": {"server": self.server}}],
            "users": [{"name": self.user_name, "user": {"exec": self.plugin}}],
        });
        let file: Kubeconfig = serde_json::from_value(file).unwrap();
        CloudQuestion::about(KubeconfigEntry::of(file, "renamed").unwrap(), depth)
    }

    fn ask(&self) -> Asked {
        self.ask_with(CloudDepth::Everything, |_| None)
    }

    /// `instead` gets each command line, and may answer in place of the file.
    fn ask_with(
        &self,
        depth: CloudDepth,
        instead: impl Fn(&str) -> Option<Printed> + Send + Sync + 'static,
    ) -> Asked {
        let answers = self.answers.clone();
        let calls = Arc::new(Mutex::new(Vec::new()));
        let made = calls.clone();
        let run = move |command: Command, _| {
            let line = line_of(&command);
            made.lock().unwrap().push(command);
            let fitting = answers.iter().filter(|(part, _)| line.contains(*part));
            let on_file = fitting.max_by_key(|(part, _)| part.len());
            let on_file = on_file.map(|(_, answer)| answer.to_string().into_bytes());
            instead(&line).unwrap_or(on_file.ok_or(ProgramError::Failed("no such thing".into())))
        };
        let asker = Asker::new(Arc::new(run), Duration::from_secs(60));
        let question = self.question(depth).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let state = runtime.block_on(question.ask(&asker, Some("made-up")));
        let calls = std::mem::take(&mut *calls.lock().unwrap());
        Asked { state, gaps: asker.into_gaps(), calls }
    }
}

impl Asked {
    fn lines(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.calls.iter().map(line_of));
        lines.sort();
        lines
    }

    /// Each gap as `SUBJECT: REASON`.
    fn gap_lines(&self) -> Vec<String> {
        self.gaps.iter().map(|gap| format!("{}: {}", gap.subject, gap.reason)).collect()
    }
}
