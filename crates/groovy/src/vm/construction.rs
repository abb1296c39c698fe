//! Creating objects: choosing and running constructors, and initialising fields.

use std::sync::Arc;

use super::calls::argument_types;
use super::casts::default_value;
use super::overloads::best_overload;
use super::{Frame, Vm};
use crate::ast::{ClassDecl, Field, Function, Stmt, StmtKind};
use crate::class::{CAUSE, ENUM_NAME, MESSAGE, ORDINAL, OUTER};
use crate::{Class, Map, Object, Result, Thrown, Value, library};

/// The fields that are not static, without the initialiser blocks that are listed among them.
fn instance_fields(decl: &ClassDecl) -> impl Iterator<Item = &Field> {
    decl.fields.iter().filter(|field| !field.is_static && !field.name.is_empty())
}

impl Vm {
    /// Evaluates `new Class(args)`.
    pub fn construct(&mut self, class: &Arc<Class>, args: &[Value]) -> Result {
        self.construct_within(class, args, None)
    }

    /// Creates an instance with no arguments. If `class` is a script, `binding` holds its variables.
    pub fn instantiate(&mut self, class: &Arc<Class>, binding: Arc<Map>) -> Result {
        let is_script = class.source.as_ref().is_some_and(|source| source.main.is_some());
        self.build(Object::new(class.clone(), is_script.then_some(binding)), &[])
    }

    /// Runs the statements that stand outside a script's methods.
    pub fn run_script(&mut self, script: &Value) -> Result {
        let Value::Object(object) = script else { return Ok(Value::Null) };
        match object.class.source.as_ref().and_then(|source| source.main.as_ref()) {
            Some(main) => self.run_method(script, &object.class, main, &[]),
            None => Ok(Value::Null),
        }
    }

    /// `creator` is the `this` of the code that says `new`, which becomes the outer instance of an inner class.
    pub(super) fn construct_within(&mut self, class: &Arc<Class>, args: &[Value], creator: Option<&Value>) -> Result {
        if class.source.is_none() && !class.is_a("java.lang.Throwable") {
            if let Some(value) = self.host.clone().class_member(self, class, "new", Some(args))? {
                return Ok(value);
            }
            if let Some(value) = library::construct(self, class, args)? {
                return Ok(value);
            }
            return self.unsupported(&format!("new {}({})", class.name, argument_types(args)));
        }
        if class.source.as_ref().is_some_and(|source| source.decl.is_abstract) || class.is_enum() {
            return Err(Thrown::new("GroovyRuntimeException", format!("{} cannot be instantiated", class.name)));
        }
        let object = Object::new(class.clone(), class.is_a("groovy.lang.Script").then(Arc::default));
        if let Some(outer) = class.source.as_ref().and_then(|source| source.outer.as_ref())
            && let Some(Value::Object(creator)) = creator
            && creator.class.is_a(&outer.name)
        {
            object.set_field(OUTER, Value::Object(creator.clone()));
        }
        self.build(object, args)
    }

    /// Gives a new object's fields their default values, and runs its constructor.
    pub(super) fn build(&mut self, object: Arc<Object>, args: &[Value]) -> Result {
        let class = object.class.clone();
        class.visit_hierarchy(|_, source| {
            for field in instance_fields(&source.decl) {
                object.set_field(&field.name, default_value(field.ty.as_ref()));
            }
        });
        let this = Value::Object(object);
        self.strictly("a constructor or a field's initialiser", |vm| vm.run_constructor(&this, &class, args))?;
        Ok(this)
    }

    fn run_constructor(&mut self, this: &Value, class: &Arc<Class>, args: &[Value]) -> Result<()> {
        let Some(source) = &class.source else { return self.run_java_constructor(this, class, args) };
        self.initialize(class)?;
        let constructors = &source.decl.constructors;
        if let Some((_, constructor)) = best_overload(self, constructors.iter().map(|it| (class, it)), args)? {
            let mut frame = Frame::new(constructor, this, class, None);
            self.activate(&mut frame, constructor, |vm, frame| vm.constructor_body(frame, constructor, args))?;
            return Ok(());
        }
        // No declared constructor matches, so the ones that Groovy generates are tried.
        match args {
            [] if constructors.is_empty() => self.run_super_constructor(this, class, &[]),
            [Value::Map(properties)] => {
                self.run_constructor(this, class, &[])?;
                self.set_named_arguments(this, class, properties)
            }
            _ if class.has_transform("TupleConstructor") && args.len() <= instance_fields(&source.decl).count() => {
                self.run_super_constructor(this, class, &[])?;
                for (field, value) in instance_fields(&source.decl).zip(args) {
                    self.set_field(this, &field.name, value)?;
                }
                Ok(())
            }
            _ if class.has_transform("InheritConstructors") => self.run_super_constructor(this, class, args),
            _ => Err(Thrown::new(
                "GroovyRuntimeException",
                format!("Could not find matching constructor for: {}({})", class.name, argument_types(args)),
            )),
        }
    }

