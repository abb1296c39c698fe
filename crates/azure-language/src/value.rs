//! The one tree that YAML is read into, expressions work on, and templates produce. Cloning it copies nothing.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use pipewright_source::{SourceFile, Span};

use crate::limits::VALUE_BYTES;
use crate::origin::TemplateCall;

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Boolean(bool),
    Number(f64),
    /// A version number of two to four parts.
    Version(Arc<[u32]>),
    String(Arc<str>),
    Array(Arc<Collection<Node>>),
    Object(Arc<Collection<(Node, Node)>>),
    /// A value that cannot be known yet, or that follows from a mistake that is already reported.
    ///
    /// Whatever is computed from it is unknown too, and it passes every check, so that one mistake gives one error.
    Unknown,
}

#[derive(Debug)]
pub struct Collection<T> {
    pub members: Vec<T>,
    /// Whether looking up a key respects case, as it does inside an `object` parameter.
    exact_keys: bool,
    expanded_size: usize,
    depth: usize,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    pub span: Span,
    /// Whether it is an unquoted scalar, which an `object` parameter may give a type.
    pub(crate) unquoted: bool,
    /// On a stage, job, step or variable: the call of the template that it came from.
    pub(crate) call: Option<Arc<TemplateCall>>,
}

impl Value {
    pub fn array(members: Vec<Node>) -> Self {
        let (expanded_size, depth) = measure(members.iter());
        Self::Array(Arc::new(Collection { members, exact_keys: false, expanded_size, depth }))
    }

    pub fn object(members: Vec<(Node, Node)>) -> Self {
        Self::new_object(members, false)
    }

    /// Creates a mapping in which expressions look keys up with respect to case.
    pub(crate) fn object_with_exact_keys(members: Vec<(Node, Node)>) -> Self {
        Self::new_object(members, true)
    }

    fn new_object(members: Vec<(Node, Node)>, exact_keys: bool) -> Self {
        let (expanded_size, depth) = measure(members.iter().flat_map(|(key, value)| [key, value]));
        Self::Object(Arc::new(Collection { members, exact_keys, expanded_size, depth }))
    }

    /// Creates a mapping that has no position in any file.
    pub fn record<K: AsRef<str>>(members: impl IntoIterator<Item = (K, Value)>) -> Self {
        let entry = |(key, value): (K, Value)| (Node::without_span(key.as_ref().into()), Node::without_span(value));
        Self::object(members.into_iter().map(entry).collect())
    }

    /// Returns the size in bytes that the value would have if nothing in it were shared.
    pub(crate) fn expanded_size(&self) -> usize {
        VALUE_BYTES.saturating_add(match self {
            Self::String(text) => text.len(),
            Self::Array(array) => array.expanded_size,
            Self::Object(object) => object.expanded_size,
            _ => 0,
        })
    }

    pub(crate) fn is_collection(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Object(_))
    }

    /// Returns how deeply lists and mappings nest in the value. A scalar has depth zero.
    pub(crate) fn depth(&self) -> usize {
        match self {
            Self::Array(array) => array.depth + 1,
            Self::Object(object) => object.depth + 1,
            _ => 0,
        }
    }

    /// Converts a scalar to text. Returns `None` for a list, a mapping or an unknown value.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        Some(match self {
            Self::Null => "".into(),
            Self::Boolean(true) => "True".into(),
            Self::Boolean(false) => "False".into(),
            // Adding zero turns `-0` into `0`.
            Self::Number(number) => (number + 0.0).to_string().into(),
            Self::Version(parts) => parts.iter().map(u32::to_string).collect::<Vec<_>>().join(".").into(),
            Self::String(text) => Cow::Borrowed(&**text),
            Self::Array(_) | Self::Object(_) | Self::Unknown => return None,
        })
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn items(&self) -> Option<&[Node]> {
        if let Self::Array(array) = self { Some(&array.members) } else { None }
    }

    pub fn entries(&self) -> Option<&[(Node, Node)]> {
        if let Self::Object(object) = self { Some(&object.members) } else { None }
    }

    /// Returns the value under `key`, respecting case.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries()?.iter().find(|(known, _)| known.as_str() == Some(key)).map(|(_, value)| value)
    }

    /// Returns the value that an expression finds under `key`. Case is ignored, except in an `object` parameter.
    pub(crate) fn member(&self, key: &str) -> Option<&Node> {
        match self {
            Self::Object(object) if !object.exact_keys => {
                object.members.iter().find(|(known, _)| known.key().eq_ignore_ascii_case(key)).map(|(_, value)| value)
            }
            _ => self.get(key),
        }
    }

    /// Returns the text of a mapping's key, which is always a string once expanded. Any other value gives "".
    pub(crate) fn key(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown)
    }

    /// Whether nothing was written, or an expression gave nothing.
    pub(crate) fn is_blank(&self) -> bool {
        matches!(self, Self::Null) || self.as_str() == Some("")
    }

    /// Whether it is blank, or a list or mapping with nothing in it.
    pub(crate) fn is_empty(&self) -> bool {
        self.is_blank() || self.items().is_some_and(<[_]>::is_empty) || self.entries().is_some_and(<[_]>::is_empty)
    }

    /// Names the value for an error message.
    pub(crate) fn describe(&self) -> String {
        match self {
            Self::Array(_) => "a list".into(),
            Self::Object(_) => "a mapping".into(),
            scalar => match scalar.text().unwrap_or_default() {
                text if text.is_empty() => "nothing".into(),
                text => pipewright_source::quoted_if_short(&text),
            },
        }
    }
}

/// Returns the total size and the greatest depth of `nodes`.
fn measure<'a>(nodes: impl Iterator<Item = &'a Node>) -> (usize, usize) {
    let mut size: usize = 0;
    let mut depth = 0;
    for node in nodes {
        size = size.saturating_add(node.expanded_size());
        depth = depth.max(node.depth());
    }
    (size, depth)
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text.into())
    }
}

impl Node {
    pub(crate) fn new(value: Value, span: &Span) -> Self {
        Self { value, span: span.clone(), unquoted: false, call: None }
    }

    pub(crate) fn without_span(value: Value) -> Self {
        static NOWHERE: LazyLock<Span> = LazyLock::new(|| Span::new(&SourceFile::new("", ""), 0..0));
        Self::new(value, &NOWHERE)
    }

    /// Returns a node for another value, with this node's span and template call.
    pub(crate) fn with_value(&self, value: Value) -> Self {
        Self { value, span: self.span.clone(), unquoted: false, call: self.call.clone() }
    }

    /// Returns this node, with `span` if it has no span of its own because an expression created it.
    pub(crate) fn with_fallback_span(&self, span: &Span) -> Self {
        if self.span.file().name().is_empty() { Self::new(self.value.clone(), span) } else { self.clone() }
    }
}

impl std::ops::Deref for Node {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.value
    }
}
