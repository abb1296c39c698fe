//! `File`, `Path`, `URL` and `URI`, as text only. Nothing here opens a file or a connection.

use super::{MethodResult, returning};
use crate::{Native, Result, Thrown, Value, Vm};

pub struct Path {
    /// Whether this is a `java.io.File`, rather than a `java.nio.file.Path`.
    is_file: bool,
    text: String,
}

pub fn path(is_file: bool, parts: &[&str]) -> Value {
    let names: Vec<&str> = parts.iter().flat_map(|part| part.split('/')).filter(|name| !name.is_empty()).collect();
    let root = if parts.first().is_some_and(|first| first.starts_with('/')) { "/" } else { "" };
    Value::native(Path { is_file, text: format!("{root}{}", names.join("/")) })
}

/// The names in a path, without any `.`, and with each `..` cancelling the name before it.
fn normalized(path: &str) -> Vec<&str> {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut names = vec![root];
    for name in path.split('/') {
        let has_parent = names.last().is_some_and(|last| !matches!(*last, "" | "/" | ".."));
        match name {
            "" | "." => {}
            ".." if has_parent => {
                names.pop();
            }
            _ => names.push(name),
        }
    }
    names
}

impl Native for Path {
    fn class_name(&self) -> &str {
        if self.is_file { "java.io.File" } else { "java.nio.file.Path" }
    }

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, args: &[Value]) -> MethodResult {
        let (parent, last) = match self.text.rsplit_once('/') {
            Some(("", last)) => (Some("/"), last),
            Some((parent, last)) => (Some(parent), last),
            None => (None, &*self.text),
        };
        let other = args.first().map(|it| vm.text(it)).transpose()?.unwrap_or_default();
        returning(match name {
            "getPath" => self.text.as_str().into(),
            "getName" => last.into(),
            "getFileName" => path(false, &[last]),
            "getParent" if self.is_file => parent.into(),
            "getParent" | "getParentFile" => parent.map(|parent| path(self.is_file, &[parent])).into(),
            "isAbsolute" => self.text.starts_with('/').into(),
            "toPath" | "toFile" => path(name == "toFile", &[&self.text]),
            "resolve" if other.starts_with('/') => path(false, &[&other]),
            "resolve" => path(false, &[&self.text, &other]),
            "startsWith" => std::path::Path::new(&self.text).starts_with(other).into(),
            "endsWith" => std::path::Path::new(&self.text).ends_with(other).into(),
            "normalize" => path(false, &normalized(&self.text)),
            _ => return Ok(None),
        })
    }

    fn value(&self) -> Option<Value> {
        Some(self.text.as_str().into())
    }
}

/// A `URL` or `URI`.
pub struct Url {
    class: String,
    text: String,
}

/// Makes an instance of the class `kind`, which is `URL` or `URI`.
pub fn url(kind: &str, text: &str) -> Result {
    if kind == "URL" && !text.contains(':') {
        return Err(Thrown::new("MalformedURLException", format!("no protocol: {text}")));
    }
    Ok(Value::native(Url { class: format!("java.net.{kind}"), text: text.into() }))
}

impl Native for Url {
    fn class_name(&self) -> &str {
        &self.class
    }

    fn call(&self, _: &mut Vm, _: &Value, name: &str, _: &[Value]) -> MethodResult {
        let (scheme, rest) = match self.text.split_once("://") {
            Some((scheme, rest)) => (Some(scheme), rest),
            None => (None, &*self.text),
        };
        let rest = rest.split('#').next().unwrap_or_default();
        let (rest, query) = match rest.split_once('?') {
            Some((rest, query)) => (rest, Some(query)),
            None => (rest, None),
        };
        let authority_end = if scheme.is_some() { rest.find('/').unwrap_or(rest.len()) } else { 0 };
        let (authority, path) = rest.split_at(authority_end);
        let server = authority.rsplit('@').next().unwrap_or_default();
        let (host, port) = match server.rsplit_once(':') {
            Some((host, port)) if let Ok(port) = port.parse() => (host, port),
            _ => (server, -1),
        };
        returning(match name {
            "getProtocol" | "getScheme" => scheme.into(),
            "getAuthority" => authority.into(),
            "getHost" => host.into(),
            "getPort" => Value::Int(port),
            "getPath" => path.into(),
            "getQuery" => query.into(),
            "toURI" | "toURL" => url(&name[2..], &self.text)?,
            _ => return Ok(None),
        })
    }

    fn value(&self) -> Option<Value> {
        Some(self.text.as_str().into())
    }
}
