//! Takes the schemas out of a review before it is parsed. They are nearly all of its bytes, and
//! most have nothing to find. A search with vector instructions gets past one several times
//! faster than a JSON parser, and one that an update leaves unchanged is only compared.

use std::borrow::Cow;

use memchr::memmem;

use super::{extent::length_of_object, faults::is_suspect, outline::Outline};

/// As the API server writes it. Within a string, the quotes would be escaped.
const KEY: &str = "\"openAPIV3Schema\":{";
/// Comparing each schema with all before it would be quadratic in a review of very many.
const MOST_REMEMBERED: usize = 8;

/// `json` with each schema replaced by its `Outline`, unless one of them might have a fault.
pub fn without_harmless_schemas(json: &str) -> Cow<'_, str> {
    let (mut reduced, mut rest) = (String::new(), json);
    let mut seen: Vec<(&str, Outline)> = Vec::new();
    while let Some(at) = memmem::find(rest.as_bytes(), KEY.as_bytes()) {
        let (before, from_schema) = rest.split_at(at + KEY.len() - 1);
        let earlier = seen.iter().find(|(text, _)| from_schema.starts_with(text)).copied();
        let Some((text, outline)) = earlier.or_else(|| harmless(from_schema)) else {
            return Cow::Borrowed(json);
        };
        if earlier.is_none() && seen.len() < MOST_REMEMBERED {
            seen.push((text, outline));
        }
        reduced.push_str(before);
        reduced.push_str(&outline.in_place_of_schema());
        rest = &from_schema[text.len()..];
    }
    if reduced.is_empty() { Cow::Borrowed(json) } else { Cow::Owned(reduced + rest) }
}

fn harmless(from_schema: &str) -> Option<(&str, Outline)> {
    let text = &from_schema[..length_of_object(from_schema.as_bytes())?];
    (!is_suspect(text)).then(|| (text, Outline::of(text)))
}

#[cfg(test)]
mod tests {
    use serde_json::value::RawValue;

    use super::*;
    use crate::{
        k8s::{identity::Kind, object::Object},
        testing::{for_all, mutations_of},
    };

    const CRD: &str = r#"{"metadata":{"name":"as.b.io"},"spec":{"group":"b.io","names":{},
        "versions":[
        {"name":"v1","served":true,"schema":{"openAPIV3Schema":{"title":"}\\","default":{}}}},
        {"name":"v2","served":true,"schema":{"openAPIV3Schema":{"title":"}\\","default":{}}}},
        {"name":"v3","served":true,"schema":{"openAPIV3Schema":{"enum":["\"{é",1234]}}}]}}"#;

    #[test]
    fn harmless_schemas_go_and_a_suspect_one_stays() {
        let reduced = without_harmless_schemas(CRD);
        assert!(!reduced.contains("title") && !reduced.contains("enum"), "{reduced}");
        let suspect = CRD.replace('é', "\u{92}");
        assert_eq!(without_harmless_schemas(&suspect), suspect);
    }

    #[test]
    fn any_valid_json_decodes_to_the_same_crd_either_way() {
        let decode = |json: &str| Object::from_json(&Kind::CRD, json).ok();
        assert!(decode(CRD).is_some() && decode(&without_harmless_schemas(CRD)) == decode(CRD));
        for_all(mutations_of(CRD), |bytes| {
            let Ok(json) = str::from_utf8(&bytes) else { return };
            let reduced = without_harmless_schemas(json);
            if serde_json::from_str::<&RawValue>(json).is_ok() {
                assert_eq!(decode(&reduced), decode(json), "{json}");
            }
        });
    }
}
