//! One note, as every format gets it.

use std::fmt;

use crate::{
    finding::fix::Fix,
    text::{list, printable},
};

/// In the order in which reports give them, so that what was not checked stands by the verdict.
#[derive(Clone, Copy, PartialEq)]
pub enum Topic {
    Team,
    Exempted,
    AlreadyBroken,
    Config,
    Rollout,
    AddOn,
    Support,
    /// Rules that could not run.
    Skipped,
    Unchecked,
}

/// All of its text is printable.
#[derive(Clone)]
pub struct Note<'a> {
    pub topic: Topic,
    /// The rules that were skipped, or the one whose finding is exempted.
    pub rules: Vec<&'a str>,
    /// What was not checked, or is exempted.
    pub subject: Option<String>,
    pub text: String,
    /// How to close the gap, for each cluster that has it.
    pub remedies: Vec<GapRemedy<'a>>,
    pub blocks_verdict: bool,
}

#[derive(Clone)]
pub struct GapRemedy<'a> {
    /// `None` outside a fleet.
    pub cluster: Option<&'a str>,
    pub fix: Fix,
}

impl Topic {
    pub const ALL: [Self; 9] = [
        Self::Team,
        Self::Exempted,
        Self::AlreadyBroken,
        Self::Config,
        Self::Rollout,
        Self::AddOn,
        Self::Support,
        Self::Skipped,
        Self::Unchecked,
    ];

    pub fn heading(self) -> &'static str {
        match self {
            Self::Team => "Teams",
            Self::Exempted => "Exempted",
            Self::AlreadyBroken => "Already broken",
            Self::Config => "Config",
            Self::Rollout => "Rollout",
            Self::AddOn => "Add-ons",
            Self::Support => "Support",
            Self::Skipped => "Skipped",
            Self::Unchecked => "Not checked",
        }
    }

    /// The word that begins its lines. Users' scripts search for these.
    pub fn label(self) -> &'static str {
        match self {
            Self::Team => "team",
            Self::Exempted => "exempted",
            Self::AlreadyBroken => "already broken",
            Self::Config => "config",
            Self::Rollout => "rollout",
            Self::AddOn => "add-on",
            Self::Support => "support",
            Self::Skipped => "skipped",
            Self::Unchecked => "not checked",
        }
    }
}

impl<'a> Note<'a> {
    pub fn new(topic: Topic, text: &str) -> Self {
        Self {
            topic,
            rules: Vec::new(),
            subject: None,
            text: printable(text).into(),
            remedies: Vec::new(),
            blocks_verdict: false,
        }
    }

    pub fn about(self, subject: &str) -> Self {
        Self { subject: Some(printable(subject).into()), ..self }
    }

    pub fn of_rules(self, rules: Vec<&'a str>) -> Self {
        Self { rules, ..self }
    }

    /// In a fleet, each begins with its cluster's name.
    pub fn named_remedies(&self) -> impl Iterator<Item = Fix> {
        self.remedies.iter().map(|GapRemedy { cluster, fix }| match cluster {
            Some(cluster) => Fix::new(format!("In {cluster}: ")).then(fix.clone()),
            None => fix.clone(),
        })
    }

    pub fn text_with_remedy(&self) -> String {
        self.named_remedies().fold(self.text.clone(), |text, remedy| format!("{text} {remedy}"))
    }

    /// All that comes before its text in a line, such as `not checked: rehearsal`.
    pub fn prefix(&self) -> String {
        let label = self.topic.label();
        let start = match &self.rules[..] {
            [] => label.to_owned(),
            rules => list(rules.iter().map(|rule| format!("{label}[{rule}]")), usize::MAX),
        };
        match &self.subject {
            Some(subject) => format!("{start}: {subject}"),
            None => start,
        }
    }
}

/// One line.
impl fmt::Display for Note<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.prefix(), self.text_with_remedy())
    }
}
