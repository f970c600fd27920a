//! What the findings about one object want it to be.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    finding::{
        Finding,
        fix::{Effect, ManifestEdit},
    },
    manifest::{
        fields::path::{
            FieldAction, FieldChange, UnexpectedField, changes_to, in_words, is_empty, path_in,
        },
        origins::{
            catalog::{Catalog, ObjectAt},
            live,
        },
    },
    text::list,
};

pub struct PatchRequest<'a> {
    pub finding: &'a Finding,
    /// The name of its install or cluster.
    pub part: Option<&'a str>,
    /// The position of its install in the catalog. `None` for a finding about a live object.
    pub install: Option<usize>,
}

pub struct Wish {
    pub at: ObjectAt,
    /// As it is built today.
    pub object: Value,
    parts: Vec<RequestedChanges>,
}

#[derive(Clone)]
struct RequestedChanges {
    /// The request's position.
    request: usize,
    changes: Vec<FieldChange>,
}

impl Wish {
    pub fn requests(&self) -> impl Iterator<Item = usize> {
        self.parts.iter().map(|part| part.request)
    }

    /// Each once. Fields are taken away first, as a chart may write a field only without another.
    pub fn changes(&self) -> Vec<FieldChange> {
        let mut changes = Vec::new();
        for change in self.parts.iter().flat_map(|part| &part.changes) {
            if !changes.contains(change) {
                changes.push(change.clone());
            }
        }
        changes.sort_by_key(|change| !change.is_removal());
        changes
    }

    pub fn wanted(&self) -> Value {
        let mut wanted = self.object.clone();
        self.changes().iter().for_each(|change| change.apply_to(&mut wanted));
        wanted
    }

    pub fn one_by_one(&self) -> impl Iterator<Item = Self> {
        let single = |part: &RequestedChanges| Self {
            at: self.at,
            object: self.object.clone(),
            parts: vec![part.clone()],
        };
        self.parts.iter().map(single)
    }

    /// Both must be about one object.
    pub fn and(mut self, other: Self) -> Self {
        self.parts.extend(other.parts);
        self
    }

    fn contradicts(&self, other: &Self) -> bool {
        let theirs = other.changes();
        self.changes().iter().any(|ours| theirs.iter().any(|theirs| contradict(ours, theirs)))
    }
}

fn contradict(one: &FieldChange, other: &FieldChange) -> bool {
    use FieldAction::{Append, RemoveItem};
    if one == other {
        return false;
    }
    match (&one.action, &other.action) {
        (Append(first), Append(second)) => {
            one.path == other.path && first["name"].is_string() && first["name"] == second["name"]
        }
        (RemoveItem, RemoveItem) => false,
        _ => one.field() == other.field(),
    }
}

/// The wishes, and the position of each request that gives none, with the reason.
pub fn gather(
    catalog: &Catalog<'_>,
    requests: &[PatchRequest<'_>],
) -> (Vec<Wish>, Vec<(usize, String)>) {
    let mut wishes: BTreeMap<ObjectAt, Wish> = BTreeMap::new();
    let mut refused = Vec::new();
    for (index, request) in requests.iter().enumerate() {
        match wish_of(catalog, index, request) {
            Ok(wish) if wishes.get(&wish.at).is_some_and(|known| known.contradicts(&wish)) => {
                let reason = "another finding changes the same field; run upgate again after this";
                refused.push((index, reason.into()));
            }
            Ok(wish) => {
                let joined = match wishes.remove(&wish.at) {
                    Some(known) => known.and(wish),
                    None => wish,
                };
                wishes.insert(joined.at, joined);
            }
            Err(reason) => refused.push((index, reason)),
        }
    }
    (wishes.into_values().collect(), refused)
}

fn wish_of(
    catalog: &Catalog<'_>,
    index: usize,
    request: &PatchRequest<'_>,
) -> Result<Wish, String> {
    let edit =
        request.finding.fix.manifest_edit().ok_or("the fix is more than a change of fields")?;
    match edit.effect {
        Effect::Destroys => return Err("the fix costs downtime, or ends a protection".into()),
        Effect::NeedsDecision => return Err("the fix needs your decision".into()),
        Effect::Reads | Effect::Changes => {}
    }
    let at = manifest_to_edit(catalog, request, edit)?;
    let object = catalog.json(at).ok_or("its file is too large, or can no longer be read")?;
    let field_in_words = |pointer: &str| in_words(&path_in(&object, pointer));

    let is_set = |pointer: &&str| object.pointer(pointer).is_some_and(|field| !is_empty(field));
    if !edit.needs_one_of.is_empty() && !edit.needs_one_of.iter().any(is_set) {
        let fields = list(edit.needs_one_of.iter().map(|pointer| field_in_words(pointer)), 3);
        return Err(format!("the change would alter its meaning while {fields} are empty"));
    }
    let changes = changes_to(&object, &edit.edits).map_err(|UnexpectedField(pointer)| {
        format!("{} in the repository is not what the fix was made for", field_in_words(&pointer))
    })?;
    if changes.is_empty() {
        return Err("the repository has the fix already, and it has yet to be deployed".into());
    }
    Ok(Wish { at, object, parts: vec![RequestedChanges { request: index, changes }] })
}

fn manifest_to_edit(
    catalog: &Catalog<'_>,
    request: &PatchRequest<'_>,
    edit: &ManifestEdit,
) -> Result<ObjectAt, String> {
    let PatchRequest { finding, install, .. } = *request;
    let id = &edit.object;
    let Some(install) = install else {
        let owner = finding.owner.as_ref().filter(|_| finding.object == *id);
        return match &live::manifests_of(catalog, id, owner)[..] {
            [] => Err(format!("nothing in the repository builds {id}")),
            [only] => Ok(*only),
            several => Err(format!(
                "several installs have {id} ({}); give --repo the folder of this cluster",
                list(several.iter().map(|at| &catalog.installs[at.install].name), 3)
            )),
        };
    };
    catalog.meant_by(finding, id, install).ok_or_else(|| format!("{id} is not in this install"))
}
