//! Writes a deployer's fields into a kustomization, as Flux and `kustomize edit` do.

use serde_json::Value;

use super::{kustomization::folded_key, spec};

/// The lists in which an entry changes the one of its own name.
const LISTS_BY_NAME: [&str; 2] = ["images", "replicas"];

/// Text replaces what is there, and a list or a map is added to.
pub fn apply(kustomization: &mut Value, fields: Value) {
    let (Some(own_fields), Value::Object(fields)) = (kustomization.as_object_mut(), fields) else {
        return;
    };
    for (key, new) in fields {
        // An older kubectl refuses a field that it does not know, even an empty one.
        if new.is_null() || new.as_array().is_some_and(Vec::is_empty) {
            continue;
        }
        let as_written = own_fields.keys().find(|own| folded_key(own) == folded_key(&key)).cloned();
        let field = own_fields.entry(as_written.unwrap_or(key.clone())).or_insert(Value::Null);
        match (field, new) {
            (Value::Array(entries), Value::Array(more)) if LISTS_BY_NAME.contains(&&*key) => {
                more.into_iter().for_each(|entry| set_by_name(entries, entry));
            }
            (Value::Array(entries), Value::Array(more)) => entries.extend(more),
            (field, new) => spec::merge(field, new),
        }
    }
}

fn set_by_name(entries: &mut Vec<Value>, new: Value) {
    let Some(entry) = entries.iter_mut().find(|entry| entry["name"] == new["name"]) else {
        return entries.push(new);
    };
    // A tag and a digest are replaced together.
    let sets_version = !new["newTag"].is_null() || !new["digest"].is_null();
    if sets_version && let Some(old) = entry.as_object_mut() {
        old.remove("newTag");
        old.remove("digest");
    }
    spec::merge(entry, new);
}
