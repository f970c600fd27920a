mod drains;
mod pod_security;
mod pools;
mod roll;
mod strict_budgets;
mod volumes;

fn yaml(text: &str) -> serde_json::Value {
    serde_saphyr::from_str(&format!("{{{text}}}")).unwrap()
}
