//! The command line, with what the environment adds to it, and with its passwords kept from view.

use std::{env, ffi::OsString};

use clap::{Parser, error::ErrorKind};

/// Stands in for `--store`.
const STORE: &str = "COHORTKIT_STORE";

/// With a position added, this holds an argument that has been hidden from the list of processes.
const HIDDEN: &str = "COHORTKIT_HIDDEN_ARGUMENT_";

/// Parses the command line. `COHORTKIT_STORE` counts wherever `--store` could have been added.
pub fn parse<Command: Parser>() -> Result<Command, clap::Error> {
    let arguments = given();
    let store = env::var_os(STORE).filter(|store| !store.is_empty());
    if let Some(store) = store.filter(|_| arguments.len() > 1) {
        let mut flag = OsString::from("--store=");
        flag.push(store);
        let mut with_store = arguments.clone();
        with_store.insert(2, flag);
        let outcome = Command::try_parse_from(with_store);
        let has_no_place = outcome.as_ref().is_err_and(|error| {
            use ErrorKind::{ArgumentConflict, InvalidSubcommand, UnknownArgument};
            matches!(error.kind(), ArgumentConflict | InvalidSubcommand | UnknownArgument)
        });
        if !has_no_place {
            return outcome;
        }
    }
    Command::try_parse_from(arguments)
}

/// If an argument holds a password, starts this program again in the same process, with that
/// argument in its environment, which other users cannot read. If that fails, this one carries on.
pub fn hide_from_other_users() {
    #[cfg(unix)]
    {
        use std::os::unix::process::CommandExt;

        let Ok(program) = env::current_exe() else { return };
        let mut command = std::process::Command::new(program);
        for (position, argument) in env::args_os().enumerate().skip(1) {
            let shown = masked(&argument);
            if shown != argument {
                command.env(format!("{HIDDEN}{position}"), argument);
            }
            command.arg(shown);
        }
        if command.get_envs().len() > 0 {
            _ = command.exec();
        }
    }
}

/// A message without the passwords of any argument that it repeats.
pub fn without_passwords(message: &str) -> String {
    let mut message = message.to_owned();
    for argument in given().into_iter().chain(env::var_os(STORE)) {
        if let Some(credentials) = credentials(&argument.to_string_lossy()) {
            message = message.replace(&format!("{credentials}@"), "***@");
        }
    }
    message
}

/// The arguments as they were typed.
fn given() -> Vec<OsString> {
    let unmask = |(position, shown): (usize, OsString)| {
        let hidden = env::var_os(format!("{HIDDEN}{position}"));
        hidden.filter(|hidden| masked(hidden) == shown).unwrap_or(shown)
    };
    env::args_os().enumerate().map(unmask).collect()
}

fn masked(argument: &OsString) -> OsString {
    let text = argument.to_string_lossy();
    match credentials(&text) {
        Some(credentials) => text.replace(&format!("{credentials}@"), "***@").into(),
        None => argument.clone(),
    }
}

/// What may be a password in a URL, even a mistyped one: from its scheme to its last `@`.
fn credentials(argument: &str) -> Option<&str> {
    let (before_host, _) = argument.rsplit_once('@')?;
    let (_, credentials) = before_host.split_once("://").or(before_host.split_once(':'))?;
    (!credentials.is_empty()).then_some(credentials)
}
