//! The Secrets with which Argo CD knows its clusters, for an ApplicationSet's cluster generator.

use serde_json::{Value, json};

use super::{
    api::{Api, ApiError},
    list, path,
};

const SELECTOR: &str = "argocd.argoproj.io/secret-type=cluster";

/// Each as JSON, without the key that has the cluster's credentials.
pub async fn secrets(api: &Api) -> Result<Vec<String>, ApiError> {
    let collection =
        path::with_query(&path::collection("v1", "secrets", ""), "labelSelector", SELECTOR);
    let add = |secrets: &mut Vec<String>, json: &str| {
        let secret: Value = serde_json::from_str(json).map_err(|error| error.to_string())?;
        let data = &secret["data"];
        let data =
            json!({"name": data["name"], "server": data["server"], "project": data["project"]});
        secrets.push(json!({"metadata": secret["metadata"], "data": data}).to_string());
        Ok(())
    };
    Ok(list::fold(api, &collection, Vec::new(), add).await?.state)
}
