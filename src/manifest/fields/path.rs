//! Paths to the fields of an object's JSON, and changes to those fields.

use serde_json::{Value, json};

use crate::{
    finding::patch::{FieldEdit, pointer},
    k8s::quantity::Quantity,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PathStep {
    Key(String),
    /// A patch lists only some items, and in its own order. So one that has a name goes by that.
    Item {
        index: usize,
        name: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FieldAction {
    /// To Kubernetes, kustomize and Helm alike, `null` takes the field away.
    Set(Value),
    Append(Value),
    RemoveItem,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FieldChange {
    pub path: Vec<PathStep>,
    pub action: FieldAction,
}

/// The pointer to a field that is not as a fix expects it to be.
#[derive(Debug, PartialEq)]
pub struct UnexpectedField(pub String);

impl PathStep {
    pub fn key(key: &str) -> Self {
        Self::Key(key.into())
    }

    pub fn at(index: usize) -> Self {
        Self::Item { index, name: None }
    }

    pub fn as_key(&self) -> Option<&str> {
        if let Self::Key(key) = self { Some(key) } else { None }
    }

    fn to_item_of(items: &[Value], index: usize) -> Self {
        let name = items.get(index).and_then(|item| item["name"].as_str());
        Self::Item { index, name: name.map(String::from) }
    }

    /// As a JSON pointer has it, without escapes.
    pub fn segment(&self) -> String {
        match self {
            Self::Key(key) => key.clone(),
            Self::Item { index, .. } => index.to_string(),
        }
    }
}

pub fn keys<'a>(keys: impl IntoIterator<Item = &'a str>) -> Vec<PathStep> {
    keys.into_iter().map(PathStep::key).collect()
}

pub fn segments(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|segment| segment.replace("~1", "/").replace("~0", "~"))
}

/// The path that a JSON pointer takes through `object`, which need not have all of it.
pub fn path_in(object: &Value, pointer: &str) -> Vec<PathStep> {
    let mut path = Vec::new();
    for segment in segments(pointer) {
        let step = match (value_at(object, &path), segment.parse()) {
            (Value::Array(items), Ok(index)) => PathStep::to_item_of(items, index),
            _ => PathStep::Key(segment),
        };
        path.push(step);
    }
    path
}

/// The same for any object. `None` if a segment could be a position in a list.
pub fn path_of_keys(pointer: &str) -> Option<Vec<PathStep>> {
    let key = |segment: String| segment.parse::<usize>().is_err().then_some(PathStep::Key(segment));
    segments(pointer).map(key).collect()
}

pub fn as_pointer(path: &[PathStep]) -> String {
    path.iter().fold(String::new(), |parent, step| pointer(&parent, &step.segment()))
}

/// Such as `spec.versions[v1].served`.
pub fn in_words(path: &[PathStep]) -> String {
    let word = |step: &PathStep| match step {
        PathStep::Key(key) => format!(".{key}"),
        PathStep::Item { name: Some(name), .. } => format!("[{name}]"),
        PathStep::Item { index, .. } => format!("[{index}]"),
    };
    path.iter().map(word).collect::<String>().trim_start_matches('.').into()
}

/// `null` if there is none.
pub fn value_at<'a>(object: &'a Value, path: &[PathStep]) -> &'a Value {
    path.iter().fold(object, |parent, step| match step {
        PathStep::Key(key) => &parent[key],
        PathStep::Item { index, .. } => &parent[index],
    })
}

/// Calls `visit` with each value inside `object`, a parent before its children.
pub fn each_field(object: &Value, visit: &mut impl FnMut(&[PathStep], &Value)) {
    fn walk(value: &Value, path: &mut Vec<PathStep>, visit: &mut impl FnMut(&[PathStep], &Value)) {
        let children: Vec<(PathStep, &Value)> = match value {
            Value::Object(fields) => {
                fields.iter().map(|(key, field)| (PathStep::key(key), field)).collect()
            }
            Value::Array(items) => (0..items.len())
                .map(|index| PathStep::to_item_of(items, index))
                .zip(items)
                .collect(),
            _ => Vec::new(),
        };
        for (step, child) in children {
            path.push(step);
            visit(path, child);
            walk(child, path, visit);
            path.pop();
        }
    }
    walk(object, &mut Vec::new(), visit);
}

pub fn first_field(
    object: &Value,
    fits: impl Fn(&[PathStep], &Value) -> bool,
) -> Option<Vec<PathStep>> {
    let mut first = None;
    each_field(object, &mut |path, value| {
        if first.is_none() && fits(path, value) {
            first = Some(path.to_vec());
        }
    });
    first
}

/// A scalar as it reads, without quotes.
pub fn scalar_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Number(_) | Value::Bool(_) => false,
    }
}

/// The pointers to the fields in which the two differ. A field that is `null` counts as absent.
pub fn differences(one: &Value, other: &Value) -> Vec<String> {
    fn compare(one: &Value, other: &Value, at: &str, found: &mut Vec<String>) {
        match (one, other) {
            _ if one == other => {}
            (Value::Object(ours), Value::Object(theirs)) => {
                let only_theirs = theirs.keys().filter(|key| !ours.contains_key(*key));
                for key in ours.keys().chain(only_theirs) {
                    compare(&one[key], &other[key], &pointer(at, key), found);
                }
            }
            (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
                for (index, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
                    compare(ours, theirs, &format!("{at}/{index}"), found);
                }
            }
            _ => found.push(at.into()),
        }
    }
    let mut found = Vec::new();
    compare(one, other, "", &mut found);
    found
}

impl FieldChange {
    pub fn set(path: Vec<PathStep>, value: Value) -> Self {
        Self { path, action: FieldAction::Set(value) }
    }

