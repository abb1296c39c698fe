//! Imports, classes, methods, types and parameters.

use std::sync::Arc;

use super::ast::*;
use super::lexer::Kind;
use super::parser::{MODIFIERS, PRIMITIVES, Parsed, Parser};

#[derive(Default)]
pub struct Modifiers<'a> {
    words: Vec<&'a str>,
    annotations: Vec<Annotation>,
}

impl Modifiers<'_> {
    pub fn is_empty(&self) -> bool {
        self.words.is_empty() && self.annotations.is_empty()
    }

    fn has(&self, word: &str) -> bool {
        self.words.contains(&word)
    }

    fn field(&self, (variable, value): (Variable, Option<Expr>)) -> Field {
        Field {
            name: variable.name,
            ty: variable.ty,
            is_static: self.has("static"),
            is_final: self.has("final"),
            is_constant: false,
            initializer: value.map(|value| initializer(vec![value.into_statement()])),
        }
    }
}

fn initializer(body: Vec<Stmt>) -> Function {
    Function { name: "<init>".into(), body, ..Function::default() }
}

impl<'a> Parser<'a> {
    pub fn module(&mut self, module: &mut Module) {
        self.each_line(&[], |this| {
            let start = this.peek().at;
            let modifiers = this.modifiers()?;
            module.annotations.extend(modifiers.annotations.iter().cloned());
            if this.eat("package") {
                module.package = Some(this.dotted()?.into());
            } else if this.eat("import") {
                module.imports.push(this.import()?);
            } else if this.at_class() {
                this.class(modifiers, None, &mut module.classes)?;
            } else if modifiers.is_empty() && !this.at_declaration() {
                module.main.body.push(this.statement()?);
            } else {
                let ty = this.leading_type()?;
                if this.at_method() {
                    module.script.methods.push(this.method(&modifiers, ty, false)?);
                    return Ok(());
                }
                match this.variables(ty)? {
                    StmtKind::Declare(all) if modifiers.annotations.iter().any(|it| &*it.name == "Field") => {
                        module.script.fields.extend(all.into_iter().map(|it| modifiers.field(it)));
                    }
                    kind => module.main.body.push(Stmt { kind, at: this.since(start) }),
                }
            }
            Ok(())
        });
    }

    fn dotted(&mut self) -> Parsed<String> {
        let mut path = self.word()?.to_string();
        while self.at(".") && matches!(self.ahead(1).kind, Kind::Word(_)) {
            self.advance();
            path.extend([".", &self.word()?]);
        }
        Ok(path)
    }

    fn import(&mut self) -> Parsed<Import> {
        let (is_static, path) = (self.eat("static"), self.dotted()?);
        let alias = if self.eat(".") {
            self.expect("*").map(|()| None)?
        } else if self.eat("as") {
            Some(self.name()?)
        } else {
            path.rsplit('.').next().map(Name::from)
        };
        Ok(Import { path: path.into(), alias, is_static })
    }

