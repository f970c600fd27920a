//! Finds the ways in which files could be edited so that an object changes as wished.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{kustomize_patch, rewrite::Rewriter, route::EditRoute, wish::Wish};
use crate::manifest::{
    fields::{
        path::{FieldAction, FieldChange, in_words, keys, scalar_text},
        setter::{FileChange, WrittenDocument, WrittenField},
    },
    origins::{
        catalog::{Catalog, ObjectAt},
        value_layers::{ValueLayers, ValuePlace},
        value_proof::{ValueProver, as_override},
    },
    place::shown,
    repository::{kustomization, recipe::Form},
};

/// A value is set by a deployer, which a chart may render from a value that another one sets.
const MOST_DEPLOYERS: usize = 4;

/// The error completes "No patch, because …".
type Routed = Result<EditRoute, String>;

#[derive(Clone, Copy)]
pub struct Router<'a> {
    catalog: &'a Catalog<'a>,
    rewriter: &'a Rewriter<'a>,
    /// How many deployers lie between the wish's object and the one that is being edited.
    depth: usize,
}

/// Changes to one object.
#[derive(Clone, Copy)]
struct ObjectChanges<'c> {
    at: ObjectAt,
    object: &'c Value,
    changes: &'c [FieldChange],
}

impl<'a> Router<'a> {
    pub fn new(catalog: &'a Catalog<'a>, rewriter: &'a Rewriter<'a>) -> Self {
        Self { catalog, rewriter, depth: 0 }
    }

    /// The best first. The first is the one that edits each field where it is set.
    pub fn routes(&self, wish: &Wish) -> Vec<Routed> {
        let changes = &wish.changes();
        let mut distinct = Vec::new();
        for route in self.of_object(ObjectChanges { at: wish.at, object: &wish.object, changes }) {
            if !distinct.contains(&route) {
                distinct.push(route);
            }
        }
        distinct
    }

    fn of_object(&self, wanted: ObjectChanges<'_>) -> Vec<Routed> {
        let mut routes = match ValueLayers::of(self.catalog, wanted.at.install) {
            Some(layers) => self.through_values(wanted, &layers),
            None => vec![self.in_documents(wanted.at, wanted.changes)],
        };
        routes.extend(self.by_new_patch(wanted));
        routes
    }

    fn of_deployer(&self, at: ObjectAt, changes: &[FieldChange]) -> Vec<Routed> {
        let deeper = Self { depth: self.depth + 1, ..*self };
        match self.catalog.json(at) {
            Some(object) if self.depth < MOST_DEPLOYERS => {
                deeper.of_object(ObjectChanges { at, object: &object, changes })
            }
            _ => vec![Err(format!("upgate cannot trace {}", self.catalog.describe(at)))],
        }
    }

    /// In the last patch that sets each field, or else in the object's own file or template.
    fn in_documents(&self, at: ObjectAt, changes: &[FieldChange]) -> Routed {
        let kept = self.catalog.kept(at);
        let patches = kept.patches(&self.catalog.files);
        let own = kept.document_to_edit(&self.catalog.files);
        let mut route = Vec::new();
        let mut last_removal: Option<WrittenDocument> = None;
        for change in changes {
            let path = &change.path;
            let in_own = own.as_ref().map(|document| document.field(path));
            let mut in_patches = patches.iter().filter_map(|patch| patch.setting(path));
            // A merge patch names its object by the API version, so it must move along.
            if *path == keys(["apiVersion"]) {
                for field in in_patches.by_ref() {
                    route.push(self.edit(&field, change)?);
                }
            }
            // A field that takes another's place must reach just the objects that lose the other.
            let beside_removal = last_removal.as_ref().filter(|other| other.has_room_for(path));
            let field = in_patches.next().or(beside_removal.map(|other| other.field(path)));
            let field = field.or(in_own).ok_or_else(|| {
                format!("upgate finds nothing in the repository that sets {}", in_words(path))
            })?;
            if change.is_removal() {
                last_removal = Some(field.document().clone());
            }
            route.push(self.edit(&field, change)?);
        }
        Ok(EditRoute(route))
    }

    fn edit(&self, field: &WrittenField, change: &FieldChange) -> Result<FileChange, String> {
        let file = &field.document().file.name;
        let edit = field.change(&change.action).ok_or_else(|| format!("{file} has changed"))?;
        self.rewriter.check(&edit)?;
        Ok(edit)
    }

    fn through_values(&self, wanted: ObjectChanges<'_>, layers: &ValueLayers) -> Vec<Routed> {
        let ObjectChanges { at, object, changes } = wanted;
        let proved = ValueProver::new(self.catalog).changes_behind(at, layers, object, changes);
        let without_value = changes.iter().zip(&proved).filter(|(_, value)| value.is_none());
        let of_template = Vec::from_iter(without_value.map(|(change, _)| change.clone()));
        let of_values = Vec::from_iter(proved.into_iter().flatten());
        let in_template = self.in_documents(at, &of_template);
        if of_values.is_empty() {
            return vec![in_template];
        }

        let mut routes = vec![self.where_values_are_set(&of_values, layers)];
        let overrides = overrides(&of_values, layers.merged());
        for place in layers.places_for_overrides() {
            routes.extend(self.of_values(&place, &overrides));
        }
        let with_template = |route: Routed| [route, in_template.clone()].into_iter().collect();
        routes.into_iter().map(with_template).collect()
    }

