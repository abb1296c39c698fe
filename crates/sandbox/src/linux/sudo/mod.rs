//! The sandbox's `sudo`.
//!
//! For an ordinary user it gains no real privilege. It makes a second user namespace in which that user is called root,
//! and there the mounts that hide files are locked in place.

mod accounts;
mod emulation;
mod environment;

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;

use clap::Parser;

use super::namespaces::{self, Ids};
use super::ownership::take_ownership;
use super::{Result, capabilities, mounts, replace_process};
use crate::SandboxError;
use crate::error::Context;
use accounts::Account;

/// A larger file that a command names is taken to be its input, and is not copied.
const MAX_TAKEN_BYTES: u64 = 256 << 20;

/// The sudo of pipewright's sandbox, which never asks for a password
#[derive(Parser)]
#[command(name = "sudo", version, args_override_self = true)]
struct Options {
    /// Keep the whole environment, or with a list only those variables
    #[arg(long, value_name = "LIST", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    preserve_env: Option<Vec<String>>,
    /// Keep the whole environment
    #[arg(short = 'E')]
    preserve_all: bool,
    /// Run as this user, in place of root
    #[arg(short, long, default_value = "root")]
    user: String,
    /// Run with this group, in place of the user's own
    #[arg(short, long)]
    group: Option<String>,
    /// Run in a login shell, in the user's home folder
    #[arg(short = 'i', long)]
    login: bool,
    /// Run in a shell
    #[arg(short, long)]
    shell: bool,
    /// Run in the background
    #[arg(short, long)]
    background: bool,
    /// Only show that every command is allowed
    #[arg(short, long)]
    list: bool,
    /// Only check that sudo works
    #[arg(short, long, visible_short_aliases = ['k', 'K'], aliases = ["reset-timestamp", "remove-timestamp"])]
    validate: bool,
    /// Set HOME even if the environment is kept
    #[arg(short = 'H', long)]
    set_home: bool,
    /// These have no effect, since there is no password
    #[arg(short, long, visible_short_aliases = ['S', 'A'], aliases = ["stdin", "askpass"])]
    non_interactive: bool,
    #[arg(short, long, hide = true)]
    prompt: Option<String>,
    /// Any NAME=VALUE, and then the command
    #[arg(trailing_var_arg = true)]
    words: Vec<OsString>,
}

pub fn run() -> Result {
    let options = Options::parse();
    if options.list {
        return writeln!(io::stdout(), "    (ALL) NOPASSWD: ALL").context(|| "write the list");
    }
    let assignment_count = options.words.iter().take_while(|word| environment::assignment(word).is_some()).count();
    let (assignments, words) = options.words.split_at(assignment_count);
    if words.is_empty() && options.validate {
        return Ok(());
    }

    let account = Account::find(&options.user, options.group.as_deref())?;
    let mut command = command_for(words, &options, &account)?;
    environment::prepare(&mut command, &options, &account);
    command.envs(assignments.iter().filter_map(|word| environment::assignment(word)));
    if has_only_one_user() {
        pretend_to_be(account.ids)?;
        take_named_files(words);
    } else {
        command.uid(account.ids.user).gid(account.ids.group);
    }

    let started = if options.background {
        command.spawn().map(drop).context(|| "start the command")
    } else {
        replace_process(&mut command).map(drop)
    };
    match started {
        Err(SandboxError::System { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => {
            Err(SandboxError::CommandNotFound(command.get_program().display().to_string()))
        }
        other => other,
    }
}

fn command_for(words: &[OsString], options: &Options, account: &Account) -> Result<Command> {
    if !options.login && !options.shell {
        let (program, arguments) = words.split_first().ok_or(SandboxError::NoCommand)?;
        let mut command = Command::new(program);
        command.args(arguments);
        return Ok(command);
    }
    let mut command = Command::new(&account.shell);
    if options.login {
        command.arg("-l").current_dir(&account.home);
    }
    if !words.is_empty() {
        command.args(["-c", r#""$@""#, "sudo"]).args(words);
    }
    Ok(command)
}

/// Whether this user namespace maps a single user, as an ordinary user's does.
fn has_only_one_user() -> bool {
    let map = fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
    matches!(map.split_whitespace().collect::<Vec<_>>()[..], [_inside, _outside, "1"])
}

fn pretend_to_be(ids: Ids) -> Result {
    let folder = std::env::current_dir().unwrap_or_else(|_| "/".into());
    namespaces::enter_user_namespace(ids)?;
    namespaces::enter_mount_namespace()?;
    mounts::enter_sudo_root()?;
    std::env::set_current_dir(&folder).context(|| format!("enter {}", folder.display()))?;
    capabilities::restrict()?;
    if ids.user == 0 { emulation::ignore_changes_of_user() } else { Ok(()) }
}

/// Lets a command such as `tee`, `mv` or `sh -c 'echo x >> FILE'` change the files of root's that it names.
fn take_named_files(words: &[OsString]) {
    let arguments = words.iter().skip(1).filter_map(|word| word.to_str());
    let paths = arguments.flat_map(|argument| argument.split([' ', '>', '=', ';', '"', '\'']).chain([argument]));
    for path in paths.filter_map(|path| std::path::absolute(path).ok()) {
        // The command may act on a link, or on where it leads.
        for path in path.canonicalize().into_iter().chain([path]) {
            if path.symlink_metadata().is_ok_and(|metadata| metadata.len() <= MAX_TAKEN_BYTES) {
                // The command may only read the file. If it must write, it will report the error itself.
                let _ = take_ownership(&path);
            }
        }
    }
}
