//! Writes changes as a new entry of `patches`, for a kustomization or a deployer.
//!
//! <https://kubectl.docs.kubernetes.io/references/kustomize/kustomization/patches/>

use serde_json::{Value, json};

use crate::manifest::fields::{
    emit::{self, Indents},
    path::{FieldAction, FieldChange, PathStep, as_pointer, value_at},
};

/// It is a JSON patch, since a merge patch would replace most lists whole.
pub fn entry(target: Value, object: &Value, changes: &[FieldChange]) -> Value {
    let mut object = object.clone();
    let mut operations = Vec::new();
    for change in changes {
        for guard in guards(&change.path) {
            if !operations.contains(&guard) {
                operations.push(guard);
            }
        }
        let before = object.clone();
        change.apply_to(&mut object);
        operations.push(operation(change, &before, &object));
    }
    let lines = emit::block(&operations.into(), Indents { mapping: 2, sequence: 2 });
    json!({"target": target, "patch": lines.join("\n")})
}

/// The patch goes by an item's position, so the build must fail once another item is there.
fn guards(path: &[PathStep]) -> impl Iterator<Item = Value> {
    path.iter().enumerate().filter_map(|(index, step)| {
        let PathStep::Item { name: Some(name), .. } = step else { return None };
        Some(json!({"op": "test", "path": as_pointer(&path[..=index]) + "/name", "value": name}))
    })
}

fn operation(change: &FieldChange, before: &Value, after: &Value) -> Value {
    let pointer = as_pointer(&change.path);
    // A JSON patch creates no parents, so the first that is missing is added with all below it.
    let mut parents = (1..=change.path.len()).map(|length| &change.path[..length]);
    if let Some(missing) = parents.find(|parent| value_at(before, parent).is_null()) {
        return json!({"op": "add", "path": as_pointer(missing), "value": value_at(after, missing)});
    }
    match &change.action {
        FieldAction::Set(Value::Null) | FieldAction::RemoveItem => {
            json!({"op": "remove", "path": pointer})
        }
        FieldAction::Set(value) => json!({"op": "replace", "path": pointer, "value": value}),
        FieldAction::Append(item) => json!({"op": "add", "path": pointer + "/-", "value": item}),
    }
}
