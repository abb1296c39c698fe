//! `pipewright admin`: works on the server's folder, whether or not it is serving.

use std::io::Read;
use std::path::PathBuf;

use clap::Subcommand;
use pipewright_server::{Definition, Forge, Role, State, random_secret};

use crate::failure::{Failure, Status};
use crate::output::terminal;
use crate::project::state_folder;

/// More than any secret, so that the server is the one to refuse it.
const MAX_INPUT_BYTES: u64 = 1 << 20;

#[derive(Subcommand)]
pub enum Command {
    /// Add, list and remove projects
    #[command(subcommand)]
    Project(Project),
    /// Set, list and remove a project's secrets
    #[command(subcommand)]
    Secret(Secret),
    /// Add, list, change and remove users
    #[command(subcommand)]
    User(User),
    /// Make, list and revoke API tokens
    #[command(subcommand)]
    Token(Token),
    /// Copy the server's state to a new folder, which can serve as PIPEWRIGHT_HOME
    Backup {
        /// A folder that does not exist yet
        folder: PathBuf,
    },
}

#[derive(Subcommand)]
pub enum Project {
    /// Add a project; with --forge, print its webhook's secret
    Add(Box<NewProject>),
    /// List the projects
    List,
    /// Remove a project, with its runs and secrets
    Remove {
        /// The project's name
        name: String,
    },
}

#[derive(clap::Args)]
pub struct NewProject {
    /// A name for it, which addresses and other commands use
    name: String,
    /// The repository's git address
    url: String,
    /// A pipeline file; may be repeated
    #[arg(long = "pipeline", value_name = "[NAME=]FILE", default_value = "azure-pipelines.yml")]
    pipelines: Vec<String>,
    /// How often to look for new commits; 0 for never
    #[arg(long, value_name = "SECONDS", default_value_t = Definition::default().poll_seconds)]
    poll: u32,
    #[arg(long, help = Forge::choices())]
    forge: Option<Forge>,
    /// Read the forge's token, for fetching and for commit statuses, from stdin
    #[arg(long)]
    token_stdin: bool,
    /// The repository's address in the forge's API, if it does not follow from URL
    #[arg(long, value_name = "URL")]
    api_url: Option<String>,
    /// A file like pipewright.toml, of which a copy is kept
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// An environment whose deployments wait for approval
    #[arg(long = "approve", value_name = "PATTERN[=USER,…]")]
    approvals: Vec<String>,
    /// A project that may start these pipelines and read their artifacts
    #[arg(long = "trust", value_name = "PATTERN")]
    trusts: Vec<String>,
    /// Show the badges to anyone
    #[arg(long)]
    public_badges: bool,
    /// Replace the definition of a project of this name; its runs and secrets stay
    #[arg(long)]
    replace: bool,
}

#[derive(Subcommand)]
pub enum Secret {
    /// Set a secret to what is on stdin, less a last newline
    Set {
        /// The project's name
        project: String,
        /// The secret's name
        name: String,
    },
    /// List the names of a project's secrets
    List {
        /// The project's name
        project: String,
    },
    /// Remove a secret
    Remove {
        /// The project's name
        project: String,
        /// The secret's name
        name: String,
    },
}

#[derive(Subcommand)]
pub enum User {
    /// Add a user, and print the password
    Add {
        /// The user's name
        name: String,
        /// view, run or admin
        role: Role,
    },
    /// List the users and their roles
    List,
    /// Change a user's role
    Role {
        /// The user's name
        name: String,
        /// view, run or admin
        role: Role,
    },
    /// Print a new password, and sign the user out
    Reset {
        /// The user's name
        name: String,
    },
    /// Remove a user
    Remove {
        /// The user's name
        name: String,
    },
}

#[derive(Subcommand)]
pub enum Token {
    /// Print a new token, which may do all that its user may
    Add {
        /// The user's name
        user: String,
        /// What the token is for
        name: String,
    },
    /// List a user's tokens
    List {
        /// The user's name
        user: String,
    },
    /// Revoke a token
    Revoke {
        /// The user's name
        user: String,
        /// The token's id, as `list` shows it
        id: i64,
    },
}

fn read_secret() -> Result<String, Failure> {
    let text = std::io::read_to_string(std::io::stdin().take(MAX_INPUT_BYTES));
    let text = text.map_err(|error| Failure::invalid(format!("cannot read stdin: {error}")))?;
    Ok(text.strip_suffix('\n').map_or(&*text, |line| line.strip_suffix('\r').unwrap_or(line)).into())
}

fn add_project(state: &State, new: NewProject) -> Result<Option<String>, Failure> {
    let NewProject { url, pipelines, forge, api_url, approvals, trusts, public_badges, .. } = new;
    let read = |file: PathBuf| {
        pipewright_config::read_text(&file)
            .map_err(|error| Failure::invalid(format!("cannot read {}: {error}", file.display())))
    };
    let definition = Definition {
        poll_seconds: new.poll,
        settings: new.settings.map(read).transpose()?.unwrap_or_default(),
        forge_token: new.token_stdin.then(read_secret).transpose()?,
        webhook_secret: None,
        url,
        pipelines,
        forge,
        api_url,
        approvals,
        trusts,
        public_badges,
    };
    Ok(state.save_project(&new.name, &definition, new.replace)?)
}

pub fn execute(command: Command) -> Result<Status, Failure> {
    let state = State::open(&state_folder()?)?;
    let silently = |done: pipewright_server::Result<()>| done.map(|()| Vec::new());
    let lines: Vec<String> = match command {
        Command::Project(Project::Add(new)) => add_project(&state, *new)?.into_iter().collect(),
        Command::Project(Project::List) => {
            state.projects()?.iter().map(|it| format!("{}\t{}", it.name, it.definition.url)).collect()
        }
        Command::Project(Project::Remove { name }) => silently(state.remove_project(&name))?,
        Command::Secret(Secret::Set { project, name }) => {
            silently(state.set_secret(&state.project(&project)?, &name, &read_secret()?))?
        }
        Command::Secret(Secret::List { project }) => state.secret_names(&state.project(&project)?)?,
        Command::Secret(Secret::Remove { project, name }) => {
            silently(state.remove_secret(&state.project(&project)?, &name))?
        }
        Command::User(User::Add { name, role }) => vec![state.add_user(&name, role)?],
        Command::User(User::List) => {
            state.users()?.iter().map(|user| format!("{}\t{}", user.name, user.role.word())).collect()
        }
        Command::User(User::Role { name, role }) => silently(state.set_role(&name, role))?,
        Command::User(User::Reset { name }) => {
            let password = random_secret()?;
            state.set_password(&name, &password).map(|()| vec![password])?
        }
        Command::User(User::Remove { name }) => silently(state.remove_user(&name))?,
        Command::Token(Token::Add { user, name }) => vec![state.add_token(&user, Some(&name))?],
        Command::Token(Token::List { user }) => {
            state.tokens(&user)?.iter().map(|it| format!("{}\t{}", it.id, it.name)).collect()
        }
        Command::Token(Token::Revoke { user, id }) => silently(state.revoke_token(&user, id))?,
        Command::Backup { folder } => silently(state.back_up(&folder))?,
    };
    terminal::print(&lines.iter().map(|line| format!("{line}\n")).collect::<String>());
    Ok(Status::Success)
}
