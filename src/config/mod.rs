//! The config file.

mod exemption;
mod rollout;
mod team_label;
pub mod triggers;
mod yaml;

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

use self::yaml::{Word, empty_as_default, scalar};
pub use self::{exemption::Exemption, rollout::RolloutSettings, team_label::TeamLabel};
use crate::{
    finding::Severity,
    input::{cause_of, decoded, hidden_cause, yaml_options},
    k8s::{identity::Kind, labels::Labels},
    knowledge::{
        addons::{self, Addon},
        platform_table::Platform,
        releases::kinds::BuiltInKind,
    },
};

const MAX_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    /// Where it was read from, for reports.
    #[serde(skip)]
    source: Option<String>,
    /// False if the source is the gate's ConfigMap, or the defaults.
    #[serde(skip)]
    is_from_a_file: bool,
    version: FormatVersion,
    pub platform: Option<Platform>,
    pub self_registered: SelfRegistered,
    pub team_label: Option<TeamLabel>,
    #[serde(deserialize_with = "empty_as_default")]
    rules: BTreeMap<Word, Level>,
    #[serde(deserialize_with = "empty_as_default")]
    exemptions: Vec<Exemption>,
    #[serde(deserialize_with = "empty_as_default")]
    pub critical_pods: Vec<CriticalPods>,
    #[serde(deserialize_with = "empty_as_default")]
    pub triggers: Vec<triggers::TriggerRow>,
    #[serde(deserialize_with = "empty_as_default")]
    pub rollout: RolloutSettings,
    #[serde(deserialize_with = "empty_as_default")]
    addons: Vec<Addon>,
}

/// What the gate does about an error. Set by a flag, since the policy bindings must follow it.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Mode {
    /// Deny the change
    #[default]
    Enforce,
    /// Allow it, and report what would have been denied
    DryRun,
}

