//! Flux's `${NAME}`, `${NAME:=default}` and the other forms that it takes from Bash.
//!
//! <https://github.com/fluxcd/pkg/tree/main/envsubst>

use std::{collections::BTreeMap, mem};

use serde_json::Value;

use super::yaml::yaml_as_json;

/// Of a variable in another's default.
const MOST_NESTING: usize = 8;

/// By default nothing is known, so only variables with a default get a value.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Substitution {
    /// An encrypted value is `None`.
    pub variables: BTreeMap<String, Option<String>>,
    /// Whether these are all that Flux has, so that any other variable is empty.
    pub is_complete: bool,
}

impl Substitution {
    /// A variable whose value is not known stays as it is written. `None` if there is nothing
    /// to substitute.
    pub fn apply(&self, json: &str) -> Option<String> {
        if !json.contains("${") && !json.contains("$$") {
            return None;
        }
        let mut object = serde_json::from_str(json).ok()?;
        self.in_value(&mut object);
        Some(object.to_string())
    }

    fn in_value(&self, value: &mut Value) {
        match value {
            Value::String(text) if text.contains('$') => {
                let new = self.in_text(text, 0);
                // Flux works on YAML text, in which a value that is only a variable has no quotes.
                let is_bare = text.strip_prefix("${").and_then(split_at_end);
                let is_bare = is_bare.is_some_and(|(_, after)| after.is_empty());
                *value = match is_bare.then(|| as_yaml(&new)).flatten() {
                    Some(typed) => typed,
                    None => new.into(),
                };
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.in_value(item)),
            Value::Object(fields) => {
                for (key, mut field) in mem::take(fields) {
                    self.in_value(&mut field);
                    fields.insert(self.in_text(&key, 0), field);
                }
            }
            _ => {}
        }
    }

    fn in_text(&self, mut text: &str, nesting: usize) -> String {
        let mut new = String::new();
        while nesting < MOST_NESTING
            && let Some((before, rest)) = text.split_once('$')
        {
            new.push_str(before);
            let Some((inside, after)) = rest.strip_prefix('{').and_then(split_at_end) else {
                // `$$` is how one writes `$` itself.
                new.push('$');
                text = rest.strip_prefix('$').unwrap_or(rest);
                continue;
            };
            match self.value_of(inside, nesting) {
                Some(value) => new.push_str(&value),
                None => new.extend(["${", inside, "}"]),
            }
            text = after;
        }
        new + text
    }

    fn value_of(&self, expression: &str, nesting: usize) -> Option<String> {
        let is_in_name = |character: char| character.is_alphanumeric() || character == '_';
        let operation = expression.trim_start_matches(is_in_name);
        let name = expression.strip_suffix(operation).filter(|name| !name.is_empty())?;
        let value = match self.variables.get(name) {
            Some(value) => Some(value.as_deref()?),
            None => self.is_complete.then_some(""),
        };
        let operation = self.in_text(operation, nesting + 1);
        let default = operation.strip_prefix(':').unwrap_or(&operation).strip_prefix(['=', '-']);
        match default {
            Some(default) => Some(value.filter(|text| !text.is_empty()).unwrap_or(default).into()),
            None => changed(value?, &operation),
        }
    }
}

/// The text before the brace that ends a variable, and the text after it.
fn split_at_end(text: &str) -> Option<(&str, &str)> {
    let mut inner_variables = 0_usize;
    for (index, brace) in text.match_indices(['{', '}']) {
        match (brace, inner_variables) {
            ("{", _) => inner_variables += usize::from(text[..index].ends_with('$')),
            (_, 0) => return Some((&text[..index], &text[index + 1..])),
            _ => inner_variables -= 1,
        }
    }
    None
}

/// `None` for an operation that upgate does not know, such as one with a wildcard.
fn changed(value: &str, operation: &str) -> Option<String> {
    let argument = operation.trim_start_matches([',', '^', ':', '/', '#', '%']);
    let (old, new) = argument.split_once('/').unwrap_or((argument, ""));
    let is_literal = !argument.contains(['*', '?', '[']);
    Some(match operation.strip_suffix(argument)? {
        "" if argument.is_empty() => value.into(),
        ",," => value.to_lowercase(),
        "^^" => value.to_uppercase(),
        "/" => value.replacen(old, new, 1),
        "//" => value.replace(old, new),
        "#" | "##" if is_literal => value.strip_prefix(argument).unwrap_or(value).into(),
        "%" | "%%" if is_literal => value.strip_suffix(argument).unwrap_or(value).into(),
        ":" => {
            let (start, length) = match argument.split_once(':') {
                Some((start, length)) => (start.parse(), length.parse()),
                None => (argument.parse(), Ok(usize::MAX)),
            };
            match (start, length) {
                (Ok(start), Ok(length)) => value.chars().skip(start).take(length).collect(),
                _ if argument.contains('-') => return None,
                // Flux cuts nothing off if a position is no number.
                _ => value.into(),
            }
        }
        _ => return None,
    })
}

fn as_yaml(text: &str) -> Option<Value> {
    serde_json::from_str(&yaml_as_json(text, 1).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn substituted(written: Value, is_complete: bool) -> Value {
        let values = [("A", Some("3")), ("QUOTED", Some("\"00\"")), ("HOST", Some("Shop.a.test"))];
        let values = values.into_iter().chain([("SEALED", None)]);
        let variables = values.map(|(name, value)| (name.into(), value.map(Into::into))).collect();
        let json = Substitution { variables, is_complete }.apply(&written.to_string()).unwrap();
        serde_json::from_str(&json).unwrap()
    }

    #[test]
    fn a_variable_gets_its_value_or_its_default_or_stays() {
        let written =
            json!(["${A}", "${A:=1}", "${B:=2}", "${B:-x}", "v${A}-${B}", "$${A}", "${A"]);
        assert_eq!(substituted(written, false), json!([3, 3, 2, "x", "v3-${B}", "${A}", "${A"]));
    }

    #[test]
    fn a_variable_that_flux_lacks_is_empty_and_an_encrypted_one_stays() {
        let written =
            json!({"k${A}": ["v${B}", "${B}", "${SEALED:=1}", "${B:=${A}}", "${QUOTED}"]});
        assert_eq!(substituted(written, true), json!({"k3": ["v", null, "${SEALED:=1}", 3, "00"]}));
    }

    #[test]
    fn a_value_can_be_cut_and_changed() {
        for (written, expected) in [
            ("${HOST,,}", "shop.a.test"),
            ("${HOST/./-}", "Shop-a.test"),
            ("${HOST//./-}", "Shop-a-test"),
            ("${HOST:1:3}", "hop"),
            ("${HOST:position}", "Shop.a.test"),
            ("$$HOST $HOST $$$$ $$${A}", "$HOST $HOST $$ $3"),
            ("${HOST%.test}", "Shop.a"),
            ("${HOST#*.}", "${HOST#*.}"),
        ] {
            assert_eq!(substituted(written.into(), true), expected);
        }
    }
}
