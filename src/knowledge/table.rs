//! The data files that are compiled in.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

/// A test of each table shows that it is whole.
pub fn read<T: DeserializeOwned + Default>(yaml: &str) -> T {
    // By way of a `Value`, so that the binary holds the YAML parser once and not for each table.
    let rows = serde_saphyr::from_str::<Value>(yaml).map_err(|error| error.to_string());
    rows.and_then(|rows| T::deserialize(rows).map_err(|error| error.to_string()))
        .inspect_err(|error| debug_assert!(false, "{error}"))
        .unwrap_or_default()
}

/// For a table whose last row matches everything.
pub fn first_match<Row>(rows: &[Row], matches: impl Fn(&Row) -> bool) -> &Row {
    &rows[rows.iter().position(matches).unwrap_or(rows.len() - 1)]
}

/// Where a row's facts are from. Only those who keep the table read it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct SourceUrl;

impl TryFrom<String> for SourceUrl {
    type Error = String;

    fn try_from(url: String) -> Result<Self, String> {
        if url.starts_with("https://") { Ok(Self) } else { Err(format!("{url:?} is no link")) }
    }
}
