//! The rules, one to a file, in a folder for each subject.

pub mod apis;
mod cloud_trouble;
mod documentation;
mod dry_run_doubt;
mod group;
pub mod health;
#[cfg(test)]
mod platforms;
pub mod releases;
pub mod rollout;
pub mod rule;
pub mod rule_context;
#[cfg(test)]
mod tests;
pub mod upgrade;
pub mod webhooks;

use self::rule::{Check, Rule};
use crate::config::KnownRule;

pub fn all() -> impl Iterator<Item = &'static Rule> {
    let subjects = [
        apis::RULES,
        webhooks::RULES,
        rollout::RULES,
        releases::RULES,
        health::RULES,
        upgrade::RULES,
    ];
    subjects.into_iter().flatten().copied()
}

pub fn named(name: &str) -> Result<&'static Rule, String> {
    all().find(|rule| rule.name == name).ok_or_else(|| crate::config::unknown_rule(name))
}

/// What a config file may say of the rules.
pub fn known_to_config() -> Vec<KnownRule> {
    let known = |rule: &Rule| KnownRule {
        name: rule.name,
        reports_on_any_kind: !matches!(rule.check, Check::Object(..)),
    };
    all().map(known).collect()
}
