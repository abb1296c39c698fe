//! The syntax tree. A host may inspect and rewrite it before it is loaded.

use std::sync::Arc;

use pipewright_source::{SourceFile, Span};

use crate::Value;

pub type Name = Arc<str>;

/// A range of bytes in the module's file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TextRange {
    pub start: u32,
    pub end: u32,
}

impl TextRange {
    pub fn to(self, last: TextRange) -> TextRange {
        TextRange { start: self.start, end: last.end }
    }

    pub fn span(self, file: &Arc<SourceFile>) -> Span {
        Span::new(file, self.start as usize..self.end as usize)
    }
}

#[derive(Clone, Debug)]
pub struct Module {
    pub file: Arc<SourceFile>,
    pub package: Option<Name>,
    pub imports: Vec<Import>,
    /// The annotations on imports, classes and variables at the top level of the file.
    pub annotations: Vec<Annotation>,
    /// Inner classes are here too, named `Outer$Inner`.
    pub classes: Vec<ClassDecl>,
    /// The methods and `@Field`s outside any class.
    pub script: ClassDecl,
    /// The statements outside any method.
    pub main: Function,
}

impl Module {
    pub(crate) fn empty(file: &Arc<SourceFile>) -> Self {
        Self {
            file: file.clone(),
            package: None,
            imports: vec![],
            annotations: vec![],
            classes: vec![],
            script: ClassDecl::default(),
            main: Function { name: "run".into(), ..Function::default() },
        }
    }

    /// Whether the file is a script, rather than only a set of classes.
    pub fn is_script(&self) -> bool {
        self.classes.is_empty() || !self.main.body.is_empty() || !self.script.methods.is_empty()
    }
}

#[derive(Clone, Debug)]
pub struct Import {
    pub path: Name,
    /// The name by which the file refers to the import. A `*` import has none.
    pub alias: Option<Name>,
    pub is_static: bool,
    pub at: TextRange,
}

#[derive(Clone, Debug)]
pub struct Annotation {
    /// The annotation's name without its package.
    pub name: Name,
    pub args: Vec<Expr>,
    pub at: TextRange,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ClassKind {
    #[default]
    Class,
    Interface,
    Enum,
}

#[derive(Clone, Debug, Default)]
pub struct ClassDecl {
    pub name: Name,
    pub kind: ClassKind,
    pub is_abstract: bool,
    pub annotations: Vec<Annotation>,
    pub parent: Option<Type>,
    pub interfaces: Vec<Type>,
    /// The fields, initialiser blocks and enum constants, in the order written.
    pub fields: Vec<Field>,
    pub methods: Vec<Arc<Function>>,
    pub constructors: Vec<Arc<Function>>,
    /// The position of an anonymous class, which tells it from the others in its file.
    pub(crate) at: TextRange,
}

impl ClassDecl {
    /// Has the class pass the arguments of its constructor on to its superclass.
    pub(crate) fn inherit_constructors(&mut self) {
        self.annotations.push(Annotation { name: "InheritConstructors".into(), args: vec![], at: self.at });
    }
}

/// `new Supertype(args) { members }`
#[derive(Clone, Debug)]
pub struct AnonymousClass {
    pub supertype: Type,
    pub args: Vec<Expr>,
    pub decl: ClassDecl,
    /// The local variables around it that its members use.
    pub(crate) captures: Vec<Variable>,
}

#[derive(Clone, Debug)]
pub struct Field {
    /// The name is empty for an initialiser block.
    pub name: Name,
    pub ty: Option<Type>,
    pub is_static: bool,
    pub is_final: bool,
    pub is_transient: bool,
    /// Whether this is an enum constant, whose initialiser gives the list of its constructor's arguments.
    pub is_constant: bool,
    pub initializer: Option<Function>,
}

/// A type's name, without any type arguments. An array type's name ends in `[]`.
#[derive(Clone, Debug)]
pub struct Type(pub Name);

/// A method, constructor or closure.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: Name,
    pub params: Vec<Param>,
    /// Whether this is a closure with no `->`, whose one parameter is `it`.
    pub implicit: bool,
    pub returns: Option<Type>,
    pub is_static: bool,
    pub is_abstract: bool,
    /// Whether Jenkins leaves it as plain Groovy: a `@NonCPS` method, a constructor, an initialiser, or a closure in one.
    /// A closure gets this when its module is resolved.
    pub is_non_cps: bool,
    pub body: Vec<Stmt>,
    pub at: TextRange,
    /// How many local variables a call needs room for.
    pub(crate) slots: usize,
    /// For each captured variable, its slot in the enclosing function and then its slot in this one.
    pub(crate) captures: Vec<(usize, usize)>,
}

#[derive(Clone, Debug)]
pub struct Param {
    pub variable: Variable,
    pub default: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Name,
    pub ty: Option<Type>,
    pub at: TextRange,
    pub(crate) slot: usize,
}

impl Variable {
    pub(crate) fn new(name: Name, ty: Option<Type>, at: TextRange) -> Self {
        Self { name, ty, at, slot: 0 }
    }
}

#[derive(Clone, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub at: TextRange,
}