    pub fn modifiers(&mut self) -> Parsed<Modifiers<'a>> {
        let mut modifiers = Modifiers::default();
        loop {
            let start = self.peek().at;
            if MODIFIERS.contains(&self.peek().text()) && !(self.at("synchronized") && self.ahead(1).is("(")) {
                modifiers.words.push(self.advance().text());
            } else if self.eat("@") {
                if self.at("interface") {
                    return Ok(modifiers);
                }
                let name = self.dotted()?.rsplit('.').next().unwrap_or_default().into();
                let args = if self.at("(") && self.same_line() { self.arguments()? } else { vec![] };
                modifiers.annotations.push(Annotation { name, args, at: self.since(start) });
            } else {
                return Ok(modifiers);
            }
        }
    }

    /// How many tokens of type arguments start at `from`.
    fn type_arguments_length(&self, from: usize) -> Option<usize> {
        let mut open = 0;
        for length in 0..256 {
            let token = self.ahead(from + length);
            match token.text() {
                "<" => open += 1,
                _ if length == 0 => return Some(0),
                closer @ (">" | ">>" | ">>>") => open -= closer.len() as i32,
                "," | "." | "?" | "[" | "]" | "&" => {}
                _ if matches!(token.kind, Kind::Word(_)) => {}
                _ => return None,
            }
            if open <= 0 {
                return (open == 0).then_some(length + 1);
            }
        }
        None
    }

    /// If a type could start `from` tokens ahead: where it ends, and whether Groovy takes it for one by its look.
    pub fn type_ahead(&self, from: usize) -> Option<(usize, bool)> {
        let primitive = PRIMITIVES.contains(&self.ahead(from).text());
        let mut end = (primitive || self.is_name(from)).then_some(from + 1)?;
        while self.ahead(end).is(".") && self.is_name(end + 1) {
            end += 2;
        }
        let (capital, name_end) = (self.ahead(end - 1).text().starts_with(char::is_uppercase), end);
        end += self.type_arguments_length(end)?;
        while self.ahead(end).is("[") && self.ahead(end + 1).is("]") {
            end += 2;
        }
        Some((end, primitive || capital || end > name_end))
    }

    pub fn ty(&mut self) -> Parsed<Type> {
        let mut name = self.dotted()?;
        self.index += self.type_arguments_length(0).unwrap_or(0);
        while self.at("[") && self.ahead(1).is("]") {
            self.index += 2;
            name.push_str("[]");
        }
        Ok(Type(name.into()))
    }

    pub fn at_declaration(&self) -> bool {
        self.type_ahead(0).is_some_and(|(end, evident)| evident && self.is_name(end) && !self.ahead(end).on_new_line)
    }

    /// The type before a name, where a declaration is certain.
    pub fn leading_type(&mut self) -> Parsed<Option<Type>> {
        self.index += self.type_arguments_length(0).unwrap_or(0);
        let named = |end| {
            self.is_name(end)
                || self.ahead(end).is("...")
                || self.ahead(end + 1).is("(") && matches!(self.ahead(end).kind, Kind::Literal(_))
        };
        match self.type_ahead(0) {
            Some((end, _)) if named(end) && (self.bracketed || !self.ahead(end).on_new_line) => self.ty().map(Some),
            _ => Ok(None),
        }
    }

    pub fn at_method(&self) -> bool {
        (self.is_name(0) || matches!(self.peek().kind, Kind::Literal(_)))
            && self.ahead(1).is("(")
            && !self.ahead(1).on_new_line
    }

    pub fn at_class(&self) -> bool {
        matches!(self.peek().text(), "class" | "interface" | "enum" | "trait") && self.is_name(1)
    }

    pub fn variable(&mut self) -> Parsed<Variable> {
        self.modifiers()?;
        let mut ty = self.leading_type()?;
        if self.eat("...") {
            ty = Some(Type(format!("{}[]", ty.as_ref().map_or("Object", |ty| &ty.0)).into()));
        }
        let at = self.peek().at;
        Ok(Variable::new(self.name()?, ty, at))
    }

    pub fn parameter(&mut self) -> Parsed<Param> {
        let variable = self.variable()?;
        Ok(Param { variable, default: self.eat("=").then(|| self.expression()).transpose()? })
    }

    /// What follows the modifiers and type of a declaration.
    pub fn variables(&mut self, ty: Option<Type>) -> Parsed<StmtKind> {
        if self.at("(") {
            let variables = self.enclosed("(", ")", |this| this.separated(")", Self::variable))?;
            self.expect("=")?;
            return Ok(StmtKind::Unpack(variables, self.command()?));
        }
        let mut all = vec![];
        while all.is_empty() || self.eat(",") {
            let at = self.peek().at;
            let variable = Variable::new(self.name()?, ty.clone(), at);
            all.push((variable, self.eat("=").then(|| self.command()).transpose()?));
        }
        Ok(StmtKind::Declare(all))
    }

    fn method(&mut self, modifiers: &Modifiers, returns: Option<Type>, may_be_abstract: bool) -> Parsed<Arc<Function>> {
        let token = self.advance();
        let name = match &token.kind {
            Kind::Literal(name) => name.as_str().unwrap_or_default(),
            _ => token.text(),
        };
        let params = self.enclosed("(", ")", |this| this.separated(")", Self::parameter))?;
        if self.eat("throws") {
            self.separated("{", Self::ty)?;
        }
        if self.eat("default") {
            self.expression()?;
        }
        let is_abstract = may_be_abstract && !self.at("{");
        let body = if is_abstract { vec![] } else { self.block()? };
        let (is_static, at) = (modifiers.has("static"), self.since(token.at));
        Ok(Arc::new(Function {
            name: name.into(),
            params,
            returns,
            is_static,
            is_abstract,
            body,
            at,
            ..Function::default()
        }))
    }

    fn class(&mut self, modifiers: Modifiers, outer: Option<&str>, classes: &mut Vec<ClassDecl>) -> Parsed<()> {
        let keyword = self.advance().text();
        let kind = match keyword {
            "class" => ClassKind::Class,
            "enum" => ClassKind::Enum,
            _ => ClassKind::Interface,
        };
        let simple = self.name()?;
        self.index += self.type_arguments_length(0).unwrap_or(0);
        let mut class = ClassDecl {
            name: outer.map_or(simple.clone(), |outer| format!("{outer}${simple}").into()),
            kind,
            is_abstract: modifiers.has("abstract") || kind == ClassKind::Interface,
            annotations: modifiers.annotations,
            ..ClassDecl::default()
        };
        if kind == ClassKind::Class && self.eat("extends") {
            class.parent = Some(self.ty()?);
        }
        while self.eat("implements") || self.eat("extends") {
            class.interfaces.extend(self.separated("{", Self::ty)?);
        }
        self.class_body(&mut class, classes)?;
        class.fields.iter_mut().for_each(|field| field.is_static |= keyword == "interface");
        classes.push(class);
        Ok(())
    }

    pub fn class_body(&mut self, class: &mut ClassDecl, classes: &mut Vec<ClassDecl>) -> Parsed<()> {
        self.enclosed("{", "}", |this| {
            if class.kind == ClassKind::Enum {
                this.constants(class)?;
            }
            this.each_line(&["}"], |this| this.member(class, classes));
            Ok(())
        })
    }

    fn constants(&mut self, class: &mut ClassDecl) -> Parsed<()> {
        let simple = class.name.rsplit('$').next().unwrap_or_default().to_string();
        while self.is_name(0) && !self.at_declaration() && !self.at(&simple) {
            let (at, name) = (self.peek().at, self.name()?);
            let mut kind = ExprKind::List(if self.at("(") { self.arguments()? } else { vec![] });
            if self.at("{") {
                self.class_body(&mut ClassDecl::default(), &mut vec![])?;
                kind = ExprKind::Unsupported("an enum constant with a body");
            }
            let initializer = Some(initializer(vec![Expr { kind, at }.into_statement()]));
            class.fields.push(Field {
                name,
                ty: None,
                is_static: true,
                is_final: true,
                is_constant: true,
                initializer,
            });
            if !self.eat(",") {
                break;
            }
        }
        Ok(())
    }

    fn member(&mut self, class: &mut ClassDecl, classes: &mut Vec<ClassDecl>) -> Parsed<()> {
        let (start, modifiers) = (self.peek().at, self.modifiers()?);
        if self.at_class() {
            return self.class(modifiers, Some(&class.name), classes);
        }
        if self.at("{") {
            let field = modifiers.field((Variable::new("".into(), None, start), None));
            class.fields.push(Field { initializer: Some(initializer(self.block()?)), ..field });
            return Ok(());
        }
        let ty = self.leading_type()?;
        if self.at_method() {
            let constructs = ty.is_none() && class.name.rsplit('$').next() == Some(self.peek().text());
            let method = self.method(&modifiers, ty, class.is_abstract)?;
            if constructs { &mut class.constructors } else { &mut class.methods }.push(method);
            return Ok(());
        }
        match self.variables(ty)? {
            StmtKind::Declare(all) => class.fields.extend(all.into_iter().map(|it| modifiers.field(it))),
            _ => return Err(self.error(start, "fields cannot be declared in parentheses")),
        }
        Ok(())
    }
}
