//! The `cohortkit` command.

mod compare;
mod console;
mod generate;
mod input;
mod retention;

use std::{io, process::ExitCode};

use clap::Parser;

#[global_allocator]
static METER: cohortkit_compare::Meter = cohortkit_compare::Meter;

/// Find out which structure should hold your sets of users: measured on your own events.
#[derive(Parser)]
#[command(name = "cohortkit", version)]
enum Command {
    Compare(compare::Compare),
    Retention(retention::Retention),
    Generate(generate::Generate),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Compare(command) => command.run(),
        Command::Retention(command) => command.run(),
        Command::Generate(command) => command.run(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error)
            if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            console::notice(format_args!("error: {error:#}"));
            ExitCode::from(2)
        }
    }
}
