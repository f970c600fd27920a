//! Paged lists, streamed so that one item is in memory at a time.

use std::{fmt, io::BufReader};

use serde::{
    Deserialize,
    de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    api::{Api, ApiError},
    body::stream,
    path,
};
use crate::model::{identity::Kind, object::Object, view::View};

/// The API server holds a whole page in memory, and CRDs are large.
fn page_size(collection: &str) -> &'static str {
    if collection == path::all(Kind::Crd) { "50" } else { "500" }
}

pub struct Listed<S> {
    pub state: S,
    pub resource_version: String,
    /// Why the first item that `add` refused could not be read. The others were still added.
    pub unreadable: Option<String>,
}

/// Folds the JSON of each item into `state`. A list that breaks off yields nothing.
pub async fn fold<S: Send + 'static>(
    api: &Api,
    collection: &str,
    state: S,
    add: impl Fn(&mut S, &str) -> Result<(), String> + Clone + Send + 'static,
) -> Result<Listed<S>, ApiError> {
    let first_page = path::with_query(collection, "limit", page_size(collection));
    let mut listed = Listed { state, resource_version: String::new(), unreadable: None };
    let mut page = first_page.clone();
    loop {
        let add = add.clone();
        let parse = move |body| {
            let mut item = |json: &str| {
                let refusal = add(&mut listed.state, json).err();
                listed.unreadable = listed.unreadable.take().or(refusal);
            };
            let mut reader =
                serde_json::Deserializer::from_reader(BufReader::with_capacity(32 << 10, body));
            let metadata = de::Deserializer::deserialize_map(&mut reader, Page(&mut item))?;
            Ok::<_, serde_json::Error>((listed, metadata))
        };
        let metadata;
        (listed, metadata) = api.get(&page).run(|response| stream(response, parse)).await?;
        if metadata.r#continue.is_empty() {
            return Ok(Listed { resource_version: metadata.resource_version, ..listed });
        }
        page = path::with_query(&first_page, "continue", &metadata.r#continue);
    }
}

/// All objects of one kind. Those equal to one in `current` share its memory.
pub async fn objects(api: &Api, kind: Kind, current: View) -> Result<Listed<View>, ApiError> {
    let add = move |view: &mut View, json: &str| {
        let object = Object::from_json(kind, json)
            .map_err(|error| format!("a {} cannot be read: {error}", kind.name()))?;
        view.apply_sharing(object, &current);
        Ok(())
    };
    fold(api, &path::all(kind), View::default(), add).await
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    r#continue: String,
}

struct Page<'a>(&'a mut dyn FnMut(&str));

impl<'de> Visitor<'de> for Page<'_> {
    type Value = PageMetadata;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<PageMetadata, A::Error> {
        let (mut metadata, mut has_items) = (PageMetadata::default(), false);
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "metadata" => metadata = map.next_value()?,
                "items" => has_items = map.next_value_seed(Items(self.0)).map(|()| true)?,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        if has_items { Ok(metadata) } else { Err(de::Error::missing_field("items")) }
    }
}

struct Items<'a>(&'a mut dyn FnMut(&str));

impl<'de> DeserializeSeed<'de> for Items<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Items<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the items of a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<Box<RawValue>>()? {
            self.0(item.get());
        }
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }
}
