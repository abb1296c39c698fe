//! A step's arguments and surroundings.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use pipewright_engine::{Cancel, Entry, EntryKind, Lease, Node, WalkOptions, WorkerError};
use pipewright_glob::AntSet;
use pipewright_groovy::{Map, Result, Thrown, Value, Vm};
use pipewright_model::MachinePath;

use crate::globals::Record;
use crate::results::abort;
use crate::scope::Scope;
use crate::signatures::{self, Signature, UNNAMED};

pub const MAX_FILE_BYTES: usize = 64 << 20;

/// A script's closure, or the dialect's own work.
pub type Body<'a> = Rc<dyn Fn(&mut Vm) -> Result + 'a>;

pub struct StepCall<'a> {
    pub vm: &'a mut Vm,
    pub scope: Arc<Scope>,
    /// The script that made the call, if one did.
    pub script: Value,
    pub name: &'a str,
    pub args: Arc<Map>,
    pub body: Option<Body<'a>>,
    /// The step's own node, which exists while an action runs.
    pub node: Option<Node>,
    /// The exception that the body last threw.
    pub caught: Option<Thrown>,
    /// The parameter that takes an unnamed argument.
    main: &'static str,
}

/// Returns the first line of a script that is not blank, a comment or a `set`, cut to fit a summary.
pub fn brief(text: &str) -> String {
    const MAX_CHARS: usize = 72;
    let mut lines = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#') && !line.starts_with("set "));
    let first = lines.next().unwrap_or_default();
    let mut brief: String = first.chars().take(MAX_CHARS).collect();
    let has_more_lines = lines.next().is_some();
    if first.chars().count() > MAX_CHARS || has_more_lines {
        brief.push('…');
    }
    brief
}

/// Makes the title of a step that has no label from its name and its main argument.
pub fn title(name: &str, main: Option<&str>) -> String {
    match main.map(brief) {
        Some(main) if name != "echo" && !main.is_empty() => format!("{name} {main}"),
        _ => name.into(),
    }
}

/// A member of a map or of one of Jenkins's objects; null if there is none.
pub fn member(of: &Value, name: &str) -> Value {
    of.as_map().or_else(|| Some(&of.downcast::<Record>()?.fields)).and_then(|map| map.get(name)).into()
}

/// The last part of a `$class`, or the name of a symbol.
pub fn class_of(description: &Value) -> String {
    member(description, "$class").as_str().and_then(|class| class.rsplit('.').next()).unwrap_or_default().into()
}

fn is_missing_file(thrown: &Thrown) -> bool {
    thrown.is_a("java.nio.file.NoSuchFileException")
}

pub fn file_not_found(path: &str) -> Thrown {
    Thrown::new("FileNotFoundException", format!("{path} does not exist"))
}

pub fn illegal_argument(message: String) -> Thrown {
    Thrown::new("IllegalArgumentException", message)
}

fn unchecked_arguments(vm: &mut Vm, args: &[Value]) -> Result<Arc<Map>> {
    let named = Arc::new(Map::default());
    match args {
        [Value::Map(given)] if given.get("$class").is_none() => {
            for (key, value) in given.entries() {
                named.insert(vm.text(&key)?, value);
            }
        }
        [] => {}
        [only] => _ = named.insert(UNNAMED, only.clone()),
        several => _ = named.insert(UNNAMED, Value::list(several.to_vec())),
    }
    Ok(named)
}

impl<'a> StepCall<'a> {
    /// With no `signature`, any arguments are accepted as they are.
    pub(super) fn new(
        vm: &'a mut Vm,
        script: &Value,
        name: &'a str,
        signature: Option<&Signature>,
        args: &[Value],
    ) -> Result<Self> {
        let may_have_body = signature.is_none() || super::takes_body(name);
        let body = args.last().filter(|last| may_have_body && matches!(last, Value::Closure(_)));
        let args = &args[..args.len() - usize::from(body.is_some())];
        let main = signature.and_then(|it| it.parameters.first()).map_or(UNNAMED, |first| first.name);
        let named = match signature {
            Some(signature) => signatures::bind(vm, name, signature, args)?,
            None => unchecked_arguments(vm, args)?,
        };
        let body = body.cloned().map(|closure| Rc::new(move |vm: &mut Vm| vm.run_block(&closure)) as Body);
        Ok(Self {
            scope: Scope::of(vm)?,
            vm,
            script: script.clone(),
            name,
            args: named,
            body,
            node: None,
            caught: None,
            main,
        })
    }

