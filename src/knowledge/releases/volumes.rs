//! The volume types in an object that some release no longer mounts.

use serde_json::Value;

use super::dropped::Dropped;
use crate::k8s::version::KubeVersion;

/// `json` is a whole object. Empty for a kind that holds neither pods nor a volume.
pub fn dropped_types(group: &str, kind: &str, json: &str) -> Vec<&'static str> {
    let pointer = match (group, kind) {
        ("", "PersistentVolume") => "/spec",
        ("", "Pod") => "/spec/volumes",
        ("batch", "CronJob") => "/spec/jobTemplate/spec/template/spec/volumes",
        ("apps" | "extensions" | "batch", _) | ("", "ReplicationController") => {
            "/spec/template/spec/volumes"
        }
        _ => return Vec::new(),
    };
    let mentioned = Dropped::all().filter_map(|(_, dropped)| match dropped {
        Dropped::Volume(field) if json.contains(field) => Some(field),
        _ => None,
    });
    let mut fields: Vec<&str> = mentioned.collect();
    fields.dedup();
    if fields.is_empty() {
        return fields;
    }
    let object: Value = serde_json::from_str(json).unwrap_or_default();
    let volumes = match object.pointer(pointer) {
        Some(Value::Array(volumes)) => volumes,
        Some(volume) => std::slice::from_ref(volume),
        None => &[],
    };
    fields.retain(|&field| volumes.iter().any(|volume| volume[field].is_object()));
    fields
}

/// The releases that drop a type, oldest first. A type may be turned off before it is gone.
pub fn releases_dropping(field: &'static str) -> impl Iterator<Item = KubeVersion> {
    Dropped::all()
        .filter_map(move |(release, lost)| (lost == Dropped::Volume(field)).then_some(release))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_type_counts_only_as_the_source_of_a_volume() {
        let pod = json!({"volumes": [{"name": "rbd", "gitRepo": {}, "cephfs": null}]});
        let template = json!({"template": {"spec": pod}});
        let types =
            |group, kind, spec| dropped_types(group, kind, &json!({"spec": spec}).to_string());
        assert_eq!(types("", "Pod", &pod), ["gitRepo"]);
        assert_eq!(types("apps", "StatefulSet", &template), ["gitRepo"]);
        let cron = json!({"jobTemplate": {"spec": template}});
        assert_eq!(types("batch", "CronJob", &cron), ["gitRepo"]);
        assert_eq!(types("example.com", "Deployment", &template), [""; 0]);
        let in_tree = json!({"rbd": {}});
        assert_eq!(types("", "PersistentVolume", &in_tree), ["rbd"]);
        let csi = json!({"csi": {"driver": "rbd.csi.ceph.com"}});
        assert_eq!(types("", "PersistentVolume", &csi), [""; 0]);
    }
}
