//! The project that a command is about: its root, its settings and its sources.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pipewright_config::{Request, Settings, Trust};
use pipewright_engine::{Cancel, Dialect, Masker, Pipeline, masker_for};
use pipewright_git::{Sources, WorkTree};
use pipewright_model::Revision;
use pipewright_source::{Diagnostic, Diagnostics, Loader, normalize_path, printable};
use pipewright_store::Home;

use crate::discover;
use crate::failure::{Failure, Status};
use crate::flags::Flags;
use crate::output::terminal;

pub struct Project {
    /// The state folder, which may not exist yet.
    pub home: PathBuf,
    pub settings: Settings,
    pub sources: Arc<Sources>,
    pub revision: Revision,
    /// For what is said outside a run.
    masker: Masker,
}

pub fn state_folder() -> Result<PathBuf, Failure> {
    let folder = pipewright_config::state_folder()
        .ok_or_else(|| Failure::system("there is no home folder; set PIPEWRIGHT_HOME"))?;
    Ok(folder.canonicalize().unwrap_or(folder))
}

pub fn load_settings(tree: &WorkTree) -> Result<Settings, Failure> {
    let trust = Trust::new(&state_folder()?);
    Ok(pipewright_config::load(tree.root(), pipewright_config::user_file().as_deref(), &trust)?)
}

/// The working tree that `path` lies in, or else the current folder's, and the path from its root.
pub fn locate(path: Option<&Path>) -> Result<(WorkTree, Option<String>), Failure> {
    let here =
        std::env::current_dir().map_err(|error| Failure::system(format!("cannot tell the current folder: {error}")))?;
    let Some(given) = path else { return Ok((WorkTree::around(&here).unwrap_or_else(|| WorkTree::at(&here)), None)) };
    // The file itself may exist only in the commit that was asked for.
    let path = here.join(given);
    let (folder, name) = match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) if !path.is_dir() => (parent, Some(name)),
        _ => (path.as_path(), None),
    };
    let folder =
        folder.canonicalize().map_err(|_| Failure::invalid(format!("`{}` does not exist", given.display())))?;
    let tree = WorkTree::around(&folder)
        .unwrap_or_else(|| WorkTree::at(if folder.starts_with(&here) { &here } else { &folder }));
    let inside = folder.strip_prefix(tree.root()).map(|inside| inside.join(name.unwrap_or_default())).ok();
    let inside = inside.and_then(|inside| normalize_path(inside.to_str()?));
    Ok((tree, Some(inside.ok_or_else(|| Failure::invalid(format!("the name of `{}` is not UTF-8", given.display())))?)))
}

impl Project {
    /// The project with its pipeline: `file`, or else the one that has a usual name.
    pub fn with_pipeline(
        file: Option<&Path>,
        flags: Flags,
        adjust: impl FnOnce(&mut Settings),
    ) -> Result<(Self, String), Failure> {
        let (tree, file) = locate_pipeline(file)?;
        Ok((Self::open(tree, flags, adjust)?, file))
    }

    /// As [`Self::with_pipeline`], but it also makes the state folder, and finds the uncommitted edits.
    pub fn for_run(
        file: Option<&Path>,
        flags: Flags,
        adjust: impl FnOnce(&mut Settings),
    ) -> Result<(Self, String), Failure> {
        let (tree, file) = locate_pipeline(file)?;
        let settings = settings_of(&tree, flags, adjust)?;
        let home = Home::create(&state_folder()?)?;
        let sources = Sources::open_for_run(tree, &settings, home.path());
        // A state folder that is full or read-only is the likeliest cause, and has the better message.
        let sources = sources.map_err(|error| home.try_writing().map_or_else(Failure::from, |()| error.into()))?;
        Ok((Self::of(sources, settings, home.path().into()), file))
    }

    pub fn open(tree: WorkTree, flags: Flags, adjust: impl FnOnce(&mut Settings)) -> Result<Self, Failure> {
        let settings = settings_of(&tree, flags, adjust)?;
        Self::with_settings(tree, settings, state_folder()?)
    }

    pub fn with_settings(tree: WorkTree, settings: Settings, home: PathBuf) -> Result<Self, Failure> {
        Ok(Self::of(Sources::open(tree, &settings, &home)?, settings, home))
    }

    fn of(sources: Sources, settings: Settings, home: PathBuf) -> Self {
        let masker = masker_for(&settings, "***");
        Self { home, revision: sources.revision().clone(), settings, sources: Arc::new(sources), masker }
    }

    pub fn root(&self) -> &Path {
        self.sources.project().root()
    }