    fn where_values_are_set(&self, changes: &[FieldChange], layers: &ValueLayers) -> Routed {
        let route_of = |change: &FieldChange| {
            // One layer has all of a list.
            let whole = as_override(change, &Value::Null).path;
            let place = match layers.place_of(&whole) {
                None if !layers.is_set(&whole) => layers.places_for_overrides().first().cloned(),
                place => place,
            };
            let place = place.ok_or_else(|| {
                format!("the value {} is not set in the repository", in_words(&whole))
            })?;
            self.of_values(&place, std::slice::from_ref(change)).swap_remove(0)
        };
        changes.iter().map(route_of).collect()
    }

    /// There is at least one.
    fn of_values(&self, place: &ValuePlace, changes: &[FieldChange]) -> Vec<Routed> {
        match place {
            ValuePlace::File(name) => vec![self.in_file(name, changes)],
            ValuePlace::Object { at, path } => {
                let below = |change: &FieldChange| change.at([&path[..], &change.path].concat());
                self.of_deployer(*at, &Vec::from_iter(changes.iter().map(below)))
            }
            ValuePlace::Parameter { at, path } => {
                let [FieldChange { action: FieldAction::Set(value), .. }] = changes else {
                    return vec![Err("a parameter of the Application sets the list".into())];
                };
                let text = scalar_text(value).unwrap_or_else(|| value.to_string());
                self.of_deployer(*at, &[FieldChange::set(path.clone(), text.into())])
            }
        }
    }

    /// For a file of one document.
    fn in_file(&self, name: &Arc<str>, changes: &[FieldChange]) -> Routed {
        let file = self.catalog.files.parsed.get(name);
        let document = file.as_ref().and_then(WrittenDocument::first_in);
        let document = document.ok_or_else(|| format!("{name} is empty, or too large"))?;
        let edits = changes.iter().map(|change| self.edit(&document.field(&change.path), change));
        Ok(EditRoute(edits.collect::<Result<_, _>>()?))
    }

    /// In the install's own kustomization, or else in its deployer.
    fn by_new_patch(&self, wanted: ObjectChanges<'_>) -> Vec<Routed> {
        let ObjectChanges { at, object, changes } = wanted;
        let install = &self.catalog.installs[at.install];
        let append = |list: &[&str], item: Value| FieldChange {
            path: keys(list.iter().copied()),
            action: FieldAction::Append(item),
        };
        let entry = kustomize_patch::entry(self.target(at), object, changes);
        let mut routes = Vec::new();
        if let Some(Form::Kustomization(overlay)) = install.recipe.as_ref().map(|own| &own.form)
            && let Some(file) = kustomization::file_in(&overlay.folder)
        {
            routes.push(self.in_file(&shown(&file), &[append(&["patches"], entry.clone())]));
        }
        let Some(deployer) = self.catalog.deployer_of(at.install) else { return routes };
        let change = match self.catalog.kind_of(deployer) {
            "Kustomization" => append(&["spec", "patches"], entry),
            "HelmRelease" => {
                append(&["spec", "postRenderers"], json!({"kustomize": {"patches": [entry]}}))
            }
            _ => return routes,
        };
        routes.extend(self.of_deployer(deployer, &[change]));
        routes
    }

    /// A patch applies before its own layer renames anything, and may go by the very first name.
    fn target(&self, at: ObjectAt) -> Value {
        let kept = self.catalog.kept(at);
        let id = &kept.object.id;
        let written = kept.document(&self.catalog.files).filter(|own| !own.file.tree.is_template);
        let name = written.as_ref().and_then(WrittenDocument::name).unwrap_or(&id.name);
        let mut target = json!({"kind": id.kind.name(), "name": name});
        let is_namesake = |other: &ObjectAt| {
            *other != at
                && other.install == at.install
                && self.catalog.kind_of(*other) == id.kind.name()
        };
        if self.catalog.named(&id.name).iter().any(is_namesake) {
            target["namespace"] = id.namespace().into();
        }
        target
    }
}

/// Of several changes to one list, the last override has them all.
fn overrides(changes: &[FieldChange], mut values: Value) -> Vec<FieldChange> {
    let mut overrides: Vec<FieldChange> = Vec::new();
    for change in changes {
        let whole = as_override(change, &values);
        change.apply_to(&mut values);
        overrides.retain(|earlier| earlier.path != whole.path);
        overrides.push(whole);
    }
    overrides
}
