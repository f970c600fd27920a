//! Where each value of a YAML or JSON file is written.

use std::{collections::HashMap, ops::Range};

use serde_saphyr::granit_parser::{
    Event, Options, Parser, ScalarStyle, Span, StrInput, StructureStyle,
};

use super::path::PathStep;
use crate::manifest::{section::Section, template};

/// The reader's own limit.
const MAX_DEPTH: usize = 250;
/// YAML within a string within YAML: an Application's `values`, in an inline patch.
const MAX_EMBEDDING: usize = 2;
/// How many merge keys (`<<`) a look-up follows, which also ends a circle of them.
const MAX_MERGES: usize = 32;

pub struct Tree {
    pub text: Section,
    /// A chart's template, which is read with its actions blanked out.
    pub is_template: bool,
    /// A sequence of the documents.
    root: YamlNode,
}

pub struct YamlNode {
    /// Without its anchor and tag, and without any comment after it.
    pub span: Range<usize>,
    pub shape: NodeShape,
}

pub enum NodeShape {
    Scalar {
        text: String,
        style: ScalarStyle,
        /// A block of text (`|`) can be YAML itself, as an inline patch is.
        embedded: Option<Box<YamlNode>>,
    },
    /// With the address of its anchor.
    Alias(Vec<PathStep>),
    Mapping {
        is_flow: bool,
        entries: Vec<MappingEntry>,
    },
    Sequence {
        is_flow: bool,
        items: Vec<YamlNode>,
    },
}

pub struct MappingEntry {
    pub key: String,
    pub key_span: Range<usize>,
    pub value: YamlNode,
}

/// One value of a tree.
#[derive(Clone)]
pub struct Cursor<'t> {
    pub tree: &'t Tree,
    pub node: &'t YamlNode,
    /// Of its key, if it is in a mapping.
    pub key_span: Option<Range<usize>>,
    /// From the top of the file, through no alias. It stays true when other values are added.
    pub address: Vec<PathStep>,
}

impl Tree {
    /// `None` if it is not YAML.
    pub fn parse(text: Section, is_template: bool) -> Option<Self> {
        let blanked = is_template.then(|| template::without_actions(&text.text));
        let yaml = blanked.as_deref().unwrap_or(&text.text);
        let mut builder = TreeBuilder::new(yaml, 0..yaml.len(), Vec::new(), 0);
        let mut items = Vec::new();
        loop {
            builder.address = vec![PathStep::at(items.len())];
            let Some(document) = builder.document()? else { break };
            items.push(document);
        }
        let root =
            YamlNode { span: 0..yaml.len(), shape: NodeShape::Sequence { is_flow: false, items } };
        Some(Self { text, is_template, root })
    }

    pub fn root(&self) -> Cursor<'_> {
        Cursor { tree: self, node: &self.root, key_span: None, address: Vec::new() }
    }

    pub fn at(&self, address: &[PathStep]) -> Option<Cursor<'_>> {
        address.iter().try_fold(self.root(), |parent, step| parent.own(step))
    }
}

impl YamlNode {
    fn inside(&self) -> &Self {
        match &self.shape {
            NodeShape::Scalar { embedded: Some(embedded), .. } => embedded,
            _ => self,
        }
    }
}

impl<'t> Cursor<'t> {
    fn child(&self, step: PathStep, node: &'t YamlNode, key_span: Option<Range<usize>>) -> Self {
        let address = [&self.address[..], &[step]].concat();
        Self { tree: self.tree, node, key_span, address }
    }