    pub fn request<'a>(&'a self, file: &'a str) -> Request<'a> {
        Request { file, loader: &*self.sources, settings: &self.settings, revision: &self.revision }
    }

    pub fn dialect(&self, file: &str) -> Result<&'static dyn Dialect, Failure> {
        let source = self.sources.read(None, file).map_err(|error| {
            let others = discover::pipeline_files(self.sources.project(), "");
            Diagnostic::error(error.to_string()).suggest(file, others.iter().map(String::as_str))
        })?;
        Ok(discover::dialect_of(file, source.text()))
    }

    /// Reads the pipeline and shows what is wrong with it. Also says whether there was a warning.
    pub fn prepare<'a>(&'a self, file: &'a str) -> Result<(Box<dyn Pipeline + 'a>, bool), Failure> {
        let (pipeline, diagnostics) = self.dialect(file)?.prepare(self.request(file));
        let warned = self.report(diagnostics)?;
        Ok((pipeline.ok_or(Failure::already_shown(Status::Invalid))?, warned))
    }

    /// Takes out the warnings that the user has silenced.
    pub fn sift(&self, mut diagnostics: Diagnostics) -> Diagnostics {
        diagnostics.retain(|diagnostic| !self.settings.silences(diagnostic));
        diagnostics
    }

    /// Prints diagnostics on stderr, after any notices that reading the sources has given.
    pub fn show(&self, diagnostics: &Diagnostics) {
        for notice in self.sources.take_notices() {
            terminal::say(&format!("note: {}", printable(&self.mask(&notice))));
        }
        for diagnostic in diagnostics.iter() {
            terminal::say(&format!("{}\n", self.mask(&diagnostic.render(true))));
        }
    }

    /// Shows the diagnostics that are not silenced. Fails if one is an error, and otherwise says whether there were any.
    pub fn report(&self, diagnostics: Diagnostics) -> Result<bool, Failure> {
        let diagnostics = self.sift(diagnostics);
        self.show(&diagnostics);
        if diagnostics.has_errors() {
            Err(Failure::already_shown(Status::Invalid))
        } else {
            Ok(!diagnostics.is_empty())
        }
    }

    pub fn mask(&self, text: &str) -> String {
        self.masker.mask(text).into()
    }

    /// Masks the strings alone, so that the result is still JSON.
    pub fn mask_json(&self, value: &mut serde_json::Value) {
        match value {
            serde_json::Value::String(text) => *text = self.mask(text),
            serde_json::Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            serde_json::Value::Object(fields) => fields.values_mut().for_each(|item| self.mask_json(item)),
            _ => {}
        }
    }
}

fn settings_of(tree: &WorkTree, flags: Flags, adjust: impl FnOnce(&mut Settings)) -> Result<Settings, Failure> {
    let mut settings = load_settings(tree)?;
    flags.apply(&mut settings)?;
    adjust(&mut settings);
    Ok(settings)
}

fn locate_pipeline(file: Option<&Path>) -> Result<(WorkTree, String), Failure> {
    let (tree, file) = locate(file)?;
    let file = match file {
        Some(file) if !tree.root().join(&file).is_dir() => file,
        folder => choose_pipeline(&tree, &folder.unwrap_or_default())?,
    };
    Ok((tree, file))
}

fn choose_pipeline(tree: &WorkTree, folder: &str) -> Result<String, Failure> {
    let usual = discover::usual_pipelines(&WorkTree::at(&tree.root().join(folder)));
    let mut choices: Vec<String> =
        usual.iter().filter_map(|name| normalize_path(&format!("{folder}/{name}"))).collect();
    if choices.len() == 1 {
        return Ok(choices.remove(0));
    } else if choices.is_empty() {
        choices = discover::pipeline_files(tree, folder);
    }
    let place = tree.root().join(folder);
    if choices.is_empty() {
        let message = format!("there is no pipeline in {}", place.display());
        return Err(Diagnostic::error(message).help("name its file, which may have any name").into());
    }
    if terminal::is_attended() {
        let list: String =
            (1..).zip(&choices).map(|(number, file)| format!("{number:3}  {}\n", printable(file))).collect();
        let answer = terminal::ask(&format!("{list}Which pipeline? "), &Cancel::default());
        if let Some(chosen) =
            answer.and_then(|answer| choices.get(answer.trim().parse::<usize>().ok()?.checked_sub(1)?))
        {
            return Ok(chosen.clone());
        }
    }
    let message = format!("cannot tell which pipeline in {} you mean", place.display());
    Err(Diagnostic::error(message).help(format!("name one of these:\n{}", choices.join("\n"))).into())
}