    pub fn value(&self, name: &str) -> Value {
        self.args.get(name).into()
    }

    /// If the argument `name` is a map, makes its entries arguments of the call itself.
    pub fn spread(&self, name: &str) {
        if let Some(map) = self.value(name).as_map() {
            for (key, value) in map.entries() {
                self.args.insert(key, value);
            }
        }
    }

    /// Returns an argument as text, unless it is absent or null.
    pub fn text(&mut self, name: &str) -> Result<Option<String>> {
        self.args.get(name).filter(|value| !value.is_null()).map(|value| self.vm.text(&value)).transpose()
    }

    pub fn text_or_empty(&mut self, name: &str) -> Result<String> {
        self.text(name).map(Option::unwrap_or_default)
    }

    pub fn required(&mut self, name: &str) -> Result<String> {
        self.text(name)?.ok_or_else(|| self.missing_argument(name))
    }

    pub fn required_value(&self, name: &str) -> Result {
        match self.value(name) {
            Value::Null => Err(self.missing_argument(name)),
            value => Ok(value),
        }
    }

    fn missing_argument(&self, name: &str) -> Thrown {
        illegal_argument(format!("`{}` needs `{name}`", self.name))
    }

    pub fn flag(&self, name: &str, default: bool) -> bool {
        self.args.get(name).and_then(|value| value.scalar_text()?.to_lowercase().parse().ok()).unwrap_or(default)
    }

    /// A number that a dry run cannot know counts as 1.
    pub fn number(&mut self, name: &str) -> Result<f64> {
        let text = self.required(name)?;
        let number = if self.vm.is_unknown(&self.value(name)) { Ok(1.0) } else { text.trim().parse() };
        number.map_err(|_| illegal_argument(format!("the `{name}` of `{}` must be a number, not `{text}`", self.name)))
    }

    /// Reads the arguments `time` and `unit`.
    pub fn duration(&mut self, default_unit: &str) -> Result<Duration> {
        const UNITS: [(&str, f64); 7] = [
            ("NANOSECONDS", 1e-9),
            ("MICROSECONDS", 1e-6),
            ("MILLISECONDS", 1e-3),
            ("SECONDS", 1.0),
            ("MINUTES", 60.0),
            ("HOURS", 3600.0),
            ("DAYS", 86400.0),
        ];
        let unit = match self.text("unit")? {
            Some(unit) if !self.vm.is_unknown(&self.value("unit")) => unit,
            _ => default_unit.into(),
        };
        let (_, seconds) = UNITS
            .iter()
            .find(|(name, _)| *name == unit)
            .ok_or_else(|| abort(format!("`{unit}` is not a unit; use SECONDS, MINUTES, HOURS or the like")))?;
        Ok(Duration::try_from_secs_f64(self.number("time")?.max(0.0) * seconds).unwrap_or(Duration::MAX))
    }

    pub fn list(&mut self, name: &str) -> Result<Vec<Value>> {
        let value = self.value(name);
        if value.is_sequence() || value.is_null() { self.vm.items(&value) } else { Ok(vec![value]) }
    }

    /// Returns a script step's label, or else the step's name and main argument.
    pub fn title(&mut self) -> Result<String> {
        let scope = self.scope.clone();
        // The text is masked before it is cut, since part of a secret would not be recognised.
        let masked = |text: &str| scope.build.masker().mask(text);
        Ok(match (self.text("label")?, self.value(self.main).as_str()) {
            (Some(label), _) if self.main == "script" && !label.is_empty() => label,
            (_, main) => title(self.name, main.map(masked).as_deref()),
        })
    }

    pub fn inputs(&mut self) -> Result<IndexMap<String, String>> {
        self.args.entries().iter().map(|(name, value)| Ok((self.vm.text(name)?, self.vm.text(value)?))).collect()
    }

