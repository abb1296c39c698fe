//! Loading a file's classes, and resolving the class names in it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use super::{Frame, Vm};
use crate::ast::{ClassDecl, Expr, Function, Module, Name};
use crate::class::{ClassSource, CompilationUnit};
use crate::java_classes::DEFAULT_IMPORTS;
use crate::{Class, Result, Thrown, Value};

/// A dotted name that starts with one of these is taken for a class, unless a variable has that name.
const PACKAGE_ROOTS: &[&str] = &["java", "javax", "groovy", "org", "com", "io", "net", "hudson", "jenkins"];
const MAX_ANCESTORS: usize = 100;

fn define(
    name: String,
    unit: &Arc<CompilationUnit>,
    decl: ClassDecl,
    main: Option<Function>,
    outer: Option<Arc<Class>>,
) -> Arc<Class> {
    let mut methods = FxHashMap::<Name, Vec<_>>::default();
    for method in &decl.methods {
        methods.entry(method.name.clone()).or_default().push(method.clone());
    }
    let has_getters = methods.keys().any(|name| name.starts_with("get") || name.starts_with("is"));
    let source = ClassSource {
        unit: unit.clone(),
        decl,
        main,
        methods,
        has_getters,
        outer,
        statics: Default::default(),
        initialized: false.into(),
        resolved: Default::default(),
    };
    Arc::new(Class { name: name.into(), source: Some(source), ..Class::default() })
}

/// Spends one of `budget` for each path to a supertype, so that a cycle or a tangle of interfaces runs out of it.
fn ancestors_fit(class: &Class, budget: &mut usize) -> bool {
    *budget = budget.saturating_sub(1);
    if *budget == 0 {
        return false;
    }
    class.supertypes().iter().all(|parent| ancestors_fit(parent, budget))
}

impl Vm {
    /// Defines a file's classes. It returns the class called `name`, or else the file's script under that name.
    pub fn load(&mut self, mut module: Module, name: &str) -> Result<Arc<Class>> {
        crate::syntax::resolve::resolve(&mut module);
        let is_script = module.is_script();
        let package = module.package.map_or_else(String::new, |package| format!("{package}."));
        let unit = Arc::new(CompilationUnit { file: module.file, package, imports: module.imports });
        let mut defined = FxHashMap::<String, Arc<Class>>::default();
        // The parser lists an inner class before its outer one, which must be defined first.
        for decl in module.classes.into_iter().rev() {
            let outer = decl.name.rsplit_once('$').and_then(|(outer, _)| defined.get(outer).cloned());
            let name_in_file = decl.name.to_string();
            let class = define(format!("{}{name_in_file}", unit.package), &unit, decl, None, outer);
            defined.insert(name_in_file, class);
        }
        let chosen = match defined.get(name) {
            Some(class) if !is_script => class.clone(),
            _ => define(format!("{}{name}", unit.package), &unit, module.script, Some(module.main), None),
        };
        let all = [&chosen].into_iter().chain(defined.values());
        self.runtime.classes.lock().extend(all.clone().map(|class| (class.name.clone(), class.clone())));
        for class in all {
            self.link(class)?;
        }
        Ok(chosen)
    }

    pub(super) fn define_inner_class(
        &mut self,
        name: String,
        decl: ClassDecl,
        outer: &Arc<Class>,
    ) -> Result<Arc<Class>> {
        let Some(source) = &outer.source else { return Ok(Class::missing(&name)) };
        let class = define(name, &source.unit, decl, None, Some(outer.clone()));
        self.link(&class)?;
        self.runtime.classes.lock().insert(class.name.clone(), class.clone());
        Ok(class)
    }

    /// Resolves a class's supertypes, linking each of them first.
    fn link(&mut self, class: &Arc<Class>) -> Result<()> {
        let Some(source) = &class.source else { return Ok(()) };
        if class.supertypes.get().is_some() {
            return Ok(());
        }
        let implied = if source.main.is_some() {
            "Script"
        } else if class.is_enum() {
            "Enum"
        } else {
            "GroovyObject"
        };
        let mut supertypes = vec![];
        if source.decl.parent.is_none()
            && let Some(implied) = Class::java(implied)
        {
            supertypes.push(implied);
        }
        for ty in source.decl.parent.iter().chain(&source.decl.interfaces) {
            let parent = self.resolve_class(class, &ty.0)?;
            self.deeper(|vm| vm.link(&parent))?;
            supertypes.push(parent);
        }
        let mut budget = MAX_ANCESTORS;
        if !supertypes.iter().all(|parent| ancestors_fit(parent, &mut budget)) {
            return Err(Thrown::new(
                "LinkageError",
                format!("{} has more than {MAX_ANCESTORS} supertypes", class.name),
            ));
        }
        class.supertypes.get_or_init(|| supertypes);
        Ok(())
    }

    /// Finds a class by its full name: among those loaded, then the built-in ones, then the host's.
    pub fn class_named(&mut self, name: &str) -> Result<Option<Arc<Class>>> {
        let known = self.runtime.classes.lock().get(name).cloned();
        match known.or_else(|| Class::java(name).filter(|class| &*class.name == name)) {
            None => self.deeper(|vm| vm.host.clone().class(vm, name)),
            known => Ok(known),
        }
    }

