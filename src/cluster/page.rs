//! Splits one page of a list into its items as it arrives.

use std::io::Read;

use serde::{Deserialize, de::Error};
use serde_json::Result;

use super::body::MAX_OBJECT_BYTES;
use crate::json_window::JsonWindow;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PageMetadata {
    pub resource_version: String,
    pub r#continue: String,
}

/// Hands the JSON of each item to `add`.
pub fn read(mut body: impl Read, mut add: impl FnMut(&str)) -> Result<PageMetadata> {
    read_any(&mut body, &mut add)
}

/// Not generic, so that the program holds it once and not once for each list.
fn read_any(body: &mut dyn Read, add: &mut dyn FnMut(&str)) -> Result<PageMetadata> {
    let mut window = JsonWindow::new(body, MAX_OBJECT_BYTES);
    let mut metadata = PageMetadata::default();
    let mut has_items = false;
    window.each_between(*b"{}", |window| {
        let key: String = window.value(|json| serde_json::from_str(json))?;
        window.expect(b':')?;
        has_items |= key == "items";
        match key.as_str() {
            "metadata" => metadata = window.value(|json| serde_json::from_str(json))?,
            // Some kinds leave `items` out of an empty list.
            "kind" => has_items |= window.value(|json| Ok(json.ends_with("List\"")))?,
            // Others write `null` there.
            "items" if window.peek()? != b'n' => window.each_between(*b"[]", |window| {
                window.value(|json| {
                    add(json);
                    Ok(())
                })
            })?,
            _ => window.value(|_| Ok(()))?,
        }
        Ok(())
    })?;
    if has_items { Ok(metadata) } else { Err(Error::missing_field("items")) }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        json_window::LEAST_READ,
        testing::{for_all, mutations_of},
    };

    fn items(body: &[u8]) -> Result<Vec<String>> {
        let mut items = Vec::new();
        read(body, |json| items.push(json.to_owned())).map(|_| items)
    }

    #[test]
    fn items_of_any_size_are_found_wherever_the_window_ends() {
        for shift in 0..40 {
            let text = |length: usize| json!({"text": "é\"]".repeat(length)});
            let all =
                [json!("x".repeat(LEAST_READ - 50 + shift)), json!(-1.5e-7), text(1), text(70_000)];
            let page = json!({"items": all, "metadata": {"continue": "next"}});
            let body = serde_json::to_vec_pretty(&page).unwrap();
            let found = items(&body).unwrap();
            let found = found.iter().map(|json| serde_json::from_str::<Value>(json).unwrap());
            assert!(found.eq(all), "{shift}");
            assert_eq!(read(&body[..], |_| {}).unwrap().r#continue, "next");
        }
    }

    const PAGE: &str = r#"{"kind":"L","metadata":{"continue":""},"items":[{"a":[1]},{"b":"}"}]}"#;

    #[test]
    fn only_a_whole_list_is_read() {
        assert_eq!(items(PAGE.as_bytes()).unwrap().len(), 2);
        assert_eq!(items(br#"{"items":null}"#).unwrap().len(), 0);
        assert_eq!(items(br#"{"kind":"PodList"}"#).unwrap().len(), 0);
        for end in 0..PAGE.len() {
            assert!(items(&PAGE.as_bytes()[..end]).is_err(), "{end}");
        }
        for body in ["{}", "[]", r#"{"items":{}}"#, r#"{"items":[1,]}"#, "<html>"] {
            assert!(items(body.as_bytes()).is_err(), "{body}");
        }
        let endless = br#"{"items":[""#.chain(std::io::repeat(b'x'));
        assert!(read(endless, |_| {}).unwrap_err().to_string().contains("16 MiB"));
    }

    #[test]
    fn a_damaged_page_has_the_items_that_serde_finds() {
        for_all(mutations_of(PAGE), |body| {
            if let (Ok(ours), Ok(page)) = (items(&body), serde_json::from_slice::<Value>(&body)) {
                assert_eq!(ours.len(), page["items"].as_array().map_or(0, Vec::len));
            }
        });
    }
}