    pub fn line(&self, text: &str) {
        match &self.node {
            Some(node) => node.line(text),
            None => self.scope.job.line(text),
        }
    }

    pub fn block(&self) -> Result<Body<'a>> {
        self.body.clone().ok_or_else(|| illegal_argument(format!("`{}` needs a block", self.name)))
    }

    pub fn run_body(&mut self) -> Result {
        // Running the body again means that its last failure has been handled.
        if let Some(retried) = self.caught.take() {
            self.scope.unwound(&retried, None);
        }
        let result = self.block().and_then(|body| body(self.vm));
        if let Err(thrown) = &result {
            self.scope.unwinding(thrown);
            self.caught = Some(thrown.clone());
        }
        result
    }

    pub fn run_body_in(&mut self, scope: Scope) -> Result {
        self.block().and_then(|body| scope.enter(self.vm, |vm| body(vm)))
    }

    pub fn body_or(&mut self, otherwise: Value) -> Result {
        if self.body.is_some() { self.run_body() } else { Ok(otherwise) }
    }

    /// Waits for work on the step's machine. The node is the one to log to.
    pub fn on_machine<T, E: ToString>(
        &mut self,
        work: impl FnOnce(&Lease, &Node, &Cancel) -> std::result::Result<T, E>,
    ) -> Result<T> {
        let lease = self.scope.lease()?;
        let node = self.node.as_ref().or(self.scope.job.node.as_ref()).ok_or_else(|| abort("a dry run has no log"))?;
        self.scope.wait(self.vm, |cancel| work(lease, node, cancel))
    }

    pub fn path(&mut self, parameter: &str) -> Result<MachinePath> {
        self.required(parameter).map(|path| self.scope.path(&path))
    }

    pub fn read(&mut self, path: &str) -> Result<Vec<u8>> {
        if let Some(file) = super::project_files::untouched_file(&self.scope, path) {
            return Ok(file.text().into());
        }
        match self.on_machine(|lease, _, _| Ok::<_, String>(lease.worker().read_file(path, MAX_FILE_BYTES)))? {
            Err(WorkerError::NotFound(_)) => Err(Thrown::new("NoSuchFileException", path)),
            other => other.map_err(abort),
        }
    }

    /// Like `read`, for the steps that throw `FileNotFoundException` if the file is missing.
    pub fn read_existing(&mut self, path: &str) -> Result<Vec<u8>> {
        match self.read(path) {
            Err(thrown) if is_missing_file(&thrown) => Err(file_not_found(path)),
            result => result,
        }
    }

    /// Like `read`, for the steps that go on without a missing file.
    pub fn read_if_present(&mut self, path: &str) -> Result<Option<Vec<u8>>> {
        match self.read(path) {
            Err(thrown) if is_missing_file(&thrown) => Ok(None),
            result => result.map(Some),
        }
    }

    pub fn write(&mut self, path: &str, content: &[u8], mode: Option<u32>) -> Result {
        self.on_machine(|lease, _, _| lease.worker().write_file(path, content, mode)).map(Value::from)
    }

    /// Lists all that lies below `folder`, which need not exist.
    pub fn walk(&mut self, folder: &str, options: WalkOptions) -> Result<Vec<Entry>> {
        self.on_machine(|lease, _, _| match lease.worker().stat(folder, true)? {
            Some(_) => lease.worker().walk(folder, options),
            None => Ok(vec![]),
        })
    }

    /// The files below `folder` that fit Ant patterns.
    pub fn matching(&mut self, folder: &str, includes: &str, excludes: &str) -> Result<Vec<Entry>> {
        let default_excludes = self.flag("useDefaultExcludes", self.flag("defaultExcludes", true));
        let set =
            AntSet::new(includes, excludes, default_excludes, !self.flag("caseSensitive", true)).map_err(abort)?;
        let all = self.walk(folder, WalkOptions::default())?;
        Ok(all
            .into_iter()
            .filter(|entry| matches!(entry.kind, EntryKind::File | EntryKind::Link) && set.matches(&entry.path))
            .collect())
    }
}
