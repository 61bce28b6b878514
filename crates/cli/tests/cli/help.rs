use crate::Folder;

#[test]
fn every_command_has_an_example_and_is_completed() {
    let folder = Folder::new();
    let completed = folder
        .ok("source <(cohortkit completions bash); COMP_WORDS=(cohortkit ''); COMP_CWORD=1
         _cohortkit cohortkit '' cohortkit; echo ${COMPREPLY[@]}");
    let commands =
        completed.split_whitespace().filter(|word| !word.starts_with('-') && *word != "help");
    let commands = Vec::from_iter(commands);
    assert!(commands.contains(&"compare") && commands.contains(&"first-seen"), "{completed}");
    for command in commands {
        let help = folder.ok(&format!("cohortkit {command} --help"));
        let examples = help.split_once("Example").unwrap_or_default().1;
        assert!(examples.contains(&format!("cohortkit {command} ")), "{command}");
    }
}
