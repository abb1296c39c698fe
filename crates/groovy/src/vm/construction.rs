//! Making instances.

use std::sync::Arc;

use super::calls::classes;
use super::casts::zero;
use super::overloads::best;
use super::{Frame, Vm};
use crate::ast::{Function, Stmt, StmtKind};
use crate::class::{CAUSE, CONSTANT, MESSAGE, ORDINAL, OUTER};
use crate::{Class, Map, Object, Result, Thrown, Value, library};

impl Vm {
    pub fn construct(&mut self, class: &Arc<Class>, args: &[Value]) -> Result {
        self.construct_within(class, args, None)
    }

    /// An instance of a script on the given variables, or of a plain class.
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

    pub(super) fn construct_within(&mut self, class: &Arc<Class>, args: &[Value], maker: Option<&Value>) -> Result {
        if class.source.is_none() && !class.is_a("java.lang.Throwable") {
            let hosted = self.host.clone().class_member(self, class, "new", Some(args))?;
            return match hosted.map_or_else(|| library::construct(self, class, args), |it| Ok(Some(it)))? {
                Some(value) => Ok(value),
                None => self.gap(&format!("new {}({})", class.name, classes(args))),
            };
        }
        if class.source.as_ref().is_some_and(|source| source.decl.is_abstract) || class.is_enum() {
            return Err(Thrown::new("GroovyRuntimeException", format!("{} cannot be instantiated", class.name)));
        }
        let object = Object::new(class.clone(), class.is_a("groovy.lang.Script").then(Arc::default));
        if let (Some(outer), Some(Value::Object(maker))) =
            (class.source.as_ref().and_then(|it| it.outer.as_ref()), maker)
            && maker.class.is_a(&outer.name)
        {
            object.set_field(OUTER, Value::Object(maker.clone()));
        }
        self.build(object, args)
    }

    fn build(&mut self, object: Arc<Object>, args: &[Value]) -> Result {
        let class = object.class.clone();
        class.search(&mut |_, source| {
            let fields = source.decl.fields.iter().filter(|field| !field.is_static && !field.name.is_empty());
            fields.for_each(|field| object.set_field(&field.name, zero(field.ty.as_ref())));
            None::<()>
        });
        let this = Value::Object(object);
        self.run_constructor(&this, &class, args).map(|()| this)
    }

    fn run_constructor(&mut self, this: &Value, class: &Arc<Class>, args: &[Value]) -> Result<()> {
        let Some(source) = &class.source else { return self.run_java_constructor(this, class, args) };
        self.initialize(class)?;
        let constructors = &source.decl.constructors;
        if let Some((_, constructor)) = best(self, constructors.iter().map(|it| (class, it)), args)? {
            let mut frame = Frame::new(constructor, this, class, None);
            return self
                .activate(&mut frame, constructor, |vm, frame| vm.constructor_body(frame, constructor, args))
                .map(drop);
        }
        let fields = source.decl.fields.iter().filter(|field| !field.is_static && !field.name.is_empty());
        match args {
            [] if constructors.is_empty() => self.run_super_constructor(this, class, &[]),
            [Value::Map(properties)] => {
                self.run_constructor(this, class, &[])?;
                properties.entries().iter().try_for_each(|(name, value)| {
                    let name = self.text(name)?;
                    if class.generates("Immutable") && self.set_field(this, &name, value)? {
                        Ok(())
                    } else {
                        self.set(this, &name, value)
                    }
                })
            }
            _ if class.generates("TupleConstructor") && args.len() <= fields.clone().count() => {
                self.run_super_constructor(this, class, &[])?;
                fields.zip(args).try_for_each(|(field, value)| self.set_field(this, &field.name, value).map(drop))
            }
            _ if class.generates("InheritConstructors") => self.run_super_constructor(this, class, args),
            _ => Err(Thrown::new(
                "GroovyRuntimeException",
                format!("Could not find matching constructor for: {}({})", class.name, classes(args)),
            )),
        }
    }

    fn constructor_body(&mut self, frame: &mut Frame, constructor: &Function, args: &[Value]) -> Result {
        self.bind(frame, constructor, args)?;
        let first = match constructor.body.first() {
            Some(Stmt { kind: StmtKind::Expr(first), .. }) => {
                first.as_plain_call().filter(|(name, _)| matches!(*name, "this" | "super"))
            }
            _ => None,
        };
        let args = self.eval_all(frame, first.map_or(&[], |(_, args)| args))?;
        match first {
            Some(("this", _)) => self.run_constructor(frame.this, frame.class, &args)?,
            _ => self.run_super_constructor(frame.this, frame.class, &args)?,
        }
        self.block(frame, &constructor.body[first.is_some().into()..]).map(|_| Value::Null)
    }

    /// And then the field initialisers of `class` and of its traits.
    fn run_super_constructor(&mut self, this: &Value, class: &Arc<Class>, args: &[Value]) -> Result<()> {
        if let Some((parent, traits)) = class.supertypes().split_first() {
            self.run_constructor(this, parent, args)?;
            traits.iter().try_for_each(|it| self.initialize_fields(this, it))?;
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
            _ => self.gap(&format!("extending {}", class.name)).map(drop),
        }
    }

    /// The static ones if `this` is the class.
    pub(super) fn initialize_fields(&mut self, this: &Value, class: &Arc<Class>) -> Result<()> {
        let (Some(source), is_static) = (&class.source, matches!(this, Value::Class(_))) else { return Ok(()) };
        let fields = source.decl.fields.iter().filter(|field| field.is_static == is_static);
        if is_static {
            source.statics.lock().extend(fields.clone().map(|field| (field.name.clone(), zero(field.ty.as_ref()))));
        }
        for (index, field) in fields.enumerate() {
            let Some(initializer) = &field.initializer else { continue };
            let mut value = self.run_method(this, class, initializer, &[])?;
            if field.is_constant {
                let constant = Object::new(class.clone(), None);
                constant.set_field(CONSTANT, field.name.clone().into());
                constant.set_field(ORDINAL, index.into());
                value = self.build(constant, &value.elements())?;
            }
            self.set_field(this, &field.name, &value)?;
        }
        Ok(())
    }
}
