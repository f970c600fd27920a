//! Flux's `${NAME}` and `${NAME:=default}`.

use std::collections::BTreeMap;

use serde_json::Value;

pub type Variables = BTreeMap<String, String>;

/// A variable that is not known and has no default stays as it is written. `None` if the object
/// has none at all.
pub fn substituted(json: &str, variables: &Variables) -> Option<String> {
    let mut object = serde_json::from_str(Some(json).filter(|it| it.contains("${"))?).ok()?;
    substitute(&mut object, variables);
    Some(object.to_string())
}

fn substitute(value: &mut Value, variables: &Variables) {
    match value {
        Value::String(text) if text.contains("${") => {
            let new = in_text(text, variables);
            // Flux works on YAML text, in which a value that is only a variable has no quotes.
            let is_bare = text.starts_with("${") && text.find('}') == Some(text.len() - 1);
            let typed =
                serde_json::from_str(&new).ok().filter(|it: &Value| is_bare && !it.is_string());
            *value = typed.unwrap_or(new.into());
        }
        Value::Array(items) => items.iter_mut().for_each(|item| substitute(item, variables)),
        Value::Object(fields) => fields.values_mut().for_each(|field| substitute(field, variables)),
        _ => {}
    }
}

fn in_text(mut text: &str, variables: &Variables) -> String {
    let mut new = String::new();
    while let Some((before, rest)) = text.split_once("${")
        && let Some((inside, after)) = rest.split_once('}')
    {
        let (name, operation) =
            inside.split_at(inside.find([':', '=', '-']).unwrap_or(inside.len()));
        let default = operation.trim_start_matches(':').strip_prefix(['=', '-']);
        let known = variables
            .get(name)
            .filter(|it| operation.is_empty() || (default.is_some() && !it.is_empty()));
        match (before.strip_suffix('$'), known.map(String::as_str).or(default)) {
            (None, Some(value)) => new.extend([before, value]),
            (escaped, _) => new.extend([escaped.unwrap_or(before), "${", inside, "}"]),
        }
        text = after;
    }
    new + text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_variable_gets_its_value_or_its_default_or_stays() {
        let variables = Variables::from([("A".into(), "3".into())]);
        let written =
            json!(["${A}", "${A:=1}", "${B:=2}", "${B:-x}", "v${A}-${B}", "$${A}", "${A"]);
        let expected = json!([3, 3, 2, "x", "v3-${B}", "${A}", "${A"]);
        assert_eq!(substituted(&written.to_string(), &variables), Some(expected.to_string()));
    }
}