#[derive(Clone, Debug)]
pub enum StmtKind {
    Expr(Expr),
    Declare(Vec<(Variable, Option<Expr>)>),
    /// `def (a, b) = value`
    Unpack(Vec<Variable>, Expr),
    Block(Vec<Stmt>),
    Labelled(Name, Box<Stmt>),
    If(Expr, Box<Stmt>, Option<Box<Stmt>>),
    /// A `while` loop, or a C-style `for` loop.
    Loop {
        start: Option<Box<Stmt>>,
        test: Option<Expr>,
        update: Vec<Expr>,
        body: Box<Stmt>,
    },
    ForIn(Variable, Expr, Box<Stmt>),
    /// A case with no value is `default`.
    Switch(Expr, Vec<(Option<Expr>, Vec<Stmt>)>),
    Try {
        body: Vec<Stmt>,
        catches: Vec<Catch>,
        finally: Vec<Stmt>,
    },
    Synchronized(Expr, Box<Stmt>),
    Return(Option<Expr>),
    Break(Option<Name>),
    Continue(Option<Name>),
    Throw(Expr),
    Assert(Expr, Option<Expr>),
}

#[derive(Clone, Debug)]
pub struct Catch {
    pub types: Vec<Type>,
    pub variable: Variable,
    pub body: Vec<Stmt>,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub at: TextRange,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Literal(Value),
    /// The pieces of an interpolated string.
    Template(Vec<Expr>),
    List(Vec<Expr>),
    /// An entry with no key is `*: map`.
    Map(Vec<(Option<Expr>, Expr)>),
    Spread(Box<Expr>),
    Name(Name),
    /// A local variable. The parser gives a `Name`, which loading turns into this.
    Local(Variable),
    /// A dotted path that may name a class, and the expression to evaluate if it does not. Loading makes these.
    Qualified(Name, Box<Expr>),
    This,
    Super,
    Property(Box<Member>),
    MethodPointer(Box<Member>),
    Index(Box<Expr>, Box<Expr>),
    Call(Box<Call>),
    New(Type, Vec<Expr>),
    Anonymous(Box<AnonymousClass>),
    NewArray(Type, Box<Expr>),
    Closure(Arc<Function>),
    Not(Box<Expr>),
    /// A unary operator, named by the method that it calls, such as `negative`.
    Unary(&'static str, Box<Expr>),
    Binary(Operator, Box<Expr>, Box<Expr>),
    Assign(Box<Expr>, Option<Operator>, Box<Expr>),
    Increment {
        target: Box<Expr>,
        up: bool,
        prefix: bool,
    },
    Ternary(Box<[Expr; 3]>),
    Cast(Type, Box<Expr>),
    As(Type, Box<Expr>),
    InstanceOf(Type, Box<Expr>),
    /// A construct that is parsed but cannot be run, with its description.
    Unsupported(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Plain,
    /// `?.`
    Safe,
    /// `*.`
    Spread,
    /// `.@`
    Field,
}

/// A member access, such as `target.name`.
#[derive(Clone, Debug)]
pub struct Member {
    pub target: Expr,
    pub name: Expr,
    pub access: Access,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub target: Option<Expr>,
    pub name: Expr,
    pub access: Access,
    /// Named arguments are gathered into one map, which comes first.
    pub args: Vec<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Elvis,
    Or,
    And,
    BitOr,
    Xor,
    BitAnd,
    Find,
    Match,
    Equal,
    NotEqual,
    Compare,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    ShiftLeft,
    ShiftRight,
    ShiftRightUnsigned,
    Range,
    RangeExclusive,
    Plus,
    Minus,
    Multiply,
    Divide,
    Remainder,
    Power,
}

impl Expr {
    pub fn literal(value: impl Into<Value>, at: TextRange) -> Self {
        Self { kind: ExprKind::Literal(value.into()), at }
    }

    /// A closure with no parameters.
    pub fn closure(body: Vec<Stmt>, at: TextRange) -> Self {
        Self { kind: ExprKind::Closure(Arc::new(Function { body, at, ..Function::default() })), at }
    }

    pub fn into_statement(self) -> Stmt {
        Stmt { at: self.at, kind: StmtKind::Expr(self) }
    }

    /// The text of a string with nothing interpolated.
    pub fn as_text(&self) -> Option<&str> {
        match &self.kind {
            ExprKind::Literal(value) => value.as_str(),
            _ => None,
        }
    }

    /// The name and arguments of a call with no receiver.
    pub fn as_plain_call(&self) -> Option<(&str, &[Expr])> {
        match &self.kind {
            ExprKind::Call(call) if call.target.is_none() => Some((call.name.as_text()?, &call.args)),
            _ => None,
        }
    }

    /// The text of an expression that is only a dotted path, such as `a.b.c`.
    pub fn as_path(&self) -> Option<String> {
        match &self.kind {
            ExprKind::Name(name) => Some(name.to_string()),
            ExprKind::Property(it) if it.access == Access::Plain => {
                Some(format!("{}.{}", it.target.as_path()?, it.name.as_text()?))
            }
            _ => None,
        }
    }
}
