use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::console;

/// Write a script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cohortkit completions bash > ~/.local/share/bash-completion/completions/cohortkit
  cohortkit completions fish > ~/.config/fish/completions/cohortkit.fish")]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut crate::Command::command(),
            "cohortkit",
            &mut script,
        );
        console::print(&String::from_utf8(script)?)
    }
}
