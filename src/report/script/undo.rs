//! What the script saves, and how it puts that back.
//!
//! Only the fields that a patch set are put back, and only while they still have those values.
//! Restoring whole objects would also bring back an expired `caBundle` or an old chart's schema.

use serde_json::{Value, json};

use crate::{
    finding::fix::{Action, Command, kubectl},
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
# kubectl reads a patch as YAML, which has no raw U+0080 to U+009F.
escaped() {
  LC_ALL=C awk '/\302/ {
    for (c = 128; c < 160; c++) gsub(sprintf("\302%c", c), sprintf("\\u%04x", c))
  } 1' "$1"
}
# undo_patch NUMBER COMMAND OPERATIONS
undo_patch() {
  printf '[{"op":"add","path":"/saved","value":%s},%s]' "$(escaped "$saved/$1.json")" "$3" \
    >"$saved/$1.patch" && undo_by "$2 --patch-file \"\$saved/$1.patch\""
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
            let operations = Vec::from_iter(reversed(&operations).map(|it| it.to_string()));
            let operations = printable(&operations.join(",")).replace('\'', r"'\''");
            vec![
                format!("{get} -o json >\"$saved/{number}.json\""),
                guarded.to_string(),
                format!("undo_patch {number} {back} '{operations}'"),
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
    // The API server stores no null and no empty list.
    let is_stored = |change: &&Value| !change["value"].is_null() && change["value"] != json!([]);
    let still_set = (changes().filter(is_stored))
        .map(|change| json!({"op": "test", "path": change["path"], "value": change["value"]}));
    let copies = changes().map(|change| {
        let path = change["path"].as_str().unwrap_or_default();
        json!({"op": "copy", "from": format!("/saved{path}"), "path": path})
    });
    places.chain(still_set).chain(copies).chain([json!({"op": "remove", "path": "/saved"})])
}
