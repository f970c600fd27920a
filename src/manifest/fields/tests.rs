use proptest::prelude::*;
use serde_json::{Value, json};

use super::{
    files::ParsedFile,
    path::{
        FieldAction, FieldChange, UnexpectedField, changes_to, differences, each_field, path_in,
    },
    setter::WrittenDocument,
    splice::{Unwritable, changed, check},
    tree::Tree,
};
use crate::{
    finding::patch::FieldEdit,
    manifest::{section::Section, yaml_as_json},
    testing::{for_all, mutations_of},
};

fn value_of(text: &str) -> Value {
    serde_json::from_str(&yaml_as_json(text, 1).unwrap()).unwrap()
}

fn edited_as(text: &str, is_template: bool, change: &FieldChange) -> Result<String, Unwritable> {
    let file = ParsedFile::new(&"a".into(), Section::new(text.into(), 1), is_template).unwrap();
    let field = WrittenDocument::first_in(&file).unwrap().field(&change.path);
    let change = field.change(&change.action).unwrap().change;
    check(&file.tree, &change).map(|()| changed(&file.tree, &[&change]))
}

fn edited(text: &str, pointer: &str, action: FieldAction) -> Result<String, Unwritable> {
    edited_as(text, false, &FieldChange { path: path_in(&value_of(text), pointer), action })
}

fn set(text: &str, pointer: &str, value: Value) -> String {
    edited(text, pointer, FieldAction::Set(value)).unwrap()
}

fn append(text: &str, pointer: &str, item: Value) -> String {
    edited(text, pointer, FieldAction::Append(item)).unwrap()
}

#[test]
fn a_new_value_keeps_the_comments_and_quotes_around_it() {
    for (before, value, after) in [
        ("# é\na:   2  # two\nb: 1", json!(1), "# é\na:   1  # two\nb: 1"),
        ("a: 'x' # c\n", json!("it's"), "a: 'it''s' # c\n"),
        ("a: \"x\"  # c\n", json!("y"), "a: \"y\"  # c\n"),
        ("a: x\n", json!("no"), "a: \"no\"\n"),
        ("a: # none\nb: 1\n", json!(3), "a: 3 # none\nb: 1\n"),
        ("a: >-\n  x\n  y\n\n# c\nb: 1\n", json!("z"), "a: >-\n  z\n\n# c\nb: 1\n"),
        ("{\"a\":2}", json!("x"), "{\"a\":\"x\"}"),
        ("b: &n 2\na: *n\n", json!(1), "b: &n 2\na: 1\n"),
        ("b: &n {a: 2}\n<<: *n\n", json!(1), "b: &n {a: 2}\n<<: *n\na: 1\n"),
        ("a: 1\na: 2\n", json!(3), "a: 1\na: 3\n"),
    ] {
        assert_eq!(set(before, "/a", value), after);
    }
}

#[test]
fn a_new_field_is_written_as_its_neighbours_are() {
    for (before, after) in [
        ("a:\r\n    x: 1 # c\r\nz: 2", "a:\r\n    x: 1 # c\r\n    b:\r\n        c: 5\r\nz: 2"),
        ("a:\r\n  x: 1", "a:\r\n  x: 1\r\n  b:\r\n    c: 5"),
        ("a: {x: 1} # c\n", "a: {x: 1, b: {c: 5}} # c\n"),
        ("a: {}\n", "a: {b: {c: 5}}\n"),
        ("a:\nz: 2\n", "a: {b: {c: 5}}\nz: 2\n"),
        ("a: {\n  x: 1, # c\n}\n", "a: {\n  x: 1, # c\n  b: {c: 5},\n}\n"),
        ("a: |\n  x: 1\nz: 2\n", "a: |\n  x: 1\n  b:\n    c: 5\nz: 2\n"),
        (
            "{\n\t\"a\": {\n\t\t\"x\": 1\n\t}\n}",
            "{\n\t\"a\": {\n\t\t\"x\": 1,\n\t\t\"b\": {\n\t\t\t\"c\": 5\n\t\t}\n\t}\n}",
        ),
    ] {
        assert_eq!(set(before, "/a/b/c", json!(5)), after);
    }
}

#[test]
fn an_item_is_added_and_removed_in_the_style_of_its_list() {
    let item = json!({"expression": "a != 'b'", "name": "c"});
    assert_eq!(
        append("a:\n- x # one\n# end\nz: 1\n", "/a", item.clone()),
        "a:\n- x # one\n- name: c\n  expression: \"a != 'b'\"\n# end\nz: 1\n"
    );
    assert_eq!(
        append("z:\n- 1\n", "/a", item.clone()),
        "z:\n- 1\na:\n- name: c\n  expression: \"a != 'b'\"\n"
    );
    assert_eq!(append("a: [x]", "/a", item), "a: [x, {name: c, expression: \"a != 'b'\"}]");
    for (before, pointer, after) in [
        ("a: [x, z]", "/a/0", Ok("a: [z]")),
        ("a: [x, z]", "/a/1", Ok("a: [x]")),
        ("a: [x, # c\n  z]", "/a/0", Err(Unwritable::Comment)),
        ("a:\r\n  - x\r\n  - z\r\nb: 1", "/a/1", Ok("a:\r\n  - x\r\nb: 1")),
        ("a:\n  - x # c\n  - z\n", "/a/0", Ok("a:\n  # c\n  - z\n")),
        ("a:\n- x\nb: 1", "/a/0", Ok("a: []\nb: 1")),
    ] {
        let text = edited(before, pointer, FieldAction::RemoveItem);
        assert_eq!(text, after.map(String::from));
    }
}

