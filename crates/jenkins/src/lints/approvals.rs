//! The calls that Jenkins's sandbox rejects until an administrator approves them. Only a fresh controller can be
//! predicted, and only where the text shows the receiver's class, so this is a warning.

use std::collections::HashMap;

use pipewright_groovy::ast::{Expr, ExprKind, Member, Module};
use pipewright_groovy::{Class, accessor_name, methods_of};
use pipewright_source::Diagnostic;

use super::inference::{Kind, LocalTypes};

/// The packages to whose classes no plugin adds approvals.
const GUARDED_PACKAGES: [&str; 4] = ["java.", "javax.", "groovy.", "org.apache.commons."];
const CONTROLLERS: [&str; 4] = ["Jenkins", "Hudson", "jenkins.model.Jenkins", "hudson.model.Hudson"];

/// The methods that are rejected whatever their receiver.
const ALWAYS_REJECTED: [&str; 8] =
    ["decodeBase64", "encodeBase64", "getRawBuild", "hasProperty", "memoize", "respondsTo", "sprintf", "stream"];

/// A use of a constructor, a method or a field.
struct Use {
    /// The group of `approved.txt` that would list it.
    group: String,
    /// The simple name of the class, for a constructor or a static member.
    class: Option<String>,
    name: String,
    /// A property has none, and may be a field or a getter.
    arguments: Option<usize>,
}

fn is_listed(group: &str, name: &str, arguments: Option<usize>) -> bool {
    let lines = include_str!("approved.txt").lines().filter_map(|line| line.strip_prefix(group)?.strip_prefix(": "));
    lines.flat_map(|members| members.split(' ')).any(|member| match (member.split_once('/'), arguments) {
        (Some((known, counts)), Some(count)) => {
            known == name && counts.split(',').any(|known| known == "*" || known.parse() == Ok(count))
        }
        (Some((known, _)), None) => known == accessor_name("get", name),
        (None, _) => member == name,
    })
}

impl Use {
    fn is_allowed_by_default(&self) -> bool {
        let is_of_any_object = self.class.is_none() && is_listed("instance Object", &self.name, self.arguments);
        is_of_any_object || self.name == "class" || is_listed(&self.group, &self.name, self.arguments)
    }

    /// `signature` is such as `new java.io.File java.lang.String` or `method java.lang.String strip`.
    fn is_approved_by(&self, signature: &str) -> bool {
        let simple = |class: &str| class.rsplit(['.', '$']).next().unwrap_or_default().to_string();
        match signature.split_whitespace().collect::<Vec<_>>()[..] {
            ["new", class, ..] => self.group == "new" && simple(class) == self.name,
            [_, class, member, ..] => {
                // Groovy's own additions to a class are approved as static methods of its helper classes.
                let fits_class =
                    self.class.as_ref().is_none_or(|own| *own == simple(class) || class.ends_with("Methods"));
                fits_class && (member == self.name || member == accessor_name("get", &self.name))
            }
            _ => false,
        }
    }

    fn describe(&self) -> String {
        let brackets = if self.arguments.is_some() { "(…)" } else { "" };
        match &self.class {
            Some(class) if self.group == "new" => format!("new {class}{brackets}"),
            Some(class) => format!("{class}.{}{brackets}", self.name),
            None => format!("{}{brackets}", self.name),
        }
    }
}

struct Finder<'a> {
    types: &'a LocalTypes,
    /// The full names of the classes that the file imports or declares, by their simple names.
    classes: HashMap<String, String>,
    own_methods: Vec<String>,
}

impl Finder<'_> {
    /// The simple name of the class that `written` names, if the sandbox guards it.
    fn guarded_class(&self, written: &str) -> Option<String> {
        let full = match self.classes.get(written) {
            Some(imported) => imported.clone(),
            None => Class::java(written).map_or_else(|| written.into(), |class| class.name.to_string()),
        };
        let simple = full.rsplit('.').next().filter(|name| name.starts_with(char::is_uppercase))?;
        let is_guarded = GUARDED_PACKAGES.iter().any(|it| full.starts_with(it)) || CONTROLLERS.contains(&full.as_str());
        is_guarded.then(|| simple.into())
    }

    fn use_in(&self, expr: &Expr) -> Option<Use> {
        match &expr.kind {
            ExprKind::New(written, args) => {
                let class = self.guarded_class(&written.0)?;
                Some(Use { group: "new".into(), class: Some(class.clone()), name: class, arguments: Some(args.len()) })
            }
            ExprKind::Call(call) => self.member(call.target.as_ref(), call.name.as_text()?, Some(call.args.len())),
            ExprKind::Property(member) => {
                let Member { target, name, .. } = &**member;
                self.member(Some(target), name.as_text()?, None)
            }
            _ => None,
        }
    }

    /// The simple name of the guarded class that `target` names, if `member` is one of its static members.
    fn static_owner(&self, target: &Expr, member: &str) -> Option<String> {
        let is_of_class_object = methods_of("Class").any(|known| known == member) && member != "forName";
        match &target.kind {
            _ if is_of_class_object => None,
            ExprKind::Qualified(written, _) | ExprKind::Name(written) => self.guarded_class(written),
            _ => None,
        }
    }

    fn member(&self, target: Option<&Expr>, name: &str, arguments: Option<usize>) -> Option<Use> {
        if let Some(class) = target.and_then(|target| self.static_owner(target, name)) {
            return Some(Use { group: format!("static {class}"), class: Some(class), name: name.into(), arguments });
        }
        let method = if arguments.is_some() { name.into() } else { accessor_name("get", name) };
        let kind = target.and_then(|target| self.types.kind_of(target));
        let exists = match kind {
            // A property of a map is an entry, and one of a list is that of its items.
            Some(Kind::Map | Kind::List) if arguments.is_none() => false,
            // The sandbox does arithmetic itself.
            Some(Kind::Number) if name == "intdiv" => false,
            Some(Kind::Matcher | Kind::Url | Kind::Binding) => true,
            Some(kind) => methods_of(kind.class()).any(|known| known == method),
            None => ALWAYS_REJECTED.contains(&method.as_str()) && !self.own_methods.contains(&method),
        };
        let group = format!("instance {}", kind.map_or("Object", Kind::class));
        exists.then(|| Use { group, class: None, name: name.into(), arguments })
    }
}

pub fn lint(module: &mut Module, types: &LocalTypes, approved: &[String]) -> Vec<Diagnostic> {
    let file = &module.file.clone();
    let imported = module.imports.iter().filter_map(|it| Some((it.alias.as_ref()?.to_string(), it.path.to_string())));
    let declared = module.classes.iter().map(|class| (class.name.to_string(), class.name.to_string()));
    let own_methods = module.script.methods.iter().map(|method| method.name.to_string()).collect();
    let finder = Finder { types, classes: imported.chain(declared).collect(), own_methods };
    let mut found = vec![];
    module.visit(&mut |expr| {
        let needs_approval = |used: &Use| !used.is_allowed_by_default() && !approved.iter().any(|it| used.is_approved_by(it));
        if let Some(used) = finder.use_in(expr).filter(needs_approval) {
            let message = format!("Jenkins rejects `{}` until an administrator approves it", used.describe());
            let help = "use a step or a global library, or list your site's approvals in `approved-signatures` under [jenkins]";
            found.push(Diagnostic::warning("needs-script-approval", message).at(&expr.at.span(file)).help(help));
        }
        true
    });
    found
}
