//! Parses imports, classes, methods, variables and parameters.

use std::sync::Arc;

use super::ast::*;
use super::lexer::TokenKind;
use super::parser::{MODIFIERS, Parsed, Parser};

/// The keywords and annotations before a declaration.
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

    fn is_annotated(&self, name: &str) -> bool {
        self.annotations.iter().any(|annotation| &*annotation.name == name)
    }

    fn field(&self, variable: Variable, value: Option<Expr>) -> Field {
        Field {
            name: variable.name,
            ty: variable.ty,
            is_static: self.has("static"),
            is_final: self.has("final"),
            is_transient: self.has("transient"),
            is_constant: false,
            initializer: value.map(|value| initializer(vec![value.into_statement()])),
        }
    }
}

fn initializer(body: Vec<Stmt>) -> Function {
    Function { name: "<init>".into(), body, is_non_cps: true, ..Function::default() }
}

impl<'a> Parser<'a> {
    pub fn module(&mut self, module: &mut Module) {
        self.each_line(&[], |this| this.top_level_item(module));
    }

    fn top_level_item(&mut self, module: &mut Module) -> Parsed<()> {
        let start = self.peek().at;
        let modifiers = self.modifiers()?;
        module.annotations.extend(modifiers.annotations.iter().cloned());
        if self.eat("package") {
            module.package = Some(self.dotted_name()?.into());
        } else if self.eat("import") {
            module.imports.push(self.import()?);
        } else if self.at_class() {
            self.class(modifiers, None, &mut module.classes)?;
        } else if modifiers.is_empty() && !self.at_declaration() {
            module.main.body.push(self.statement()?);
        } else {
            let ty = self.leading_type()?;
            if self.at_method() {
                module.script.methods.push(self.method(&modifiers, ty, false)?);
                return Ok(());
            }
            let is_field = modifiers.is_annotated("Field");
            match self.variables(ty)? {
                StmtKind::Declare(all) if is_field => {
                    module
                        .script
                        .fields
                        .extend(all.into_iter().map(|(variable, value)| modifiers.field(variable, value)));
                }
                kind => module.main.body.push(Stmt { kind, at: self.range_from(start) }),
            }
        }
        Ok(())
    }

    pub fn dotted_name(&mut self) -> Parsed<String> {
        let mut path = self.word()?.to_string();
        while self.at(".") && matches!(self.ahead(1).kind, TokenKind::Word(_)) {
            self.advance();
            path.extend([".", &self.word()?]);
        }
        Ok(path)
    }

    fn import(&mut self) -> Parsed<Import> {
        let start = self.peek().at;
        let is_static = self.eat("static");
        let path = self.dotted_name()?;
        let alias = if self.eat(".") {
            self.expect("*")?;
            None
        } else if self.eat("as") {
            Some(self.name()?)
        } else {
            path.rsplit('.').next().map(Name::from)
        };
        Ok(Import { path: path.into(), alias, is_static, at: self.range_from(start) })
    }