#[test]
fn what_a_template_or_a_variable_writes_is_left_alone() {
    let template = "{{- if .Values.é }}\nspec:\n  a: {{ .Values.a }}\n  b: 2\n  c:\n    \
                    {{- include \"c\" . }}\n{{- end }}\n";
    let set = |pointer| {
        edited_as(template, true, &FieldChange::set(path_in(&Value::Null, pointer), json!(1)))
    };
    assert_eq!(set("/spec/b"), Ok(template.replace("b: 2", "b: 1")));
    assert_eq!(set("/spec/d"), Ok(template.replace("  b: 2", "  d: 1\n  b: 2")));
    assert_eq!([set("/spec/a"), set("/spec/c/d")], [const { Err(Unwritable::Action) }; 2]);
    assert_eq!(edited("a: ${A:=2}", "/a", FieldAction::Set(json!(1))), Err(Unwritable::Variable));
}

#[test]
fn edits_follow_an_item_that_has_moved_and_refuse_one_that_has_changed() {
    let object = json!({"hooks": [{"name": "b"}, {"name": "a", "limit": "1000m", "list": [1]}]});
    let changes = |name: &str, limit: &str| {
        let edits = [
            FieldEdit::test("/hooks/0/name", name),
            FieldEdit::test("/hooks/0/limit", limit),
            FieldEdit::replace("/hooks/0/limit", "2"),
            FieldEdit::add("/hooks/0/list/-", 1),
        ];
        changes_to(&object, &edits)
    };
    let raised = FieldChange::set(path_in(&object, "/hooks/1/limit"), json!("2"));
    assert_eq!(changes("a", "1"), Ok(vec![raised]));
    assert_eq!(changes("a", "3"), Err(UnexpectedField("/hooks/1/limit".into())));
    assert_eq!(changes("c", "1"), Err(UnexpectedField("/hooks/0/name".into())));
}

const STYLES: [&str; 3] = [
    "# top\na: 1 # one\nb:\n  - name: x\n    c: [1, 'two'] # list\n  -\n    name: y\n    d: {}\n\
     e: {f: \"g\", h: []}\ni:\n- - 1\nj:\n  k:\n",
    "a:\r\n    b:\r\n    - é # one\r\n    - {c: 1,\r\n       d: 2}\r\n    e: plain\r\n      text",
    "{\n  \"a\": [\n    1,\n    {\"b\": null}\n  ],\n  \"c\": {\n    \"d\": \"e\"\n  }\n}\n",
];

#[test]
fn any_edit_changes_that_field_alone_and_keeps_every_comment() {
    let values = [json!(7), json!("on"), json!("a: #b\u{92}"), json!({"p": ["q", {"r": "s\nt"}]})];
    let mut count = 0;
    for text in STYLES {
        let object = value_of(text);
        let mut changes = Vec::new();
        each_field(&object, &mut |path, present| {
            for value in &values {
                let pointer = super::path::as_pointer(path);
                changes.push(match present {
                    // A list that begins on its parent's dash is not edited.
                    _ if pointer == "/i/0" => continue,
                    Value::Array(_) => FieldChange {
                        path: path.to_vec(),
                        action: FieldAction::Append(value.clone()),
                    },
                    Value::Object(_) => {
                        FieldChange::set(path_in(&object, &(pointer + "/new")), value.clone())
                    }
                    _ => FieldChange::set(path.to_vec(), value.clone()),
                });
            }
        });
        for change in changes {
            let after = edited_as(text, false, &change).unwrap();
            let mut wanted = object.clone();
            change.apply_to(&mut wanted);
            assert_eq!(differences(&value_of(&after), &wanted), [""; 0], "{after}");
            assert_eq!(after.matches("# ").count(), text.matches("# ").count(), "{after}");
            assert!(!text.starts_with('{') || serde_json::from_str::<Value>(&after).is_ok());
            count += 1;
        }
    }
    assert!(count > 100, "{count}");
}

#[test]
fn damaged_text_is_edited_or_refused_without_a_panic() {
    for_all((mutations_of(STYLES[0]), any::<bool>()), |(bytes, is_template)| {
        let text = String::from_utf8_lossy(&bytes).into_owned();
        let Some(tree) = Tree::parse(Section::new(text, 1), is_template) else { return };
        tree.root().find(&|value| {
            for action in
                [FieldAction::Set(json!(1)), FieldAction::Append(json!(1)), FieldAction::RemoveItem]
            {
                let new = changed(&tree, &[&FieldChange { path: value.address.clone(), action }]);
                assert!(!new.is_empty() || bytes.len() < 9);
            }
            value.field("a").is_some_and(|field| field.line() == 0)
        });
    });
}