    pub fn is_removal(&self) -> bool {
        self.action == FieldAction::Set(Value::Null)
    }

    /// The field whose value changes. For an item that is removed, that is its list.
    pub fn field(&self) -> &[PathStep] {
        match (&self.action, &self.path[..]) {
            (FieldAction::RemoveItem, [list @ .., _]) => list,
            (_, path) => path,
        }
    }

    /// The same change, to a field that is elsewhere.
    pub fn at(&self, path: Vec<PathStep>) -> Self {
        Self { path, action: self.action.clone() }
    }

    /// Creates the parents that are missing. A path through a missing item changes nothing.
    pub fn apply_to(&self, object: &mut Value) {
        match (&self.action, &self.path[..]) {
            (FieldAction::Set(value), path) => {
                if let Some(field) = field_mut(object, path) {
                    *field = value.clone();
                }
            }
            (FieldAction::Append(item), path) => match field_mut(object, path) {
                Some(Value::Array(items)) => items.push(item.clone()),
                Some(other) => *other = json!([item]),
                None => {}
            },
            (FieldAction::RemoveItem, [list @ .., PathStep::Item { index, .. }]) => {
                if let Some(Value::Array(items)) = field_mut(object, list)
                    && *index < items.len()
                {
                    items.remove(*index);
                }
            }
            (FieldAction::RemoveItem, _) => {}
        }
    }
}

fn field_mut<'a>(object: &'a mut Value, path: &[PathStep]) -> Option<&'a mut Value> {
    path.iter().try_fold(object, |parent, step| match step {
        PathStep::Key(key) => {
            if !parent.is_object() {
                *parent = json!({});
            }
            Some(&mut parent[key])
        }
        PathStep::Item { index, .. } => parent.get_mut(index),
    })
}

/// What `edits` change in `object`, without what it has already. The edits may have been made for
/// the live object, so their tests decide whether this is still the same one.
pub fn changes_to(
    object: &Value,
    edits: &[FieldEdit],
) -> Result<Vec<FieldChange>, UnexpectedField> {
    let edits = aimed_at(object, edits);
    let mut changes = Vec::new();
    for edit in edits.iter().filter(|edit| !edit.is_test()) {
        changes.extend(changes_of_one(object, edit)?);
    }
    // A manifest that has been mended fails the tests too, and that is no fault.
    if changes.is_empty() {
        return Ok(changes);
    }
    let fails = |test: &&FieldEdit| {
        !is_alike(object.pointer(&test.path).unwrap_or(&Value::Null), &test.value)
    };
    match edits.iter().filter(|edit| edit.is_test()).find(fails) {
        Some(failed) => Err(UnexpectedField(failed.path.clone())),
        None => Ok(changes),
    }
}

/// An edit goes by an item's position, and tests its name. Here the item may be elsewhere.
fn aimed_at(object: &Value, edits: &[FieldEdit]) -> Vec<FieldEdit> {
    let moved = |test: &FieldEdit| {
        let item = test.path.strip_suffix("/name")?;
        let (list, _) = item.rsplit_once('/')?;
        let items = object.pointer(list)?.as_array()?;
        let index = items.iter().position(|item| item["name"] == test.value)?;
        Some((format!("{item}/"), format!("{list}/{index}/")))
    };
    let moves: Vec<_> = edits.iter().filter(|edit| edit.is_test()).filter_map(moved).collect();
    let aimed = |edit: &FieldEdit| {
        let new_path =
            moves.iter().find_map(|(from, to)| Some(to.clone() + edit.path.strip_prefix(from)?));
        FieldEdit { path: new_path.unwrap_or_else(|| edit.path.clone()), ..edit.clone() }
    };
    edits.iter().map(aimed).collect()
}

fn changes_of_one(object: &Value, edit: &FieldEdit) -> Result<Vec<FieldChange>, UnexpectedField> {
    let unexpected = || UnexpectedField(edit.path.clone());
    if let Some(list) = edit.appends_to() {
        let path = path_in(object, list);
        let items = value_at(object, &path).as_array().map_or(&[][..], Vec::as_slice);
        let name = &edit.value["name"];
        if items.contains(&edit.value) {
            return Ok(Vec::new());
        }
        if !name.is_null() && items.iter().any(|item| item["name"] == *name) {
            return Err(unexpected());
        }
        return Ok(vec![FieldChange { path, action: FieldAction::Append(edit.value.clone()) }]);
    }
    let path = path_in(object, &edit.path);
    match (value_at(object, &path), &edit.value) {
        (present, new) if is_alike(present, new) => Ok(Vec::new()),
        // The last item goes first, so that the others keep their positions.
        (Value::Array(items), Value::Array(kept))
            if kept.iter().all(|item| items.contains(item)) =>
        {
            let dropped = (0..items.len()).rev().filter(|&index| !kept.contains(&items[index]));
            let removal = |index| FieldChange {
                path: [&path[..], &[PathStep::at(index)]].concat(),
                action: FieldAction::RemoveItem,
            };
            Ok(dropped.map(removal).collect())
        }
        (Value::Array(_), Value::Array(_)) => Err(unexpected()),
        _ => Ok(vec![FieldChange::set(path, edit.value.clone())]),
    }
}

/// The API server respells quantities: `pods: 10` as `"10"`, and `1000m` as `"1"`.
pub fn is_alike(one: &Value, other: &Value) -> bool {
    let quantity = |value: &Value| Quantity::try_from(value.clone()).ok();
    let are_scalars = scalar_text(one).is_some() && scalar_text(other).is_some();
    one == other || (are_scalars && quantity(one).is_some() && quantity(one) == quantity(other))
}