    /// Sets the properties given in `new Class(name: value)`.
    fn set_named_arguments(&mut self, this: &Value, class: &Class, properties: &Map) -> Result<()> {
        for (name, value) in properties.entries() {
            let name = self.text(&name)?;
            // The fields of an immutable class are written directly, since `set` refuses a final one.
            let is_set = if class.has_transform("Immutable") { self.set_field(this, &name, &value)? } else { false };
            if !is_set {
                self.set(this, &name, &value)?;
            }
        }
        Ok(())
    }

    fn constructor_body(&mut self, frame: &mut Frame, constructor: &Function, args: &[Value]) -> Result {
        self.bind(frame, constructor, args)?;
        // The body may start with `this(...)` or `super(...)`. Otherwise `super()` is implied.
        let chained_call = match constructor.body.first() {
            Some(Stmt { kind: StmtKind::Expr(first), .. }) => {
                first.as_plain_call().filter(|(name, _)| matches!(*name, "this" | "super"))
            }
            _ => None,
        };
        let args = self.eval_all(frame, chained_call.map_or(&[], |(_, args)| args))?;
        match chained_call {
            Some(("this", _)) => self.run_constructor(frame.this, frame.class, &args)?,
            _ => self.run_super_constructor(frame.this, frame.class, &args)?,
        }
        let rest = if chained_call.is_some() { &constructor.body[1..] } else { &constructor.body };
        self.block(frame, rest)?;
        Ok(Value::Null)
    }

    /// Runs the superclass's constructor, and then the field initialisers of the traits of `class` and its own.
    fn run_super_constructor(&mut self, this: &Value, class: &Arc<Class>, args: &[Value]) -> Result<()> {
        if let Some((parent, traits)) = class.supertypes().split_first() {
            self.run_constructor(this, parent, args)?;
            for implemented in traits {
                self.initialize_fields(this, implemented)?;
            }
        }
        self.initialize_fields(this, class)
    }

    fn run_java_constructor(&mut self, this: &Value, class: &Class, args: &[Value]) -> Result<()> {
        match this {
            Value::Object(object) if class.is_a("java.lang.Throwable") => {
                let cause =
                    args.iter().find(|arg| matches!(arg, Value::Object(it) if it.class.is_a("java.lang.Throwable")));
                let message = args.first().filter(|it| !it.is_null()).map(|it| self.text(it)).transpose()?;
                object.set_field(MESSAGE, message.into());
                object.set_field(CAUSE, cause.cloned().into());
                Ok(())
            }
            _ if matches!(class.simple_name(), "Object" | "GroovyObject" | "Script" | "Enum") => Ok(()),
            _ => self.unsupported(&format!("extending {}", class.name)).map(drop),
        }
    }

    /// Runs the field initialisers of `class`: the static ones if `this` is the class, and otherwise the rest.
    pub(super) fn initialize_fields(&mut self, this: &Value, class: &Arc<Class>) -> Result<()> {
        let Some(source) = &class.source else { return Ok(()) };
        let is_static = matches!(this, Value::Class(_));
        let fields = source.decl.fields.iter().filter(|field| field.is_static == is_static);
        if is_static {
            source
                .statics
                .lock()
                .extend(fields.clone().map(|field| (field.name.clone(), default_value(field.ty.as_ref()))));
        }
        for (index, field) in fields.enumerate() {
            let Some(initializer) = &field.initializer else { continue };
            let mut value = self.run_method(this, class, initializer, &[])?;
            if field.is_constant {
                let constant = Object::new(class.clone(), None);
                constant.set_field(ENUM_NAME, field.name.clone().into());
                constant.set_field(ORDINAL, index.into());
                value = self.build(constant, &value.elements())?;
            }
            self.set_field(this, &field.name, &value)?;
        }
        Ok(())
    }
}
