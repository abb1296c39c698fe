//! Loading files, and what the name of a class means in one.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use super::{Frame, Vm};
use crate::ast::{ClassDecl, Expr, Function, Module, Name};
use crate::class::{Source, Unit};
use crate::java_classes::DEFAULT_IMPORTS;
use crate::{Class, Result, Thrown, Value};

/// Where a dotted name that no variable starts is taken for a class.
const PACKAGE_ROOTS: &[&str] = &["java", "javax", "groovy", "org", "com", "io", "net", "hudson", "jenkins"];
const MAX_ANCESTORS: usize = 100;

fn define(
    name: String,
    unit: &Arc<Unit>,
    decl: ClassDecl,
    main: Option<Function>,
    outer: Option<Arc<Class>>,
) -> Arc<Class> {
    let mut methods = FxHashMap::<Name, Vec<_>>::default();
    decl.methods.iter().for_each(|method| methods.entry(method.name.clone()).or_default().push(method.clone()));
    let (unit, statics, resolved) = (unit.clone(), Default::default(), Default::default());
    let has_getters = methods.keys().any(|name| name.starts_with("get") || name.starts_with("is"));
    let source = Source { unit, decl, main, methods, has_getters, outer, statics, initialized: false.into(), resolved };
    Arc::new(Class { name: name.into(), source: Some(source), ..Class::default() })
}

/// Counts each way up, so that a cycle or a tangle of interfaces runs out of `budget`.
fn within(class: &Class, budget: &mut usize) -> bool {
    *budget = budget.saturating_sub(1);
    *budget > 0 && class.supertypes().iter().all(|parent| within(parent, budget))
}

impl Vm {
    /// Defines a file's classes. It gives the class called `name`, or else the file's script under that name.
    pub fn load(&mut self, mut module: Module, name: &str) -> Result<Arc<Class>> {
        crate::syntax::resolve::resolve(&mut module);
        let is_script = module.is_script();
        let package = module.package.map_or_else(String::new, |package| format!("{package}."));
        let unit = Arc::new(Unit { file: module.file, package, imports: module.imports });
        let mut defined = FxHashMap::<String, Arc<Class>>::default();
        for decl in module.classes.into_iter().rev() {
            let outer = decl.name.rsplit_once('$').and_then(|(outer, _)| defined.get(outer).cloned());
            defined.insert(
                decl.name.to_string(),
                define(format!("{}{}", unit.package, decl.name), &unit, decl, None, outer),
            );
        }
        let chosen = defined.get(name).filter(|_| !is_script).cloned();
        let chosen = chosen.unwrap_or_else(|| {
            define(format!("{}{name}", unit.package), &unit, module.script, Some(module.main), None)
        });
        let all = [&chosen].into_iter().chain(defined.values());
        self.runtime.classes.lock().extend(all.clone().map(|class| (class.name.clone(), class.clone())));
        all.into_iter().try_for_each(|class| self.link(class))?;
        Ok(chosen)
    }

    /// Finds a class's supertypes, and theirs first.
    fn link(&mut self, class: &Arc<Class>) -> Result<()> {
        let Some(source) = class.source.as_ref().filter(|_| class.supertypes.get().is_none()) else { return Ok(()) };
        let implied = if source.main.is_some() {
            "Script"
        } else if class.is_enum() {
            "Enum"
        } else {
            "GroovyObject"
        };
        let mut supertypes: Vec<_> =
            Class::java(implied).into_iter().filter(|_| source.decl.parent.is_none()).collect();
        for ty in source.decl.parent.iter().chain(&source.decl.interfaces) {
            let parent = self.resolve(class, &ty.0)?;
            self.deeper(|vm| vm.link(&parent))?;
            supertypes.push(parent);
        }
        let mut budget = MAX_ANCESTORS;
        if !supertypes.iter().all(|parent| within(parent, &mut budget)) {
            return Err(Thrown::new(
                "LinkageError",
                format!("{} has more than {MAX_ANCESTORS} supertypes", class.name),
            ));
        }
        class.supertypes.get_or_init(|| supertypes);
        Ok(())
    }

    /// By its full name.
    pub fn class_named(&mut self, name: &str) -> Result<Option<Arc<Class>>> {
        let known = self.runtime.classes.lock().get(name).cloned();
        match known.or_else(|| Class::java(name).filter(|class| &*class.name == name)) {
            None => self.deeper(|vm| vm.host.clone().class(vm, name)),
            known => Ok(known),
        }
    }

    /// By a full name in which an inner class follows a dot.
    fn class_at(&mut self, path: &str) -> Result<Option<Arc<Class>>> {
        let is_class = |outer: &str| outer.rsplit('.').next().is_some_and(|last| last.starts_with(char::is_uppercase));
        match (self.class_named(path)?, path.rsplit_once(['.', '$'])) {
            (None, Some((outer, inner))) if is_class(outer) => match self.deeper(|vm| vm.class_at(outer))? {
                Some(outer) => self.class_named(&format!("{}${inner}", outer.name)),
                None => Ok(None),
            },
            (found, _) => Ok(found),
        }
    }

    /// What `name` means in `class`. A class that we lack is an error only when it is used.
    pub(super) fn resolve(&mut self, class: &Arc<Class>, name: &str) -> Result<Arc<Class>> {
        Ok(self.lookup(class, name)?.unwrap_or_else(|| Class::missing(name)))
    }

    pub(super) fn lookup(&mut self, class: &Arc<Class>, name: &str) -> Result<Option<Arc<Class>>> {
        let Some(source) = &class.source else { return Ok(Class::java(name)) };
        if let Some(known) = source.resolved.lock().get(name) {
            return Ok(known.clone());
        }
        let found = self.search_imports(class, &source.unit, name)?;
        source.resolved.lock().insert(name.into(), found.clone());
        Ok(found)
    }

    fn search_imports(&mut self, class: &Arc<Class>, unit: &Unit, name: &str) -> Result<Option<Arc<Class>>> {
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
            let lacking = || (!import.is_static && rest.is_empty()).then(|| Class::missing(&path));
            return Ok(self.class_at(&path)?.or_else(lacking));
        }
        let enclosing = std::iter::successors(Some(class), |class| class.source.as_ref()?.outer.as_ref());
        let inherited = class.supertypes().iter().filter(|parent| parent.source.is_some());
        let mut prefixes: Vec<String> = enclosing.chain(inherited).map(|class| format!("{}$", class.name)).collect();
        prefixes.extend([unit.package.clone(), String::new()]);
        let starred = unit.imports.iter().filter(|import| import.alias.is_none()).map(|import| &*import.path);
        prefixes.extend(
            starred.chain(DEFAULT_IMPORTS.iter().chain(self.host.imports()).copied()).map(|it| format!("{it}.")),
        );
        prefixes.iter().find_map(|prefix| self.class_at(&format!("{prefix}{name}")).transpose()).transpose()
    }

    pub(super) fn qualified(&mut self, frame: &mut Frame, path: &str, otherwise: &Expr) -> Result {
        if let Some(class) = self.lookup(frame.class, path)? {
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
            found.extend(self.class_at(owner)?.map(|owner| (Value::Class(owner), member.to_string())));
        }
        Ok(found)
    }

    /// Runs a class's static initialisers, once.
    pub(crate) fn initialize(&mut self, class: &Arc<Class>) -> Result<()> {
        match &class.source {
            Some(source) if !source.initialized.swap(true, Relaxed) => {
                self.initialize_fields(&Value::Class(class.clone()), class)
            }
            _ => Ok(()),
        }
    }
}
