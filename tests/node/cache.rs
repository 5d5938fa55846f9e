//! The code cache never changes what a script does, whatever state it is in.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::Command;
use std::time::SystemTime;

use crate::support::{Finished, Running, Sandbox};

const DEFINITION: &str = "
    import { word } from '../../word.cjs'
    enum Times { Two = 2 }
    const start = (): void => console.log('said', word.repeat(Times.Two))
    export default { state: { incoming: 'OPEN', success: 'CLOSED' }, prompt: { text: 'x' }, hooks: { start } }";

struct Project(Sandbox);

impl Project {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.program("claude", "");
        sandbox.write(".ase/agents/talk.mts", DEFINITION);
        sandbox.write("word.cjs", "exports.word = 'aa'");
        Self(sandbox)
    }

    fn command(&self, name: &str) -> Command {
        let mut command = self.0.ase_command(&format!("agent talk start --name {name} --foreground --one-shot"));
        command.env("ASE_CACHE_DIR", self.0.base.join("cache"));
        command
    }

    #[track_caller]
    fn says(&self, text: &str) {
        Finished::of(&mut self.command("talk")).success().says(text);
    }

    fn folder(&self) -> PathBuf {
        self.0.base.join("cache/code")
    }

    /// Each file with its inode, which tells whether it was written again.
    fn entries(&self) -> Vec<(PathBuf, u64)> {
        let files = fs::read_dir(self.folder()).unwrap().map(|file| file.unwrap().path());
        let mut entries: Vec<_> = files.map(|file| (file.clone(), file.metadata().unwrap().ino())).collect();
        entries.sort();
        entries
    }
}

#[test]
fn a_second_run_writes_nothing_and_an_edit_of_equal_length_is_seen() {
    let project = Project::new();
    project.says("said aaaa");
    let entries = project.entries();
    assert!(!entries.is_empty());
    assert_eq!(project.folder().metadata().unwrap().mode() & 0o777, 0o700);
    project.says("said aaaa");
    assert_eq!(project.entries(), entries);
    project.0.write("word.cjs", "exports.word = 'bb'");
    project.0.write(".ase/agents/talk.mts", DEFINITION.replace("= 2", "= 3"));
    project.says("said bbbbbb");
}

#[test]
fn damaged_entries_are_replaced() {
    let project = Project::new();
    project.says("said aaaa");
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.clear(),
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.iter_mut().skip(40).step_by(7).for_each(|byte| *byte ^= 0x55),
    ];
    for damage in damages {
        let damaged = project.entries().into_iter().map(|(file, _)| {
            let mut bytes = fs::read(&file).unwrap();
            damage(&mut bytes);
            fs::write(&file, &bytes).unwrap();
            (file, bytes)
        });
        let damaged: Vec<_> = damaged.collect();
        project.says("said aaaa");
        assert!(damaged.iter().all(|(file, bytes)| fs::read(file).unwrap() != *bytes));
    }
}

#[test]
fn a_folder_that_cannot_be_used_is_left_alone() {
    let project = Project::new();
    project.0.write("../cache", "a file where the folder should be");
    project.says("said aaaa");
    fs::remove_file(project.0.base.join("cache")).unwrap();
    fs::create_dir_all(project.folder()).unwrap();
    fs::set_permissions(project.folder(), PermissionsExt::from_mode(0o777)).unwrap();
    project.says("said aaaa");
    assert_eq!(project.entries(), []);
}

#[test]
fn entries_that_cannot_be_read_or_written_are_done_without() {
    let project = Project::new();
    project.says("said aaaa");
    // Unlike a mode, a folder in the way also stops root.
    for (file, _) in project.entries() {
        fs::remove_file(&file).unwrap();
        fs::create_dir(&file).unwrap();
    }
    let entries = project.entries();
    project.says("said aaaa");
    assert_eq!(project.entries(), entries);
}

#[test]
fn processes_share_the_folder() {
    let project = Project::new();
    let start = |number| Running::start(&mut project.command(&format!("talk{number}")), &project.0.base);
    for running in (0..4).map(start).collect::<Vec<_>>() {
        running.finish().success().says("said aaaa");
    }
    let entries = project.entries();
    project.says("said aaaa");
    assert_eq!(project.entries(), entries);
}

#[test]
fn the_oldest_entries_go_when_the_folder_is_full() {
    let project = Project::new();
    let names = ["old.ase-code", "foreign"];
    let [old, foreign] = names.map(|name| project.0.write(project.folder().join(name), ""));
    fs::set_permissions(project.folder(), PermissionsExt::from_mode(0o700)).unwrap();
    for path in [&old, &foreign] {
        let file = File::create(path).unwrap();
        file.set_len(200 << 20).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    project.says("said aaaa");
    assert!(!old.exists() && foreign.exists() && project.entries().len() > 1);
}
