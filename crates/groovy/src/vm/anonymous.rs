//! Anonymous classes, such as `new Comparator() { … }`.

use std::sync::Arc;

use super::{Frame, Vm};
use crate::ast::{AnonymousClass, ClassKind, Name};
use crate::class::OUTER;
use crate::collections::Shared;
use crate::{Class, Native, Object, Result, Value};

/// The outer instance of an anonymous class. It has the local variables that the class uses, and then all the members
/// of the object that made it.
struct Surroundings {
    variables: Vec<(Name, Arc<Shared<Value>>)>,
    creator: Value,
}

impl Surroundings {
    fn cell(&self, name: &str) -> Option<&Shared<Value>> {
        self.variables.iter().find(|(known, _)| &**known == name).map(|(_, cell)| &**cell)
    }
}

impl Native for Surroundings {
    fn class_name(&self) -> &str {
        self.creator.class_name()
    }

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, args: &[Value]) -> Result<Option<Value>> {
        match self.cell(name) {
            Some(cell) => vm.invoke(&cell.get(), args).map(Some),
            None => vm.try_call(&self.creator, name, args),
        }
    }

    fn get(&self, vm: &mut Vm, name: &str) -> Result<Option<Value>> {
        match self.cell(name) {
            Some(cell) => Ok(Some(cell.get())),
            None => vm.try_get(&self.creator, name),
        }
    }

    fn set(&self, vm: &mut Vm, name: &str, value: &Value) -> Result<bool> {
        let Some(cell) = self.cell(name) else { return vm.try_set(&self.creator, name, value) };
        *cell.lock() = value.clone();
        Ok(true)
    }
}

impl Vm {
    pub(super) fn eval_anonymous(&mut self, frame: &mut Frame, written: &AnonymousClass) -> Result {
        let class = self.anonymous_class(frame.class, written)?;
        let args = self.eval_all(frame, &written.args)?;
        let shared = written.captures.iter().map(|it| (it.name.clone(), frame.slots[it.slot].share()));
        let surroundings = Surroundings { variables: shared.collect(), creator: frame.this.clone() };
        let object = Object::new(class, None);
        object.set_field(OUTER, Value::native(surroundings));
        self.build(object, &args)
    }

    /// Defines the class on its first use.
    fn anonymous_class(&mut self, outer: &Arc<Class>, written: &AnonymousClass) -> Result<Arc<Class>> {
        let name = format!("{}${}", outer.name, written.decl.at.start);
        if let Some(known) = self.runtime.classes.lock().get(name.as_str()) {
            return Ok(known.clone());
        }
        let supertype = self.resolve_class(outer, &written.supertype.0)?;
        let is_class = match &supertype.source {
            Some(source) => source.decl.kind == ClassKind::Class,
            None => supertype.is_a("java.lang.Throwable"),
        };
        let mut decl = written.decl.clone();
        if is_class {
            decl.parent = Some(written.supertype.clone());
            decl.inherit_constructors();
        } else {
            decl.interfaces.push(written.supertype.clone());
        }
        self.define_inner_class(name, decl, outer)
    }
}
