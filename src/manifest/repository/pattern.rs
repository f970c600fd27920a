//! The file patterns of Flux and Argo CD.

use std::{cell::RefCell, collections::HashMap, path::Path};

use globset::{GlobBuilder, GlobMatcher};

/// What a `*` may stand for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Star {
    /// Any text, with slashes too.
    AnyText,
    /// A part of one name. Only `**` stands for folders.
    PartOfName,
}

/// It may have `*`, `?`, `[a-z]` and `{one,other}`. An invalid one matches nothing.
#[derive(Clone)]
pub struct FilePattern(Option<GlobMatcher>);

thread_local! {
    /// Thousands of deployers can share one pattern, and compiling it takes longer than using it.
    static COMPILED: RefCell<HashMap<(String, Star), FilePattern>> = RefCell::default();
}

impl FilePattern {
    pub fn new(pattern: &str, star: Star) -> Self {
        let compile = || {
            let glob =
                GlobBuilder::new(pattern).literal_separator(star == Star::PartOfName).build();
            Self(glob.ok().map(|glob| glob.compile_matcher()))
        };
        COMPILED.with_borrow_mut(|compiled| {
            compiled.entry((pattern.to_owned(), star)).or_insert_with(compile).clone()
        })
    }

    pub fn matches(&self, path: &Path) -> bool {
        self.0.as_ref().is_some_and(|glob| glob.is_match(path))
    }
}

pub fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// The folder that every match is below, with its final slash, and the rest of the pattern.
pub fn split_at_wildcard(pattern: &str) -> (&str, &str) {
    let literal = &pattern[..pattern.find(['*', '?', '[', '{']).unwrap_or(pattern.len())];
    pattern.split_at(literal.rfind('/').map_or(0, |slash| slash + 1))
}
