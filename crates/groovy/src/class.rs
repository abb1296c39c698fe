//! Classes and their instances.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use parking_lot::Mutex;
use pipewright_source::SourceFile;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::ast::{ClassDecl, ClassKind, Field, Function, Import, Name};
use crate::collections::Shared;
use crate::{Map, StackFrame, Value};

// Fields of enum constants, inner classes and exceptions. The leading space hides them from scripts.
pub(crate) const ORDINAL: &str = " ordinal";
pub(crate) const CONSTANT: &str = " name";
pub(crate) const OUTER: &str = " outer";
pub(crate) const MESSAGE: &str = " message";
pub(crate) const CAUSE: &str = " cause";
pub(crate) const SUPPRESSED: &str = " suppressed";

pub(crate) type Fields = Shared<IndexMap<Name, Value, FxBuildHasher>>;

/// What the classes of one file share.
pub(crate) struct Unit {
    pub file: Arc<SourceFile>,
    /// Empty, or ending in a dot.
    pub package: String,
    pub imports: Vec<Import>,
}

#[derive(Default)]
pub struct Class {
    pub name: Name,
    /// The superclass first. A script's class gets them on first use.
    pub(crate) supertypes: OnceLock<Vec<Arc<Class>>>,
    pub(crate) source: Option<Source>,
    /// Named by a script, but not one that exists here.
    pub(crate) is_missing: bool,
}

/// The part of a class that is written in Groovy.
pub(crate) struct Source {
    pub unit: Arc<Unit>,
    pub decl: ClassDecl,
    pub main: Option<Function>,
    pub methods: FxHashMap<Name, Vec<Arc<Function>>>,
    /// Whether the name of any method starts as a getter's does.
    pub has_getters: bool,
    pub outer: Option<Arc<Class>>,
    pub statics: Fields,
    pub initialized: AtomicBool,
    /// What the names of types mean in this class.
    pub resolved: Mutex<FxHashMap<Name, Option<Arc<Class>>>>,
}

impl Class {
    pub(crate) fn missing(name: &str) -> Arc<Self> {
        Arc::new(Self { name: name.into(), is_missing: true, ..Self::default() })
    }

    pub fn simple_name(&self) -> &str {
        self.name.rsplit(['.', '$']).next().unwrap_or_default()
    }

    pub(crate) fn supertypes(&self) -> &[Arc<Class>] {
        self.supertypes.get().map_or(&[], Vec::as_slice)
    }

    /// How many steps up `name` is.
    pub(crate) fn distance_to(&self, name: &str) -> Option<usize> {
        if &*self.name == name {
            return Some(0);
        }
        self.supertypes().iter().filter_map(|parent| parent.distance_to(name)).min().map(|steps| steps + 1)
    }

    pub fn is_a(&self, name: &str) -> bool {
        self.distance_to(name).is_some()
    }

    /// The first answer from this class or those above it, among the ones written in Groovy.
    pub(crate) fn search<'a, T>(
        self: &'a Arc<Self>,
        look: &mut impl FnMut(&'a Arc<Class>, &'a Source) -> Option<T>,
    ) -> Option<T> {
        look(self, self.source.as_ref()?).or_else(|| self.supertypes().iter().find_map(|parent| parent.search(look)))
    }

    pub(crate) fn field<'a>(self: &'a Arc<Self>, name: &str) -> Option<(&'a Arc<Class>, &'a Field)> {
        self.search(&mut |class, source| Some((class, source.decl.fields.iter().find(|it| &*it.name == name)?)))
    }

    pub(crate) fn is_enum(&self) -> bool {
        self.source.as_ref().is_some_and(|source| source.decl.kind == ClassKind::Enum)
    }

    /// Whether it has `annotation`, or one of those that include it.
    pub(crate) fn generates(&self, annotation: &str) -> bool {
        let mut annotations = self.source.iter().flat_map(|source| &source.decl.annotations);
        annotations.any(|it| [annotation, "Canonical", "Immutable"].contains(&&*it.name))
    }

    pub(crate) fn equals_by_value(&self) -> bool {
        self.generates("EqualsAndHashCode")
            || self.source.as_ref().is_some_and(|it| it.methods.contains_key("hashCode"))
    }
}

pub struct Object {
    pub class: Arc<Class>,
    pub(crate) fields: Fields,
    /// A script's variables.
    pub binding: Option<Arc<Map>>,
    /// Where an exception was first thrown.
    pub(crate) stack: OnceLock<Vec<StackFrame>>,
}

impl Object {
    pub(crate) fn new(class: Arc<Class>, binding: Option<Arc<Map>>) -> Arc<Self> {
        Arc::new(Self { class, fields: Fields::default(), binding, stack: OnceLock::new() })
    }

    pub fn field(&self, name: &str) -> Option<Value> {
        self.fields.lock().get(name).cloned()
    }

    pub fn set_field(&self, name: &str, value: Value) {
        self.fields.lock().insert(name.into(), value);
    }

    pub(crate) fn ordinal(&self) -> Option<i32> {
        self.field(ORDINAL)?.as_int().map(|ordinal| ordinal as i32)
    }

    pub(crate) fn properties(&self) -> Vec<(Name, Value)> {
        self.fields.get().into_iter().filter(|(name, _)| !name.starts_with(' ')).collect()
    }
}
