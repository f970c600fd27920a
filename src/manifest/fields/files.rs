//! The files that findings point into, each parsed once and only when it is asked for.

use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
    path::Path,
    rc::Rc,
    sync::Arc,
};

use serde_json::Value;

use super::tree::Tree;
use crate::manifest::{
    file,
    reader::{self, Contents, Manifest},
    section::Section,
};

/// A larger file is a dump. A finding in it points at its object, and it gets no patch.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub struct ParsedFiles(RefCell<HashMap<Arc<str>, Option<Rc<ParsedFile>>>>);

pub struct ParsedFile {
    /// As reports show it.
    pub name: Arc<str>,
    pub tree: Tree,
    /// The JSON of the objects that begin on each line.
    objects: OnceCell<HashMap<usize, Vec<String>>>,
}

impl ParsedFiles {
    /// `None` if it is no ordinary file of YAML or JSON.
    pub fn get(&self, name: &Arc<str>) -> Option<Rc<ParsedFile>> {
        self.load(name, false)
    }

    pub fn template(&self, name: &Arc<str>) -> Option<Rc<ParsedFile>> {
        self.load(name, true)
    }

    fn load(&self, name: &Arc<str>, is_template: bool) -> Option<Rc<ParsedFile>> {
        let parse = || {
            let path = Path::new(&**name);
            // A pipe has been read already, and to read it again would wait for ever.
            let metadata = path.metadata().ok()?;
            if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
                return None;
            }
            ParsedFile::new(name, file::text(path).ok()?, is_template)
        };
        self.0.borrow_mut().entry(name.clone()).or_insert_with(parse).clone()
    }
}

impl ParsedFile {
    pub fn new(name: &Arc<str>, text: Section, is_template: bool) -> Option<Rc<Self>> {
        let tree = Tree::parse(text, is_template)?;
        Some(Rc::new(Self { name: name.clone(), tree, objects: OnceCell::new() }))
    }

    /// Minified JSON has all its objects on one line.
    pub fn objects_at(&self, line: usize) -> impl Iterator<Item = Value> {
        let objects = self.objects.get_or_init(|| {
            let Section { text, first_line, .. } = &self.tree.text;
            let mut objects: HashMap<usize, Vec<String>> = HashMap::new();
            let keep = |manifest: Manifest<'_>| {
                let line = manifest.line + first_line - 1;
                objects.entry(line).or_default().push(manifest.json.into());
                Ok(())
            };
            // What cannot be read was reported when it was first read.
            reader::read(text.as_bytes(), Contents::Anything, keep).ok();
            objects
        });
        objects.get(&line).into_iter().flatten().filter_map(|json| serde_json::from_str(json).ok())
    }
}
