//! What the script saves, and how it puts that back.
//!
//! Only the fields that a patch set are put back, and only while they still have those values.
//! Restoring whole objects would also bring back an expired `caBundle` or an old chart's schema.

use serde_json::{Value, json};

use crate::{
    model::fix::{Action, Command, kubectl},
    text::{printable, shell_word},
};

/// An undo patch is made of the saved object, under a key that it removes again, and a list of
/// operations that copy from it.
pub const OPENING: &str = r#"
saved=$(mktemp -d "$PWD/upgate-undo.XXXXXX") || exit 1
printf '%s\n' '#!/bin/sh' 'saved=$(dirname "$0") status=0' 'trap "exit \$status" EXIT' \
  >"$saved/undo.sh"
# undo_by COMMAND
undo_by() { printf '%s || status=1\n' "$1" >>"$saved/undo.sh"; }
# undo_patch NUMBER OPERATIONS COMMAND
undo_patch() {
  printf '[{"op":"add","path":"/saved","value":%s},%s]' "$(cat "$saved/$1.json")" "$2" \
    >"$saved/$1.patch" && undo_by "$3 --patch-file \"\$saved/$1.patch\""
}
"#;

pub const CLOSING: &str = r#"echo 'After the upgrade, this puts it all back:'
echo "sh '$(printf %s "$saved" | sed "s/'/'\\\\''/g")/undo.sh'"
"#;

/// Runs `guarded`, the script's change of that `number`. `bare` is the same without its guard.
pub fn around(guarded: &Command, bare: &Command, number: usize) -> String {
    let steps = match &bare.action {
        Action::Patch { object, patch, subresource } => {
            let get = bare.line(&kubectl("get", object));
            let mut words = kubectl("patch", object);
            words.extend(subresource.map(|name| format!("--subresource={name}")));
            let back = shell_word(&format!("{} --type=json", bare.line(&words)));
            let operations = patch.operations();
            let operations = reversed(&operations).map(|it| it.to_string());
            let operations =
                printable(&Vec::from_iter(operations).join(",")).replace('\'', r"'\''");
            vec![
                format!("{get} -o json >\"$saved/{number}.json\""),
                guarded.to_string(),
                format!("undo_patch {number} '{operations}' {back}"),
            ]
        }
        Action::Create(object, _) => {
            let back = shell_word(&bare.line(&kubectl("delete", object)));
            vec![guarded.to_string(), format!("undo_by {back}")]
        }
        Action::Run(_) | Action::SetAside { .. } => vec![guarded.to_string()],
    };
    format!("{} ||\n  status=1\n", steps.join(" &&\n  "))
}

/// A field that the saved object lacks is copied as null, which the API server drops.
fn reversed(operations: &[Value]) -> impl Iterator<Item = Value> {
    let changes = || operations.iter().filter(|operation| operation["op"] != "test");
    // The others say which item of a list is meant.
    let is_untouched = move |test: &&Value| changes().all(|change| change["path"] != test["path"]);
    let places = operations.iter().filter(is_untouched).cloned();
    let still_set = (changes().filter(|change| !change["value"].is_null()))
        .map(|change| json!({"op": "test", "path": change["path"], "value": change["value"]}));
    let copies = changes().map(|change| {
        let path = change["path"].as_str().unwrap_or_default();
        json!({"op": "copy", "from": format!("/saved{path}"), "path": path})
    });
    places.chain(still_set).chain(copies).chain([json!({"op": "remove", "path": "/saved"})])
}
