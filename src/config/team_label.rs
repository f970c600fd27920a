//! The key of the label that names a team.

use std::{ops::Deref, str::FromStr};

use serde::{Deserialize, Deserializer};

use super::yaml::scalar;

#[derive(Clone, Debug)]
pub struct TeamLabel(String);

impl FromStr for TeamLabel {
    type Err = String;

    /// The likely mistake is `team=shop`, which no object could have as a key.
    fn from_str(key: &str) -> Result<Self, String> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
        if key.is_empty() || !key.chars().all(is_allowed) {
            return Err(format!("{key:?} is not a label's key, such as team or example.com/team"));
        }
        Ok(Self(key.into()))
    }
}

impl Deref for TeamLabel {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de> Deserialize<'de> for TeamLabel {
    fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        scalar(yaml, str::parse)
    }
}
