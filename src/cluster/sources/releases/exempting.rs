//! Lists that are reduced to an observation, while the verdict still finds `upgate.dev/allow`.

use crate::{
    cluster::{
        api::ApiError,
        list::{self, Paging},
        reader::Reader,
    },
    k8s::{identity::Kind, object::Object},
};

/// Folds the items of `collection`, and puts those that have the annotation into the snapshot.
pub async fn fold<S: Clone + Default + Send + Sync + 'static>(
    reader: &mut Reader<'_>,
    kind: &Kind,
    collection: &str,
    paging: Paging,
    add: impl Fn(&mut S, &str) -> Result<(), String> + Clone + Send + 'static,
) -> Result<S, ApiError> {
    let kind = kind.clone();
    let add = move |(state, annotated): &mut (S, Vec<Object>), json: &str| {
        if json.contains("\"upgate.dev/allow\"") {
            annotated.extend(Object::from_json(&kind, json));
        }
        add(state, json)
    };
    let listed = list::fold_pages(reader.api, collection, paging, Default::default(), add).await?;
    let (state, annotated) = reader.state_of(listed);
    for object in annotated {
        if reader.snapshot.get(&object.id).is_none() {
            reader.snapshot.apply(object);
        }
    }
    Ok(state)
}