    /// For a block of text that is YAML, the shape of that.
    pub fn shape(&self) -> &'t NodeShape {
        &self.node.inside().shape
    }

    /// What an alias stands for, and any other value itself.
    pub fn resolved(&self) -> Self {
        let NodeShape::Alias(anchor) = &self.node.shape else { return self.clone() };
        self.tree.at(anchor).unwrap_or_else(|| self.clone())
    }

    /// A child that is written right here, and not brought in by an alias.
    pub fn own(&self, step: &PathStep) -> Option<Self> {
        match (self.shape(), step) {
            // Of two equal keys the last counts.
            (NodeShape::Mapping { entries, .. }, PathStep::Key(key)) => {
                let entry = entries.iter().rfind(|entry| entry.key == *key)?;
                Some(self.child(step.clone(), &entry.value, Some(entry.key_span.clone())))
            }
            (NodeShape::Sequence { items, .. }, PathStep::Item { index, .. }) => {
                Some(self.child(PathStep::at(*index), items.get(*index)?, None))
            }
            _ => None,
        }
    }

    pub fn children(&self) -> Vec<Self> {
        match self.shape() {
            NodeShape::Mapping { entries, .. } => {
                let child = |entry: &'t MappingEntry| {
                    self.child(
                        PathStep::key(&entry.key),
                        &entry.value,
                        Some(entry.key_span.clone()),
                    )
                };
                entries.iter().map(child).collect()
            }
            NodeShape::Sequence { items, .. } => {
                (0..items.len()).filter_map(|index| self.own(&PathStep::at(index))).collect()
            }
            _ => Vec::new(),
        }
    }

    /// A child as a reader sees it: through aliases and merge keys, and an item by its name.
    pub fn get(&self, step: &PathStep) -> Option<Self> {
        let this = self.resolved();
        match step {
            PathStep::Key(_) => this.with_merged().iter().find_map(|mapping| mapping.own(step)),
            PathStep::Item { name: None, .. } => this.own(step),
            PathStep::Item { name: Some(name), index } => {
                let items = this.children();
                let named = items.iter().find(|item| item.text_of("name") == Some(name));
                // A template's names are actions, so its items can only be counted.
                let counted = items.get(*index).filter(|item| {
                    self.tree.is_template
                        && item.field("name").is_some_and(|name| name.has_action())
                });
                named.or(counted).cloned()
            }
        }
    }

    /// This mapping, and then those that it merges in.
    fn with_merged(&self) -> Vec<Self> {
        let mut mappings = vec![self.clone()];
        for index in 0..MAX_MERGES {
            let Some(mapping) = mappings.get(index) else { break };
            let Some(merged) = mapping.own(&PathStep::key("<<")) else { continue };
            match merged.shape() {
                NodeShape::Sequence { .. } => {
                    mappings.extend(merged.children().iter().map(Self::resolved));
                }
                _ => mappings.push(merged.resolved()),
            }
        }
        mappings
    }

    pub fn field(&self, key: &str) -> Option<Self> {
        self.get(&PathStep::key(key))
    }

    /// As far along `path` as there are values, and the steps that are left.
    pub fn descend<'p>(&self, path: &'p [PathStep]) -> (Self, &'p [PathStep]) {
        let mut deepest = self.clone();
        for (taken, step) in path.iter().enumerate() {
            match deepest.get(step) {
                Some(child) => deepest = child,
                None => return (deepest, &path[taken..]),
            }
        }
        (deepest, &[])
    }

    pub fn text(&self) -> Option<&'t str> {
        match &self.resolved().node.shape {
            NodeShape::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn text_of(&self, key: &str) -> Option<&'t str> {
        self.field(key)?.text()
    }

    /// As the file has it.
    pub fn written(&self) -> &'t str {
        &self.tree.text.text[self.node.span.clone()]
    }

    pub fn has_action(&self) -> bool {
        self.tree.is_template && self.written().contains("{{")
    }

    /// That of its key, if it has one.
    pub fn line(&self) -> usize {
        self.tree.text.line_at(self.key_span.as_ref().unwrap_or(&self.node.span).start)
    }

    /// The items of this sequence that reach to `line` or past it.
    pub fn items_from(self, line: usize) -> impl Iterator<Item = Self> {
        let items = match self.shape() {
            NodeShape::Sequence { items, .. } => &items[..],
            _ => &[],
        };
        let first = items.partition_point(|item| self.tree.text.line_at(item.span.end) < line);
        (first..items.len()).filter_map(move |index| self.own(&PathStep::at(index)))
    }

    /// The first value that `fits`, of this one and all inside it.
    pub fn find(&self, fits: &impl Fn(&Self) -> bool) -> Option<Self> {
        if fits(self) {
            return Some(self.clone());
        }
        self.children().iter().find_map(|child| child.find(fits))
    }
}

struct TreeBuilder<'a> {
    yaml: &'a str,
    /// Where in `yaml` the parser began.
    offset: usize,
    parser: Parser<'a, StrInput<'a>>,
    /// Of the value that is being read.
    address: Vec<PathStep>,
    anchors: HashMap<usize, Vec<PathStep>>,
    embedding: usize,
}

impl<'a> TreeBuilder<'a> {
    fn new(yaml: &'a str, part: Range<usize>, address: Vec<PathStep>, embedding: usize) -> Self {
        let offset = part.start;
        let mut options = Options::default();
        options.set_emit_comments(false);
        let parser = Parser::new_from_str_with_options(&yaml[part], options);
        Self { yaml, offset, parser, address, anchors: HashMap::new(), embedding }
    }

