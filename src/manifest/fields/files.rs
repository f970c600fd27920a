//! The files that findings point into, each parsed once and only as far as it is asked for.

use std::{
    cell::{LazyCell, OnceCell, RefCell},
    collections::{BTreeMap, HashMap},
    fs::File,
    io::BufReader,
    path::Path,
    rc::Rc,
    sync::Arc,
};

use serde_json::Value;

use super::{
    object_places::ObjectPlaces,
    tree::{Cursor, Tree},
};
use crate::{
    input::decoded,
    k8s::identity::ObjectRef,
    manifest::{
        file,
        reader::{self, Contents, ENCRYPTED, Manifest, hash_of},
        section::{Section, Sections},
    },
};

/// A larger file is a dump. A finding in it points at its object, and it gets no patch.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// `None` if it is not YAML or JSON, or no ordinary file.
type Parsed = Option<Rc<ParsedFile>>;
/// By first line.
type LazySections = BTreeMap<usize, LazyCell<Parsed, Box<dyn FnOnce() -> Parsed>>>;

#[derive(Default)]
pub struct ParsedFiles {
    whole: RefCell<HashMap<Arc<str>, Parsed>>,
    in_sections: RefCell<HashMap<Arc<str>, LazySections>>,
}

/// A file, or one section of it.
pub struct ParsedFile {
    /// As reports show it.
    pub name: Arc<str>,
    pub tree: Tree,
    /// The JSON of its objects, by the hash of that.
    objects: OnceCell<HashMap<u64, String>>,
    places: OnceCell<ObjectPlaces>,
    is_encrypted: OnceCell<bool>,
}

impl ParsedFiles {
    pub fn get(&self, name: &Arc<str>) -> Parsed {
        self.load(name, false)
    }

    pub fn template(&self, name: &Arc<str>) -> Parsed {
        self.load(name, true)
    }

    fn load(&self, name: &Arc<str>, is_template: bool) -> Parsed {
        let parse = || ParsedFile::new(name, file::text(rereadable(name)?).ok()?, is_template);
        self.whole.borrow_mut().entry(name.clone()).or_insert_with(parse).clone()
    }

    /// Only the document that has this line. That is enough to point at a field, but an edit needs
    /// the addresses of the whole file.
    pub fn section(&self, name: &Arc<str>, line: usize) -> Parsed {
        let mut files = self.in_sections.borrow_mut();
        let sections = files.entry(name.clone()).or_insert_with(|| sections_of(name));
        let (_, section) = sections.range(..=line).next_back()?;
        LazyCell::force(section).clone()
    }
}

fn rereadable(name: &str) -> Option<&Path> {
    let path = Path::new(name);
    let metadata = path.metadata().ok()?;
    // A pipe has been read already, and to read it again would wait for ever.
    (metadata.is_file() && metadata.len() <= MAX_FILE_BYTES).then_some(path)
}

fn sections_of(name: &Arc<str>) -> LazySections {
    let mut lazy = LazySections::new();
    let Some(file) = rereadable(name).and_then(|path| File::open(path).ok()) else { return lazy };
    let mut sections = Sections::new(BufReader::new(decoded(file)));
    while let Ok(Some(section)) = sections.next() {
        let name = name.clone();
        let first_line = section.first_line;
        let parse = move || ParsedFile::new(&name, section, false);
        lazy.insert(first_line, LazyCell::new(Box::new(parse)));
    }
    lazy
}

impl ParsedFile {
    pub fn new(name: &Arc<str>, text: Section, is_template: bool) -> Parsed {
        Some(Rc::new(Self {
            name: name.clone(),
            tree: Tree::parse(text, is_template)?,
            objects: OnceCell::new(),
            places: OnceCell::new(),
            is_encrypted: OnceCell::new(),
        }))
    }

    /// Whether SOPS has encrypted any of its values.
    pub fn is_encrypted(&self) -> bool {
        *self.is_encrypted.get_or_init(|| self.tree.text.text.contains(ENCRYPTED))
    }

    /// The object whose JSON had this hash when it was first read.
    pub fn object_json(&self, hash: u64) -> Option<Value> {
        let objects = self.objects.get_or_init(|| {
            let mut objects = HashMap::new();
            let keep = |manifest: Manifest<'_>| {
                objects.insert(hash_of(manifest.json), manifest.json.into());
                Ok(())
            };
            // What cannot be read was reported when it was first read.
            reader::read_section(&self.tree.text, Contents::Anything, keep).ok();
            objects
        });
        serde_json::from_str(objects.get(&hash)?).ok()
    }

    pub fn find_object(&self, line: usize, id: &ObjectRef) -> Option<Cursor<'_>> {
        self.places.get_or_init(|| ObjectPlaces::of(&self.tree)).find(&self.tree, line, id)
    }
}
