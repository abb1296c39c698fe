//! The one tree that YAML is read into, expressions work on, and templates produce. Cloning it copies nothing.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use pipewright_source::{SourceFile, Span};

use crate::limits::VALUE_BYTES;
use crate::origin::Call;

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Boolean(bool),
    Number(f64),
    /// Two to four parts.
    Version(Arc<[u32]>),
    String(Arc<str>),
    Array(Arc<Collection<Node>>),
    Object(Arc<Collection<(Node, Node)>>),
    /// What cannot be told yet, or follows from a mistake that is already reported. It spreads, and is never wrong.
    Unknown,
}

#[derive(Debug)]
pub struct Collection<T> {
    pub members: Vec<T>,
    /// Whether looking up a key respects case, as it does inside an `object` parameter.
    exact_keys: bool,
    weight: usize,
    depth: usize,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    pub span: Span,
    /// Whether it is an unquoted scalar, which an `object` parameter may give a type.
    pub(crate) plain: bool,
    /// On a stage, job, step or variable: the call of the template that it came from.
    pub(crate) call: Option<Arc<Call>>,
}

impl Value {
    pub fn array(members: Vec<Node>) -> Self {
        let (weight, depth) = measure(members.iter());
        Self::Array(Arc::new(Collection { members, exact_keys: false, weight, depth }))
    }

    pub fn object(members: Vec<(Node, Node)>) -> Self {
        Self::object_with(members, false)
    }

    pub(crate) fn object_with(members: Vec<(Node, Node)>, exact_keys: bool) -> Self {
        let (weight, depth) = measure(members.iter().flat_map(|(key, value)| [key, value]));
        Self::Object(Arc::new(Collection { members, exact_keys, weight, depth }))
    }

    /// An object that was written nowhere.
    pub fn record<K: AsRef<str>>(members: impl IntoIterator<Item = (K, Value)>) -> Self {
        let unplaced = |(key, value): (K, Value)| (Node::unplaced(key.as_ref().into()), Node::unplaced(value));
        Self::object(members.into_iter().map(unplaced).collect())
    }

    /// Its size if nothing in it were shared.
    pub(crate) fn weight(&self) -> usize {
        VALUE_BYTES.saturating_add(match self {
            Self::String(text) => text.len(),
            Self::Array(array) => array.weight,
            Self::Object(object) => object.weight,
            _ => 0,
        })
    }

    pub(crate) fn depth(&self) -> usize {
        match self {
            Self::Array(array) => array.depth + 1,
            Self::Object(object) => object.depth + 1,
            _ => 0,
        }
    }

    /// The text of a scalar.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        Some(match self {
            Self::Null => "".into(),
            Self::Boolean(true) => "True".into(),
            Self::Boolean(false) => "False".into(),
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

    /// The value under a key that is spelt exactly so.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries()?.iter().find(|(known, _)| known.as_str() == Some(key)).map(|(_, value)| value)
    }

    /// The value that an expression finds under a key.
    pub(crate) fn member(&self, key: &str) -> Option<&Node> {
        match self {
            Self::Object(object) if !object.exact_keys => {
                object.members.iter().find(|(known, _)| known.key().eq_ignore_ascii_case(key)).map(|(_, value)| value)
            }
            _ => self.get(key),
        }
    }

    /// A mapping's key, which is always a string once it is expanded.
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

fn measure<'a>(nodes: impl Iterator<Item = &'a Node>) -> (usize, usize) {
    nodes.fold((0, 0), |(weight, depth), node| (weight.saturating_add(node.weight()), depth.max(node.depth())))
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
        Self { value, span: span.clone(), plain: false, call: None }
    }

    pub(crate) fn unplaced(value: Value) -> Self {
        static NOWHERE: LazyLock<Span> = LazyLock::new(|| Span::new(&SourceFile::new("", ""), 0..0));
        Self::new(value, &NOWHERE)
    }

    /// Another value in this node's place.
    pub(crate) fn with(&self, value: Value) -> Self {
        Self { value, span: self.span.clone(), plain: false, call: self.call.clone() }
    }

    /// This node, placed at `span` if an expression made it from nothing.
    pub(crate) fn or_at(&self, span: &Span) -> Self {
        if self.span.file().name().is_empty() { Self::new(self.value.clone(), span) } else { self.clone() }
    }
}

impl std::ops::Deref for Node {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.value
    }
}