#[derive(Clone, Debug, Default)]
struct FormatVersion;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SelfRegistered {
    #[default]
    Warn,
    Deny,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Level {
    On(Severity),
    Off,
}

/// What the config needs to know of a rule.
pub struct KnownRule {
    pub name: &'static str,
    /// Otherwise an exemption can only name a kind that upgate knows.
    pub reports_on_any_kind: bool,
}

pub fn unknown_rule(name: &str) -> String {
    format!("unknown rule {name:?} (`upgate explain` lists the rules)")
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CriticalPods {
    pub namespace: String,
    /// A pattern for the names of workloads.
    pub name: Option<String>,
    #[serde(default)]
    pub labels: Labels,
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read the config file {0}")]
    Read(PathBuf, #[source] io::Error),
    #[error("the config file {0} is larger than 1 MiB")]
    TooLarge(PathBuf),
    #[error("{0}:{1}")]
    Invalid(PathBuf, String),
}

impl Config {
    /// The source of the config where there is none.
    pub const DEFAULTS: &str = "the defaults";

    pub fn load(path: &Path, rules: &[KnownRule]) -> Result<Self, ConfigError> {
        let read =
            || io::read_to_string(io::Read::take(decoded(fs::File::open(path)?), MAX_BYTES + 1));
        let text = read().map_err(|error| ConfigError::Read(path.into(), error))?;
        if text.len() as u64 > MAX_BYTES {
            return Err(ConfigError::TooLarge(path.into()));
        }
        let config = Self::parse(&text, rules)
            .map_err(|problem| ConfigError::Invalid(path.into(), problem))?;
        Ok(Self { is_from_a_file: true, ..config.read_from(&path.display().to_string()) })
    }

    pub fn read_from(self, source: &str) -> Self {
        Self { source: Some(source.into()), ..self }
    }

    pub fn source(&self) -> Option<&str> {
        self.source.as_deref()
    }

    /// What another command needs as `--config` to judge by this config.
    pub fn file(&self) -> Option<&str> {
        self.source().filter(|_| self.is_from_a_file)
    }

    /// The error is `LINE: CAUSE`.
    pub fn parse(yaml: &str, rules: &[KnownRule]) -> Result<Self, String> {
        let config = serde_saphyr::from_str_with_options::<Option<Self>>(yaml, yaml_options());
        let config = config.map(Option::unwrap_or_default).map_err(|error| {
            let line = error.location().map_or(1, |location| location.line() as usize);
            let hidden = hidden_cause(line, |at| yaml.lines().nth(at.checked_sub(1)?));
            format!("{line}: {}{hidden}", cause_of(&error))
        })?;
        config.check_names(rules).map(|()| config)
    }

    fn check_names(&self, rules: &[KnownRule]) -> Result<(), String> {
        let find = |Word { text, line }: &Word| {
            let rule = rules.iter().find(|rule| rule.name == text);
            rule.ok_or_else(|| format!("{line}: {}", unknown_rule(text)))
        };
        self.rules.keys().try_for_each(|name| find(name).map(drop))?;
        for exemption in &self.exemptions {
            let rule = find(&exemption.rule)?;
            if let Some(Word { text, line }) = &exemption.kind
                && !rule.reports_on_any_kind
                && !is_known_kind(text)
            {
                return Err(format!("{line}: {} reports on no kind {text:?}", rule.name));
            }
        }
        Ok(())
    }

    /// Its own rows, and the built-in ones of other names.
    pub fn addons(&self) -> impl Iterator<Item = &Addon> {
        let is_replaced = |row: &Addon| {
            self.addons.iter().any(|added| added.name.eq_ignore_ascii_case(&row.name))
        };
        self.addons.iter().chain(addons::BUILT_IN.iter().filter(move |row| !is_replaced(row)))
    }

    fn level(&self, rule: &str) -> Option<Level> {
        self.rules.iter().find(|(name, _)| name.text == rule).map(|(_, level)| *level)
    }

    pub fn is_on(&self, rule: &str) -> bool {
        self.level(rule) != Some(Level::Off)
    }

    /// The severity that the config sets, if it sets one.
    pub fn severity(&self, rule: &str) -> Option<Severity> {
        match self.level(rule)? {
            Level::On(severity) => Some(severity),
            Level::Off => None,
        }
    }

    pub fn exemptions(&self, rule: &str, now: Timestamp) -> impl Iterator<Item = &Exemption> {
        self.exemptions
            .iter()
            .filter(move |entry| entry.rule() == rule && entry.expired_at(now).is_none())
    }

    /// With those that have expired.
    pub fn all_exemptions(&self) -> &[Exemption] {
        &self.exemptions
    }
}

fn is_known_kind(name: &str) -> bool {
    name == Kind::CLUSTER.name()
        || Kind::all_known().any(|kind| kind.name() == name)
        || BuiltInKind::all().any(|row| row.kind == name)
}

impl<'de> Deserialize<'de> for FormatVersion {
    fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        scalar(yaml, |text| match text {
            "1" => Ok(Self),
            _ => Err(format!("this upgate reads config version 1, not {text:?}")),
        })
    }
}

impl<'de> Deserialize<'de> for Level {
    fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        scalar(yaml, |text| match text {
            "error" => Ok(Self::On(Severity::Error)),
            "warning" => Ok(Self::On(Severity::Warning)),
            // Helm reads an unquoted `off` in its values as a boolean.
            "off" | "false" => Ok(Self::Off),
            _ => Err(format!("unknown severity {text:?}, expected error, warning or off")),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULES: &[KnownRule] = &[KnownRule { name: "shadowed-api", reports_on_any_kind: false }];

    #[test]
    fn mistakes_are_refused_with_their_line() {
        let exemption = "exemptions:\n- name: a\n  reason: b\n  rule: shadowed-api\n";
        for (yaml, line, cause) in [
            ("platform: vks\n\nrulez: {}\n".to_owned(), 3, "rulez"),
            ("rules:\n  shadowed-api: off\n  no-such-rule: error\n".to_owned(), 3, "no-such-rule"),
            ("rules:\n  shadowed-api: loud\n".to_owned(), 2, "loud"),
            ("rollout:\n  unavailable: 0\n  surge: 101%\n".to_owned(), 3, "whole number of nodes"),
            ("rollout:\n  pools:\n    a: {surge: -1}\n".to_owned(), 3, "whole number of nodes"),
            ("rollout:\n  pools:\n    a: {maxSurge: 1}\n".to_owned(), 3, "maxSurge"),
            ("version:\u{a0}1\n".to_owned(), 1, "line 1 has a no-break space"),
            ("version: 1\nteamLabel: team=shop\n".to_owned(), 2, "a label's key"),
            ("# comment\nversion: 2\n".to_owned(), 2, "version 1"),
            (exemption.replace("shadowed-api", "typo"), 4, "typo"),
            (format!("{exemption}  kind: Crd\n"), 5, "Crd"),
            (format!("{exemption}  expires: soon\n"), 5, "soon"),
        ] {
            let error = Config::parse(&yaml, RULES).unwrap_err();
            assert!(error.starts_with(&format!("{line}: ")) && error.contains(cause), "{error}");
        }
    }

    #[test]
    fn an_empty_file_and_empty_sections_are_the_defaults() {
        for yaml in ["", "# nothing\n", "{}", "version: 1\nrules:\nexemptions:\n"] {
            assert!(Config::parse(yaml, RULES).expect(yaml).exemptions.is_empty());
        }
    }

    #[test]
    fn an_exemption_lasts_through_its_last_day() {
        let yaml = "exemptions: [{rule: shadowed-api, name: '*', reason: r, expires: 2030-01-31}]";
        let config = Config::parse(yaml, RULES).unwrap();
        let active = |at: &str| config.exemptions("shadowed-api", at.parse().unwrap()).count();
        assert_eq!((active("2030-01-31T23:59:59Z"), active("2030-02-01T00:00:00Z")), (1, 0));
    }
}
