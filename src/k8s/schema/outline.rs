//! The two facts that are kept of a schema without faults.

use serde::Deserialize;

#[derive(Clone, Copy, Default, Deserialize)]
pub struct Outline {
    pub bytes: usize,
    pub has_default: bool,
}

impl Outline {
    /// `json` is a schema, or what `in_place_of_schema` wrote.
    pub fn of(json: &str) -> Self {
        if json.starts_with('[') {
            return serde_json::from_str(json).unwrap_or_default();
        }
        Self { bytes: json.len(), has_default: has_default(json) }
    }

    /// An array, which no schema is.
    pub fn in_place_of_schema(self) -> String {
        format!("[{},{}]", self.bytes, self.has_default)
    }
}

/// Searches the text, since parsing every schema would be slow. A property that is merely named
/// `default` is told by its value, which is a schema.
fn has_default(schema: &str) -> bool {
    const KEY: &str = "\"default\"";
    const TYPES: [&str; 6] = ["object", "array", "string", "integer", "number", "boolean"];
    #[derive(Deserialize)]
    struct Property {
        r#type: Option<String>,
        #[serde(rename = "x-kubernetes-int-or-string")]
        int_or_string: Option<bool>,
        #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
        preserves_unknown: Option<bool>,
    }

    let is_schema = |value: &str| {
        let property = Property::deserialize(&mut serde_json::Deserializer::from_str(value));
        property.is_ok_and(|own| {
            own.r#type.is_some_and(|name| TYPES.contains(&&*name))
                || own.int_or_string.or(own.preserves_unknown).is_some()
        })
    };
    let keys = memchr::memmem::find_iter(schema.as_bytes(), KEY);
    // Each value is read to its end, so many nested ones would take quadratic time.
    let values = keys.filter_map(|at| schema[at + KEY.len()..].trim_start().strip_prefix(':'));
    values.take(100).any(|value| !value.trim_start().starts_with("null") && !is_schema(value))
}
