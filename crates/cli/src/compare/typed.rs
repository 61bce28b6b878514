//! The flags that were typed for `compare`, to repeat in the commands that it recommends.
//!
//! They are found by asking the parser, so a new flag for reading logs is passed on with no change here.

use clap::{CommandFactory, parser::ValueSource};
use cohortkit_compare::flag_words;

use crate::Command;

/// The flags that name the events, in place of a log.
const KEY_PATTERNS: [&str; 4] = ["active-keys", "cohort-keys", "segment-keys", "allow-gaps"];

/// The flags that a recommendation gives itself, or that mean another thing to another command.
const NOT_PASSED_ON: [&str; 6] = ["period", "segment", "keep", "store", "namespace", "from-redis"];

/// The typed flags that another command takes too, as its arguments.
pub fn flags_for(command: &str) -> Vec<String> {
    let program = Command::command();
    let arguments = program.find_subcommand(command).into_iter().flat_map(|it| it.get_arguments());
    let taken = Vec::from_iter(arguments.filter_map(|argument| argument.get_long()));
    typed(|flag| {
        taken.contains(&flag) && !NOT_PASSED_ON.contains(&flag) && !KEY_PATTERNS.contains(&flag)
    })
}

/// The typed flags that say which keys to read from Redis.
pub fn key_patterns() -> Vec<String> {
    typed(|flag| KEY_PATTERNS.contains(&flag))
}

fn typed(is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let mut program = Command::command();
    program.build();
    let matches = program.clone().get_matches();
    let Some((name, matches)) = matches.subcommand() else { return Vec::new() };
    let mut words = Vec::new();
    for argument in program.find_subcommand(name).into_iter().flat_map(|it| it.get_arguments()) {
        let id = argument.get_id().as_str();
        let Some(flag) = argument.get_long().filter(|flag| is_wanted(flag)) else { continue };
        if matches.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        let flag = format!("--{flag}");
        if !argument.get_action().takes_values() {
            words.push(flag);
            continue;
        }
        for value in matches.get_raw(id).into_iter().flatten() {
            words.extend(flag_words(&flag, &value.to_string_lossy()));
        }
    }
    words
}
