mod drains;
mod roll;

fn yaml(text: &str) -> serde_json::Value {
    serde_saphyr::from_str(&format!("{{{text}}}")).unwrap()
}
