//! Reads the objects of Flux and Argo CD into structs, as forgivingly as an API server does.

use std::{borrow::Cow, ops::Deref, path::Path};

use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{
    manifest::{file, place::shown, yaml::yaml_as_json},
    stack::with_deep_stack,
    text::with_causes,
};

/// Why a deployer is not followed. Reports count those with the same reason together.
pub type Reason = Cow<'static, str>;

pub const ELSEWHERE: Reason =
    Cow::Borrowed("the source is not in this repository; check that one too");

pub const NO_SUCH_PATH: Reason = Cow::Borrowed("the path is not in this repository");

/// In a chart's values `null` removes a default, and so is not the same as absent.
const CHART_VALUES: [&str; 2] = ["values", "valuesObject"];

/// A string, or a number or a boolean that was written without quotes, such as the version `1.2`.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize)]
pub struct ScalarText(pub String);

/// A patch for kustomize. It has no `path`, so it cannot name a file.
#[derive(Default, PartialEq, Deserialize, Serialize)]
pub struct InlinePatch {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    options: Option<Value>,
}

/// A field that is `null` counts as absent, and so does `json` itself.
pub fn read<T: DeserializeOwned + Default>(json: &Value) -> Result<T, Reason> {
    if json.is_null() {
        return Ok(T::default());
    }
    let mut json = json.clone();
    drop_nulls(&mut json);
    serde_path_to_error::deserialize(json).map_err(|error| {
        format!("its field {} cannot be read: {}", error.path(), error.inner()).into()
    })
}

/// To a controller, which is written in Go, empty text is the same as none.
pub fn stated(text: Option<ScalarText>) -> Option<ScalarText> {
    text.filter(|text| !text.is_empty())
}

/// Applies a JSON merge patch: objects are merged, `null` removes a field, and all else replaces.
pub fn merge(target: &mut Value, patch: Value) {
    let Value::Object(changes) = patch else {
        *target = patch;
        return;
    };
    let mut fields = match target.take() {
        Value::Object(fields) => fields,
        _ => Map::new(),
    };
    for (key, change) in changes {
        if change.is_null() {
            fields.remove(&key);
        } else {
            merge(fields.entry(key).or_insert(Value::Null), change);
        }
    }
    *target = fields.into();
}

/// One YAML or JSON document, read as Kubernetes would. `what` names it in an error.
pub fn parse_yaml(text: &str, what: &str) -> Result<Value, Reason> {
    let parse = || {
        let json = yaml_as_json(text, 1)?;
        serde_json::from_str(&json).map_err(|error| error.to_string())
    };
    let parsed = with_deep_stack(parse).unwrap_or_else(|error| Err(error.to_string()));
    parsed.map_err(|cause| format!("{what} cannot be read: {cause}").into())
}

pub fn read_text(path: &Path) -> Result<String, Reason> {
    file::text(path).map(|section| section.text).map_err(|error| with_causes(&error).into())
}

pub fn read_yaml(path: &Path) -> Result<Value, Reason> {
    parse_yaml(&read_text(path)?, &shown(path))
}

fn drop_nulls(json: &mut Value) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            for (key, value) in fields {
                if !CHART_VALUES.contains(&key.as_str()) {
                    drop_nulls(value);
                }
            }
        }
        _ => {}
    }
}

impl<'de> Deserialize<'de> for ScalarText {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        match Value::deserialize(json)? {
            Value::String(text) => Ok(Self(text)),
            scalar @ (Value::Number(_) | Value::Bool(_)) => Ok(Self(scalar.to_string())),
            _ => Err(serde::de::Error::custom("it is not text")),
        }
    }
}

impl Deref for ScalarText {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl From<ScalarText> for String {
    fn from(text: ScalarText) -> Self {
        text.0
    }
}