    /// Like `class_named`, but an inner class may be written `Outer.Inner` as well as `Outer$Inner`.
    fn class_at(&mut self, path: &str) -> Result<Option<Arc<Class>>> {
        if let Some(class) = self.class_named(path)? {
            return Ok(Some(class));
        }
        let Some((outer, inner)) = path.rsplit_once(['.', '$']) else { return Ok(None) };
        let outer_is_class = outer.rsplit('.').next().is_some_and(|last| last.starts_with(char::is_uppercase));
        if !outer_is_class {
            return Ok(None);
        }
        match self.deeper(|vm| vm.class_at(outer))? {
            Some(outer) => self.class_named(&format!("{}${inner}", outer.name)),
            None => Ok(None),
        }
    }

    /// Like `find_class`, but an unknown class gets a placeholder, so that it is an error only when it is used.
    pub(super) fn resolve_class(&mut self, class: &Arc<Class>, name: &str) -> Result<Arc<Class>> {
        Ok(self.find_class(class, name)?.unwrap_or_else(|| Class::missing(name)))
    }

    /// Finds the class that `name` refers to in the code of `class`.
    pub(super) fn find_class(&mut self, class: &Arc<Class>, name: &str) -> Result<Option<Arc<Class>>> {
        let Some(source) = &class.source else { return Ok(Class::java(name)) };
        if let Some(known) = source.resolved.lock().get(name) {
            return Ok(known.clone());
        }
        let found = self.search_imports(class, &source.unit, name)?;
        source.resolved.lock().insert(name.into(), found.clone());
        Ok(found)
    }

    fn search_imports(&mut self, class: &Arc<Class>, unit: &CompilationUnit, name: &str) -> Result<Option<Arc<Class>>> {
        match name {
            _ if name.ends_with("[]") => return Ok(Some(Class::new(name, vec![]))),
            "int" => return Ok(Class::java("Integer")),
            "char" => return Ok(Class::java("Character")),
            "BigDecimal" | "BigInteger" => return Ok(Class::java(name)),
            _ if crate::syntax::is_primitive(name) => return Ok(Class::java(&(name[..1].to_uppercase() + &name[1..]))),
            _ => {}
        }
        let (first, rest) = name.split_at(name.find('.').unwrap_or(name.len()));
        if let Some(import) = unit.imports.iter().find(|import| import.alias.as_deref() == Some(first)) {
            let path = format!("{}{rest}", import.path);
            if let Some(class) = self.class_at(&path)? {
                return Ok(Some(class));
            }
            let import_names_class = !import.is_static && rest.is_empty();
            return Ok(import_names_class.then(|| Class::missing(&path)));
        }
        let enclosing = std::iter::successors(Some(class), |class| class.source.as_ref()?.outer.as_ref());
        let inherited = class.supertypes().iter().filter(|parent| parent.source.is_some());
        let mut prefixes: Vec<String> = enclosing.chain(inherited).map(|class| format!("{}$", class.name)).collect();
        prefixes.extend([unit.package.clone(), String::new()]);
        let starred = unit.imports.iter().filter(|import| import.alias.is_none()).map(|import| &*import.path);
        let implicit = DEFAULT_IMPORTS.iter().chain(self.host.imports()).copied();
        prefixes.extend(starred.chain(implicit).map(|package| format!("{package}.")));
        for prefix in prefixes {
            if let Some(class) = self.class_at(&format!("{prefix}{name}"))? {
                return Ok(Some(class));
            }
        }
        Ok(None)
    }

    /// Evaluates a dotted path as a class's name or, failing that, as the property access `otherwise`.
    pub(super) fn eval_qualified(&mut self, frame: &mut Frame, path: &str, otherwise: &Expr) -> Result {
        if let Some(class) = self.find_class(frame.class, path)? {
            return Ok(Value::Class(class));
        }
        let segments: Vec<&str> = path.split('.').collect();
        let is_packaged = PACKAGE_ROOTS.contains(&segments[0])
            && segments.iter().rev().skip(1).all(|it| it.starts_with(char::is_lowercase));
        if is_packaged && self.variable(frame, segments[0])?.is_none() {
            return Ok(Value::Class(Class::missing(path)));
        }
        self.eval(frame, otherwise)
    }

    /// The classes that `name` may be a statically imported member of, each with the member's own name.
    pub(super) fn static_imports(&mut self, class: &Class, name: &str) -> Result<Vec<(Value, String)>> {
        let mut found = vec![];
        for import in class.source.iter().flat_map(|source| &source.unit.imports).filter(|import| import.is_static) {
            let (owner, member) = match (&import.alias, import.path.rsplit_once('.')) {
                (None, _) => (&*import.path, name),
                (Some(alias), Some(parts)) if &**alias == name => parts,
                _ => continue,
            };
            if let Some(owner) = self.class_at(owner)? {
                found.push((Value::Class(owner), member.to_string()));
            }
        }
        Ok(found)
    }

    /// Runs a class's static initialisers, once.
    pub(crate) fn initialize(&mut self, class: &Arc<Class>) -> Result<()> {
        let Some(source) = &class.source else { return Ok(()) };
        let was_initialized = source.initialized.swap(true, Relaxed);
        if was_initialized {
            return Ok(());
        }
        self.strictly("a static initialiser", |vm| vm.initialize_fields(&Value::Class(class.clone()), class))
    }
}