    pub fn modifiers(&mut self) -> Parsed<Modifiers<'a>> {
        let mut modifiers = Modifiers::default();
        loop {
            let start = self.peek().at;
            let at_synchronized_block = self.at("synchronized") && self.ahead(1).is("(");
            if MODIFIERS.contains(&self.peek().text()) && !at_synchronized_block {
                modifiers.words.push(self.advance().text());
            } else if self.eat("@") {
                if self.at("interface") {
                    return Ok(modifiers);
                }
                let name = self.dotted_name()?.rsplit('.').next().unwrap_or_default().into();
                let args = if self.at("(") && self.same_line() { self.arguments()? } else { vec![] };
                modifiers.annotations.push(Annotation { name, args, at: self.range_from(start) });
            } else {
                return Ok(modifiers);
            }
        }
    }

    pub fn at_declaration(&self) -> bool {
        self.type_ahead(0)
            .is_some_and(|ty| ty.looks_like_type && self.is_name(ty.end) && !self.ahead(ty.end).on_new_line)
    }

    pub fn at_method(&self) -> bool {
        (self.is_name(0) || matches!(self.peek().kind, TokenKind::Literal(_)))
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
        let default = if self.eat("=") { Some(self.expression()?) } else { None };
        Ok(Param { variable, default })
    }

    /// Parses the names and initial values that follow the modifiers and type of a declaration.
    pub fn variables(&mut self, ty: Option<Type>) -> Parsed<StmtKind> {
        if self.at("(") {
            let variables = self.enclosed("(", ")", |this| this.separated(")", Self::variable))?;
            self.expect("=")?;
            return Ok(StmtKind::Unpack(variables, self.command_expression()?));
        }
        let mut all = vec![];
        loop {
            let at = self.peek().at;
            let variable = Variable::new(self.name()?, ty.clone(), at);
            let value = if self.eat("=") { Some(self.command_expression()?) } else { None };
            all.push((variable, value));
            if !self.eat(",") {
                return Ok(StmtKind::Declare(all));
            }
        }
    }

    fn method(&mut self, modifiers: &Modifiers, returns: Option<Type>, may_be_abstract: bool) -> Parsed<Arc<Function>> {
        let token = self.advance();
        let name = match &token.kind {
            TokenKind::Literal(name) => name.as_str().unwrap_or_default(),
            _ => token.text(),
        };
        let params = self.enclosed("(", ")", |this| this.separated(")", Self::parameter))?;
        if self.eat("throws") {
            self.separated("{", Self::type_name)?;
        }
        if self.eat("default") {
            self.expression()?;
        }
        let is_abstract = may_be_abstract && !self.at("{");
        let body = if is_abstract { vec![] } else { self.block()? };
        Ok(Arc::new(Function {
            name: name.into(),
            params,
            returns,
            is_static: modifiers.has("static"),
            is_abstract,
            is_non_cps: modifiers.is_annotated("NonCPS"),
            body,
            at: self.range_from(token.at),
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
        self.skip_type_arguments();
        let mut class = ClassDecl {
            name: outer.map_or(simple.clone(), |outer| format!("{outer}${simple}").into()),
            kind,
            is_abstract: modifiers.has("abstract") || kind == ClassKind::Interface,
            annotations: modifiers.annotations,
            ..ClassDecl::default()
        };
        if kind == ClassKind::Class && self.eat("extends") {
            class.parent = Some(self.type_name()?);
        }
        while self.eat("implements") || self.eat("extends") {
            class.interfaces.extend(self.separated("{", Self::type_name)?);
        }
        self.class_body(&mut class, classes)?;
        if keyword == "interface" {
            for field in &mut class.fields {
                field.is_static = true;
            }
        }
        classes.push(class);
        Ok(())
    }

    pub fn class_body(&mut self, class: &mut ClassDecl, classes: &mut Vec<ClassDecl>) -> Parsed<()> {
        self.enclosed("{", "}", |this| {
            if class.kind == ClassKind::Enum {
                this.enum_constants(class)?;
            }
            this.each_line(&["}"], |this| this.member(class, classes));
            Ok(())
        })
    }

    fn enum_constants(&mut self, class: &mut ClassDecl) -> Parsed<()> {
        let simple = class.name.rsplit('$').next().unwrap_or_default().to_string();
        while self.is_name(0) && !self.at_declaration() && !self.at(&simple) {
            let at = self.peek().at;
            let name = self.name()?;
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
                is_transient: false,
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
        let start = self.peek().at;
        let modifiers = self.modifiers()?;
        if self.at_class() {
            return self.class(modifiers, Some(&class.name), classes);
        }
        if self.at("{") {
            // An initialiser block is kept as a field with no name, so that it runs in its place among the fields.
            let field = modifiers.field(Variable::new("".into(), None, start), None);
            class.fields.push(Field { initializer: Some(initializer(self.block()?)), ..field });
            return Ok(());
        }
        let ty = self.leading_type()?;
        if self.at_method() {
            let is_constructor = ty.is_none() && class.name.rsplit('$').next() == Some(self.peek().text());
            let mut method = self.method(&modifiers, ty, class.is_abstract)?;
            if is_constructor {
                Arc::make_mut(&mut method).is_non_cps = true;
                class.constructors.push(method);
            } else {
                class.methods.push(method);
            }
            return Ok(());
        }
        match self.variables(ty)? {
            StmtKind::Declare(all) => {
                class.fields.extend(all.into_iter().map(|(variable, value)| modifiers.field(variable, value)))
            }
            _ => return Err(self.error(start, "fields cannot be declared in parentheses")),
        }
        Ok(())
    }
}
