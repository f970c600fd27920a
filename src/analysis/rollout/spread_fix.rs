//! Patches to a workload's hard topology spread constraints.

use serde_json::{Value, json};

use crate::{
    finding::fix::{Command, Effect, Fix, Patch},
    k8s::{identity::ObjectRef, object::Object, placement::Spread},
};

pub fn honouring_taints(workload: &ObjectRef, object: Option<&Object>) -> Fix {
    setting(workload, object, ("nodeTaintsPolicy", "Honor"), |_| "Honor".into())
}

pub fn with_skew(workload: &ObjectRef, object: Option<&Object>, skew: u32) -> Fix {
    setting(workload, object, ("maxSkew", &skew.to_string()), |it| it.max_skew.max(skew).into())
}

fn setting(
    workload: &ObjectRef,
    object: Option<&Object>,
    (field, shown): (&str, &str),
    value: impl Fn(&Spread) -> Value,
) -> Fix {
    let fix = Fix::new(format!("Set {field}: {shown} in its topologySpreadConstraints"));
    let own = object.and_then(Object::workload).map(|it| &it.template.placement.spread);
    let Some(constraints) = own.filter(|own| !own.is_empty()) else { return fix.say(".") };
    let operations = constraints.iter().flat_map(|spread| {
        let path = format!("/spec/template/spec/topologySpreadConstraints/{}", spread.position);
        let key = &spread.topology_key;
        [
            json!({"op": "test", "path": format!("{path}/topologyKey"), "value": key}),
            json!({"op": "add", "path": format!("{path}/{field}"), "value": value(spread)}),
        ]
    });
    let patch = Command::patch(workload, Patch::Json(operations.collect()));
    fix.say(", which restarts its pods: ").run(patch.having(Effect::NeedsDecision)).say(".")
}
