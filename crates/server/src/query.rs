//! Reads a request's query string.

use axum::{extract::FromRequestParts, http::request::Parts};
use clap::{Arg, Args, Command};

use crate::reply::{Failure, Reply};

/// A query string, read as the command line would be: `by=country` is `--by=country`.
pub struct Flags<T>(pub T);

impl<T: Args, S: Sync> FromRequestParts<S> for Flags<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        let command = Command::new("").no_binary_name(true).disable_help_flag(true);
        let (command, mut words) = (T::augment_args(command), Vec::new());
        let query = parts.uri.query().unwrap_or_default();
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            let name = name.replace('_', "-");
            let Some(flag) = command.get_arguments().find(|it| it.get_long() == Some(&name)) else {
                let known = Vec::from_iter(command.get_arguments().filter_map(Arg::get_long));
                let known = known.join(", ");
                return Err(Failure::invalid(format!(
                    "there is no parameter {name:?}: choose from {known}"
                )));
            };
            match (flag.get_action().takes_values(), &*value) {
                (false, "false") => {}
                (false, "" | "true") => words.push(format!("--{name}")),
                _ => words.push(format!("--{name}={value}")),
            }
        }
        let flags = command.try_get_matches_from(words).and_then(|it| T::from_arg_matches(&it));
        flags.map(Self).map_err(|usage| {
            let usage = usage.to_string();
            let cause = usage.trim_start_matches("error: ").split("\n\n").next();
            Failure::invalid(Vec::from_iter(cause.unwrap_or_default().split_whitespace()).join(" "))
        })
    }
}