    fn next(&mut self) -> Option<(Event<'a>, Range<usize>)> {
        let (event, span): (_, Span) = self.parser.next_event()?.ok()?;
        // Only an event that has no text may lack its place.
        let range = span.byte_range().unwrap_or_default();
        Some((event, self.offset + range.start..self.offset + range.end))
    }

    /// `None` for bad syntax, and `Some(None)` at the end.
    fn document(&mut self) -> Option<Option<YamlNode>> {
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Some(None),
                (Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd, _) => {}
                (event, span) => return self.node(event, span).map(Some),
            }
        }
    }

    fn node(&mut self, event: Event<'a>, span: Range<usize>) -> Option<YamlNode> {
        if self.address.len() > MAX_DEPTH {
            return None;
        }
        if let Some(anchor) = event.anchor_id() {
            self.anchors.insert(anchor, self.address.clone());
        }
        match event {
            Event::Scalar(text, style, ..) => self.scalar(text.into(), style, span),
            Event::Alias(anchor) => {
                Some(YamlNode { span, shape: NodeShape::Alias(self.anchors.get(&anchor)?.clone()) })
            }
            Event::SequenceStart(style, ..) => self.sequence(style == StructureStyle::Flow, span),
            Event::MappingStart(style, ..) => self.mapping(style == StructureStyle::Flow, span),
            _ => None,
        }
    }

    fn child(&mut self, step: PathStep, event: Event<'a>, span: Range<usize>) -> Option<YamlNode> {
        self.address.push(step);
        let child = self.node(event, span);
        self.address.pop();
        child
    }

    fn scalar(&self, text: String, style: ScalarStyle, span: Range<usize>) -> Option<YamlNode> {
        // The parser counts the line breaks after a block of text to it.
        let span = span.start..span.start + self.yaml.get(span)?.trim_end().len();
        let mut embedded = None;
        if style == ScalarStyle::Literal && self.embedding < MAX_EMBEDDING {
            let lines = line_start(self.yaml, span.start)..span.end;
            let mut inner = Self::new(self.yaml, lines, self.address.clone(), self.embedding + 1);
            embedded = inner.document().flatten().map(Box::new);
            embedded.take_if(|node| matches!(node.shape, NodeShape::Scalar { .. }));
        }
        Some(YamlNode { span, shape: NodeShape::Scalar { text, style, embedded } })
    }

    fn sequence(&mut self, is_flow: bool, opening: Range<usize>) -> Option<YamlNode> {
        let mut items: Vec<YamlNode> = Vec::new();
        let closing = loop {
            match self.next()? {
                (Event::SequenceEnd, closing) => break closing,
                (event, span) => items.push(self.child(PathStep::at(items.len()), event, span)?),
            }
        };
        let end = if is_flow { closing.start + 1 } else { items.last()?.span.end };
        Some(YamlNode { span: opening.start..end, shape: NodeShape::Sequence { is_flow, items } })
    }

    fn mapping(&mut self, is_flow: bool, opening: Range<usize>) -> Option<YamlNode> {
        let mut entries: Vec<MappingEntry> = Vec::new();
        let closing = loop {
            let (key, key_span) = match self.next()? {
                (Event::MappingEnd, closing) => break closing,
                (Event::Scalar(key, ..), span) => (String::from(key), span),
                _ => return None,
            };
            let (event, span) = self.next()?;
            let is_left_out = matches!(event, Event::Scalar(_, ScalarStyle::Plain, ..))
                && ["", ":"].contains(&self.yaml.get(span.clone())?.trim());
            let span = if is_left_out { key_span.end..key_span.end } else { span };
            let value = self.child(PathStep::key(&key), event, span)?;
            entries.push(MappingEntry { key, key_span, value });
        };
        let span = match (is_flow, entries.first(), entries.last()) {
            (false, Some(first), Some(last)) => first.key_span.start..last.value.span.end,
            // In `[a: b]` the mapping has no braces.
            (_, _, Some(last)) if !self.yaml[opening.start..].starts_with('{') => {
                opening.start..last.value.span.end
            }
            _ => opening.start..closing.start + 1,
        };
        Some(YamlNode { span, shape: NodeShape::Mapping { is_flow, entries } })
    }
}

pub fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind(['\n', '\r']).map_or(0, |line_break| line_break + 1)
}

/// Before the line break.
pub fn line_end(text: &str, offset: usize) -> usize {
    text[offset..].find(['\n', '\r']).map_or(text.len(), |length| offset + length)
}
