//! Imports run one way, and every line of code is one that rustfmt can format.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use syn::{Item, UseTree, visit::Visit};

/// Each may import those before it. Whatever is not named here is a utility, below them all.
const LAYERS: [&[&str]; 12] = [
    &["k8s"],
    &["knowledge"],
    &["snapshot"],
    &["finding"],
    &["config"],
    &["analysis"],
    &["rules"],
    &["verdict"],
    &["manifest", "cluster", "report"],
    &["dump"],
    &["server"],
    &["cli"],
];
/// rustfmt leaves a whole statement alone if one line of it does not fit.
const WIDTH: usize = 100;

type Module = Vec<String>;

fn files(folder: &str) -> impl Iterator<Item = PathBuf> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs"))
}

fn module_of(file: &Path) -> Module {
    let path = file.with_extension("");
    let parts = path.iter().skip(1).map(|part| part.to_str().unwrap().to_owned());
    parts.filter(|part| !["mod", "lib"].contains(&part.as_str())).collect()
}

/// Every path that a file spells out, outside its tests.
#[derive(Default)]
struct Paths(Vec<Vec<String>>);

impl Paths {
    fn add_tree(&mut self, mut prefix: Vec<String>, tree: &UseTree) {
        match tree {
            UseTree::Path(path) => {
                prefix.push(path.ident.to_string());
                self.add_tree(prefix, &path.tree);
            }
            UseTree::Group(group) => {
                group.items.iter().for_each(|item| self.add_tree(prefix.clone(), item));
            }
            UseTree::Name(syn::UseName { ident })
            | UseTree::Rename(syn::UseRename { ident, .. }) => {
                prefix.push(ident.to_string());
                self.0.push(prefix);
            }
            UseTree::Glob(_) => self.0.push(prefix),
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Use(import) => self.add_tree(Vec::new(), &import.tree),
            Item::Mod(module) if module.ident == "tests" => {}
            _ => syn::visit::visit_item(self, item),
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.0.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        syn::visit::visit_path(self, path);
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

/// The file that `path` leads to from `from`. A path into another crate stays in `from`.
fn resolve(from: &Module, path: &[String], modules: &BTreeSet<Module>) -> Module {
    let mut at = from.clone();
    for segment in path {
        match segment.as_str() {
            "crate" => at.clear(),
            "super" => drop(at.pop()),
            "self" => {}
            _ if modules.contains(&[&at[..], std::slice::from_ref(segment)].concat()) => {
                at.push(segment.clone());
            }
            _ => break,
        }
    }
    at
}

fn imports() -> BTreeSet<(Module, Module)> {
    let is_test =
        |module: &Module| module.iter().any(|name| ["tests", "testing", "mock"].contains(&&**name));
    let modules: BTreeSet<Module> = files("src").map(|file| module_of(&file)).collect();
    let mut imports = BTreeSet::new();
    for file in files("src").filter(|file| !is_test(&module_of(file))) {
        let (from, mut paths) = (module_of(&file), Paths::default());
        paths.visit_file(&syn::parse_file(&fs::read_to_string(&file).unwrap()).unwrap());
        let targets = paths.0.iter().map(|path| resolve(&from, path, &modules));
        imports.extend(targets.filter(|to| *to != from).map(|to| (from.clone(), to)));
    }
    imports
}

/// The files and folders that lie on a circle, or lead into one. An import counts between the
/// two entries of the deepest folder that holds both of its ends.
fn circles(imports: &BTreeSet<(Module, Module)>) -> BTreeMap<String, BTreeSet<String>> {
    let mut graph: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (from, to) in imports {
        let depth = from.iter().zip(to).take_while(|(one, other)| one == other).count();
        let entry = |module: &Module| match module.get(..=depth) {
            Some(entry) => entry.join("/"),
            None => module.join("/") + "/mod.rs",
        };
        graph.entry(entry(from)).or_default().insert(entry(to));
    }
    loop {
        let left: BTreeSet<String> = graph.keys().cloned().collect();
        graph.values_mut().for_each(|targets| targets.retain(|target| left.contains(target)));
        graph.retain(|_, targets| !targets.is_empty());
        if graph.len() == left.len() {
            return graph;
        }
    }
}

#[test]
fn no_files_or_folders_import_each_other() {
    let imports = imports();
    let module = |path: &str| -> Module { path.split('/').map(Into::into).collect() };
    assert!(imports.contains(&(module("verdict/judge"), module("snapshot"))));
    assert_eq!(circles(&imports), BTreeMap::new());

    for (from, to) in [("k8s/labels", "k8s/object"), ("config", "rules/apis")] {
        let mut with_a_circle = imports.clone();
        with_a_circle.insert((module(from), module(to)));
        assert!(circles(&with_a_circle).contains_key(from), "{from}");
    }
}

#[test]
fn no_layer_imports_one_above_it() {
    let layer = |module: &Module| {
        let top = module.first()?.as_str();
        LAYERS.iter().position(|names| names.contains(&top))
    };
    let imports = imports().into_iter().filter(|(from, _)| !from.is_empty() && from[0] != "main");
    let upward: Vec<_> = imports.filter(|(from, to)| layer(from) < layer(to)).collect();
    assert_eq!(upward, []);
}

/// A link cannot be broken, and rustfmt does not mind one in a comment.
fn is_too_long(line: &str) -> bool {
    let comment = line.trim_start().strip_prefix("//");
    let is_link = comment
        .is_some_and(|text| text.trim_start_matches(['/', '!', ' ', '-']).starts_with("<https://"));
    line.chars().count() > WIDTH && !is_link
}

#[test]
fn no_line_is_too_long_for_rustfmt() {
    let mut long = Vec::new();
    for file in ["src", "tests", "benches"].into_iter().flat_map(files) {
        let text = fs::read_to_string(&file).unwrap();
        let lines = text.lines().zip(1..).filter(|(line, _)| is_too_long(line));
        long.extend(lines.map(|(_, number)| format!("{}:{number}", file.display())));
    }
    assert!(long.is_empty(), "{}", long.join("\n"));
}

#[test]
fn one_word_names_one_public_type() {
    let mut homes: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
    for file in files("src") {
        for item in syn::parse_file(&fs::read_to_string(&file).unwrap()).unwrap().items {
            let (Item::Struct(syn::ItemStruct { vis, ident, .. })
            | Item::Enum(syn::ItemEnum { vis, ident, .. })) = item
            else {
                continue;
            };
            if !matches!(vis, syn::Visibility::Inherited) {
                homes.entry(ident.to_string()).or_default().push(file.clone());
            }
        }
    }
    homes.retain(|_, files| files.len() > 1);
    assert_eq!(homes, BTreeMap::new());
}
