//! The tools, driven through the library with scripted programs in the place of the real ones.

mod commands;
mod jobs;
mod streams;
mod subagents;

use std::sync::Arc;
use std::time::Duration;

use ase_host::tool::{self, Exit, Invocation, Prompt, Tool, ToolChoice, ToolEvent, ToolOptions};
use tokio_util::sync::CancellationToken;

use crate::support::Sandbox;

/// Records what it was given, with a copy of the private directory, and then runs `../script` if there is one.
const RECORDER: &str = r#"
printf '%s\n' "$@" > ../args; cat > ../prompt; env > ../env
rm -rf ../pack
for dir in "$TMPDIR"/ase-job-*; do [ -d "$dir" ] && cp -R "$dir" ../pack && ls -ld "$dir" > ../mode; done
[ ! -f ../script ] || . ../script"#;

/// A Git project in which all tools are the recorder.
struct Rig {
    sandbox: Sandbox,
}

impl Rig {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        for name in ["claude", "codex", "copilot", "recorder"] {
            sandbox.program(name, RECORDER);
        }
        sandbox.write(".git/HEAD", "");
        Self { sandbox }
    }

    /// `command` is the recorder as a `--tool-command`.
    fn options(&self, tool: &str) -> ToolOptions {
        ToolOptions { environment: self.sandbox.environment(), must_exist: true, ..options(tool) }
    }

    fn open(&self, tool: &str) -> Arc<dyn Tool> {
        tool::open(self.options(tool)).unwrap().0
    }

    fn run(&self, tool: &dyn Tool, prompt: &Prompt) -> (Exit, Vec<ToolEvent>) {
        self.run_with(tool, prompt, |_| {})
    }

    /// The output line `cancel me` cancels the run.
    fn run_with<'a>(
        &'a self,
        tool: &dyn Tool,
        prompt: &'a Prompt,
        adjust: impl FnOnce(&mut Invocation<'a>),
    ) -> (Exit, Vec<ToolEvent>) {
        let (task, cancel) = Box::leak(Box::new(("T-1".parse().unwrap(), CancellationToken::new())));
        let mut invocation = Invocation::new(task, prompt, &self.sandbox.root, Duration::from_secs(90), cancel);
        adjust(&mut invocation);
        let mut events = Vec::new();
        let mut report = |event| {
            if event == ToolEvent::Output("cancel me".into()) {
                invocation.cancel.cancel();
            }
            events.push(event);
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let exit = runtime.block_on(tool.run(&invocation, &mut report));
        assert!(matches!(events.remove(0), ToolEvent::Spawned(_)));
        (exit, events)
    }

    /// What the recorder wrote, with `PACK` for the private directory.
    fn recorded(&self, name: &str) -> String {
        let pack = regex::Regex::new(&format!(
            "{}/tmp/ase-job-[0-9a-f]+",
            regex::escape(&self.sandbox.base.to_string_lossy())
        ));
        pack.unwrap().replace_all(&self.sandbox.read(format!("../{name}")), "PACK").into_owned()
    }

    fn args(&self) -> String {
        self.recorded("args").trim().replace('\n', " ")
    }
}

fn options(tool: &str) -> ToolOptions {
    ToolOptions { choice: tool.parse().unwrap_or(ToolChoice::Command("recorder".into())), ..ToolOptions::default() }
}

fn text(text: &str) -> Prompt {
    Prompt::Text { text: text.to_owned() }
}

fn skill(skill: &str, args: &str) -> Prompt {
    Prompt::Skill { skill: skill.to_owned(), args: args.to_owned() }
}
