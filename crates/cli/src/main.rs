//! The `cohortkit` command.

mod arguments;
mod choice;
mod compare;
mod completions;
mod console;
mod data;
mod demo;
mod erase;
mod first_seen;
mod gate;
mod generate;
mod ingest;
mod input;
mod joining;
mod kafka;
mod keys;
mod logs;
mod members;
mod plan;
mod questions;
mod saving;
mod serve;
mod store;
mod upkeep;
mod user_table;

use std::{io, process::ExitCode};

use clap::Parser;

#[global_allocator]
static METER: cohortkit_compare::Meter = cohortkit_compare::Meter;

/// Find out which structure should hold your sets of users: measured on your own events.
#[derive(Parser)]
#[command(name = "cohortkit", version)]
enum Command {
    Compare(compare::Compare),
    Retention(questions::Retention),
    Active(questions::Active),
    Lifecycle(questions::Lifecycle),
    Funnel(questions::Funnel),
    Ab(questions::Ab),
    FirstSeen(first_seen::FirstSeen),
    Ingest(ingest::Ingest),
    Erase(erase::Erase),
    Export(members::Export),
    Forget(members::Forget),
    Copy(upkeep::Copy),
    Check(upkeep::Check),
    Serve(serve::Serve),
    Generate(generate::Generate),
    Plan(plan::Plan),
    Gate(gate::Gate),
    AddInstructions(gate::AddInstructions),
    Completions(completions::Completions),
}

impl Command {
    fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Compare(command) => return command.run(),
            Self::Retention(command) => command.ask.run()?,
            Self::Active(command) => command.ask.run()?,
            Self::Lifecycle(command) => command.ask.run()?,
            Self::Funnel(command) => command.ask.run()?,
            Self::Ab(command) => command.ask.run()?,
            Self::FirstSeen(command) => command.run()?,
            Self::Ingest(command) => command.run()?,
            Self::Erase(command) => command.run()?,
            Self::Export(command) => command.run()?,
            Self::Forget(command) => command.run()?,
            Self::Copy(command) => command.run()?,
            Self::Check(command) => return command.run(),
            Self::Serve(command) => command.run()?,
            Self::Generate(command) => command.run()?,
            Self::Plan(command) => return command.run(),
            Self::Gate(command) => return command.run(),
            Self::AddInstructions(command) => command.run()?,
            Self::Completions(command) => command.run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn main() -> ExitCode {
    arguments::hide_from_other_users();
    let command = match arguments::parse::<Command>() {
        Ok(command) => command,
        Err(usage) if usage.use_stderr() => return fail(usage.to_string().trim_end()),
        Err(help) => help.exit(),
    };
    match command.run() {
        Ok(code) => code,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => fail(&format!("error: {error:#}")),
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.root_cause().downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe)
}

/// A message may repeat an argument, and a URL in the wrong place may have a password in it.
fn fail(message: &str) -> ExitCode {
    console::notice(arguments::without_passwords(message));
    ExitCode::from(2)
}
