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

// Hidden fields of enum constants, inner classes and exceptions. The leading space keeps scripts from naming them.
pub(crate) const ORDINAL: &str = " ordinal";
pub(crate) const ENUM_NAME: &str = " name";
pub(crate) const OUTER: &str = " outer";
pub(crate) const MESSAGE: &str = " message";
pub(crate) const CAUSE: &str = " cause";
pub(crate) const SUPPRESSED: &str = " suppressed";

pub(crate) type Fields = Shared<IndexMap<Name, Value, FxBuildHasher>>;

/// The file, package and imports that all the classes of one file share.
pub(crate) struct CompilationUnit {
    pub file: Arc<SourceFile>,
    /// The package's name with a dot at its end, or empty if the file declares none.
    pub package: String,
    pub imports: Vec<Import>,
}

/// A class that was written in Groovy, is built in, or is supplied by the host.
#[derive(Default)]
pub struct Class {
    pub name: Name,
    /// The superclass comes first, then the interfaces. A class written in Groovy gets them when it is linked.
    pub(crate) supertypes: OnceLock<Vec<Arc<Class>>>,
    /// This is `None` unless the class is written in Groovy.
    pub(crate) source: Option<ClassSource>,
    /// Whether the class is a placeholder for one that a script names but that does not exist here.
    pub(crate) is_missing: bool,
}

/// The part of a class that is written in Groovy.
pub(crate) struct ClassSource {
    pub unit: Arc<CompilationUnit>,
    pub decl: ClassDecl,
    /// The statements outside any method, if the class is a script.
    pub main: Option<Function>,
    pub methods: FxHashMap<Name, Vec<Arc<Function>>>,
    /// Whether any method's name starts with `get` or `is`. If none does, reading a property skips the search.
    pub has_getters: bool,
    pub outer: Option<Arc<Class>>,
    pub statics: Fields,
    pub initialized: AtomicBool,
    /// A cache of the classes that type names resolve to inside this class.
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

    /// How many levels of inheritance lie between this class and its supertype `name`.
    pub(crate) fn distance_to(&self, name: &str) -> Option<usize> {
        if &*self.name == name {
            return Some(0);
        }
        self.supertypes().iter().filter_map(|parent| parent.distance_to(name)).min().map(|steps| steps + 1)
    }

    pub fn is_a(&self, name: &str) -> bool {
        self.distance_to(name).is_some()
    }

    /// Calls `visit` on this class and then its supertypes, until it returns a value.
    /// Only classes written in Groovy are visited.
    pub(crate) fn find_in_hierarchy<'a, T>(
        self: &'a Arc<Self>,
        visit: &mut impl FnMut(&'a Arc<Class>, &'a ClassSource) -> Option<T>,
    ) -> Option<T> {
        if let Some(found) = visit(self, self.source.as_ref()?) {
            return Some(found);
        }
        self.supertypes().iter().find_map(|parent| parent.find_in_hierarchy(visit))
    }

    /// Calls `visit` on this class and each of its supertypes that is written in Groovy.
    pub(crate) fn visit_hierarchy<'a>(self: &'a Arc<Self>, mut visit: impl FnMut(&'a Arc<Class>, &'a ClassSource)) {
        self.find_in_hierarchy(&mut |class, source| {
            visit(class, source);
            None::<()>
        });
    }

    /// The declaration of the field `name`, with the class that declares it.
    pub(crate) fn field<'a>(self: &'a Arc<Self>, name: &str) -> Option<(&'a Arc<Class>, &'a Field)> {
        self.find_in_hierarchy(&mut |class, source| {
            Some((class, source.decl.fields.iter().find(|it| &*it.name == name)?))
        })
    }

    pub(crate) fn is_enum(&self) -> bool {
        self.source.as_ref().is_some_and(|source| source.decl.kind == ClassKind::Enum)
    }

    /// Whether the class has the AST transform `annotation`. `@Canonical` and `@Immutable` count as every transform.
    pub(crate) fn has_transform(&self, annotation: &str) -> bool {
        let mut annotations = self.source.iter().flat_map(|source| &source.decl.annotations);
        annotations.any(|it| [annotation, "Canonical", "Immutable"].contains(&&*it.name))
    }

    pub(crate) fn equals_by_value(&self) -> bool {
        self.has_transform("EqualsAndHashCode")
            || self.source.as_ref().is_some_and(|it| it.methods.contains_key("hashCode"))
    }
}

/// An instance of a class written in Groovy, or an exception.
pub struct Object {
    pub class: Arc<Class>,
    pub(crate) fields: Fields,
    /// The variables of a script. Other objects have no binding.
    pub binding: Option<Arc<Map>>,
    /// The call stack at which an exception was first thrown.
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

    /// The fields that scripts can see.
    pub(crate) fn properties(&self) -> Vec<(Name, Value)> {
        self.fields.get().into_iter().filter(|(name, _)| !name.starts_with(' ')).collect()
    }
}
