//! The server's folder. Administration opens it too, whether or not a server is running.

use std::path::Path;

use parking_lot::Mutex;
use pipewright_store::{Home, Store};

use crate::Result;
use crate::config::Config;
use crate::database::Database;
use crate::vault::Vault;

pub struct State {
    pub(crate) home: Home,
    pub(crate) config: Config,
    pub(crate) database: Database,
    pub(crate) history: Mutex<Store>,
    pub(crate) vault: Vault,
}

impl State {
    /// The server's runs are kept apart from those of `pipewright run`, in a folder inside `state_folder`.
    pub fn open(state_folder: &Path) -> Result<Self> {
        let history = Store::open(&state_folder.join("server"))?;
        let home = history.home().clone();
        let (config, database) = (Config::load(home.path())?, Database::open(home.path())?);
        let key_file = config.key_file.clone().unwrap_or_else(|| home.path().join(crate::vault::FILE_NAME));
        // In a transaction, so that two that start at once do not each make a key.
        let vault = database.change(|tables| Vault::open(&key_file, tables.exists("SELECT 1 FROM secrets", [])?))?;
        Ok(Self { home, config, database, history: history.into(), vault })
    }

    pub fn folder(&self) -> &Path {
        self.home.path()
    }
}
