//! Any value as JSON text. A `serde_json::Value` in between would cost ten times the memory.

use std::{collections::BTreeMap, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;

/// Keys are sorted, and of equal ones the last is kept.
pub struct JsonText(pub String);

impl JsonText {
    /// Each value is JSON already.
    pub fn object(fields: &BTreeMap<String, String>) -> Self {
        let length: usize = fields.iter().map(|(key, json)| key.len() + json.len() + 4).sum();
        let mut text = String::with_capacity(length + 2);
        text.push('{');
        for (index, (key, json)) in fields.iter().enumerate() {
            text.extend([if index == 0 { "" } else { "," }, &Self::string(key).0, ":", json]);
        }
        Self(text + "}")
    }

    /// Each item is JSON already.
    pub fn array(items: Vec<String>) -> Self {
        Self(["[", &items.join(","), "]"].concat())
    }

    fn string(text: &str) -> Self {
        Self(serde_json::to_string(text).unwrap_or_default())
    }
}

impl<'de> Deserialize<'de> for JsonText {
    fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
        value.deserialize_any(Writer)
    }
}

struct Writer;

macro_rules! scalars {
    ($($visit:ident: $scalar:ty),*) => {$(
        fn $visit<E>(self, value: $scalar) -> Result<JsonText, E> {
            Ok(JsonText(Value::from(value).to_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for Writer {
    type Value = JsonText;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<JsonText, A::Error> {
        let mut fields = BTreeMap::new();
        while let Some((key, JsonText(json))) = map.next_entry()? {
            fields.insert(key, json);
        }
        Ok(JsonText::object(&fields))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<JsonText, A::Error> {
        let mut items = Vec::new();
        while let Some(JsonText(json)) = sequence.next_element()? {
            items.push(json);
        }
        Ok(JsonText::array(items))
    }

    fn visit_str<E>(self, text: &str) -> Result<JsonText, E> {
        Ok(JsonText::string(text))
    }

    fn visit_unit<E>(self) -> Result<JsonText, E> {
        Ok(JsonText("null".into()))
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        manifest::yaml::as_kubernetes,
        stack::with_deep_stack,
        testing::{for_all, mutations_of},
    };

    const YAML: &str = "z: &z {b: [1, -2, 0.5, 1e3, 010, .inf, ~, yes], a: \"\\t\\\"é\", b2: {}}
1: [[], 99999999999999999999999, !!binary aGk=, !!str 1, !!null ]
true: {<<: *z, a: 1, a: 2}
\"\\\"\": |\n  text\n";

    #[test]
    fn the_text_is_that_of_a_value() {
        let both = |yaml: &str| {
            let text = serde_saphyr::from_str_with_options::<JsonText>(yaml, as_kubernetes());
            let value = serde_saphyr::from_str_with_options::<Value>(yaml, as_kubernetes());
            let text = text.ok().map(|text| text.0);
            assert_eq!(text, value.ok().map(|value| value.to_string()), "{yaml}");
            text
        };
        assert!(both(YAML).is_some());
        let mutate = || {
            for_all(mutations_of(YAML), |bytes| drop(both(&String::from_utf8_lossy(&bytes))));
        };
        with_deep_stack(mutate).unwrap();
    }
}
