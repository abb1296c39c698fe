//! Paths and addresses, as text. Nothing here opens one.

use super::{Answer, answer};
use crate::{Native, Result, Thrown, Value, Vm};

pub struct Path {
    is_file: bool,
    text: String,
}

pub fn path(is_file: bool, parts: &[&str]) -> Value {
    let names: Vec<&str> = parts.iter().flat_map(|part| part.split('/')).filter(|name| !name.is_empty()).collect();
    let root = if parts.first().is_some_and(|first| first.starts_with('/')) { "/" } else { "" };
    Value::native(Path { is_file, text: format!("{root}{}", names.join("/")) })
}

impl Native for Path {
    fn class_name(&self) -> &str {
        if self.is_file { "java.io.File" } else { "java.nio.file.Path" }
    }

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, args: &[Value]) -> Answer {
        let (parent, last) = self
            .text
            .rsplit_once('/')
            .map_or((None, &*self.text), |(parent, last)| (Some(if parent.is_empty() { "/" } else { parent }), last));
        let other = args.first().map(|it| vm.text(it)).transpose()?.unwrap_or_default();
        answer(match name {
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
            "normalize" => {
                let mut names = vec![if self.text.starts_with('/') { "/" } else { "" }];
                for name in self.text.split('/').filter(|name| !matches!(*name, "" | ".")) {
                    if name != ".." || names.pop_if(|last| !matches!(*last, "" | "/" | "..")).is_none() {
                        names.push(name);
                    }
                }
                path(false, &names)
            }
            _ => return Ok(None),
        })
    }

    fn value(&self) -> Option<Value> {
        Some(self.text.as_str().into())
    }
}

pub struct Address {
    class: String,
    text: String,
}

/// `kind` is `URL` or `URI`.
pub fn address(kind: &str, text: &str) -> Result {
    if kind == "URL" && !text.contains(':') {
        return Err(Thrown::new("MalformedURLException", format!("no protocol: {text}")));
    }
    Ok(Value::native(Address { class: format!("java.net.{kind}"), text: text.into() }))
}

impl Native for Address {
    fn class_name(&self) -> &str {
        &self.class
    }

    fn call(&self, _: &mut Vm, _: &Value, name: &str, _: &[Value]) -> Answer {
        let (scheme, rest) =
            self.text.split_once("://").map_or((None, &*self.text), |(scheme, rest)| (Some(scheme), rest));
        let rest = rest.split('#').next().unwrap_or_default();
        let (rest, query) = rest.split_once('?').map_or((rest, None), |(rest, query)| (rest, Some(query)));
        let (authority, path) = rest.split_at(if scheme.is_some() { rest.find('/').unwrap_or(rest.len()) } else { 0 });
        let server = authority.rsplit('@').next().unwrap_or_default();
        let (host, port) =
            server.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?))).unwrap_or((server, -1));
        answer(match name {
            "getProtocol" | "getScheme" => scheme.into(),
            "getAuthority" => authority.into(),
            "getHost" => host.into(),
            "getPort" => Value::Int(port),
            "getPath" => path.into(),
            "getQuery" => query.into(),
            "toURI" | "toURL" => address(&name[2..], &self.text)?,
            _ => return Ok(None),
        })
    }

    fn value(&self) -> Option<Value> {
        Some(self.text.as_str().into())
    }
}
