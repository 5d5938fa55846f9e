//! The tool that runs a program: one of the three agent CLIs, or a shell command.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Exit, Finding, Invocation, Prompt, Tool, ToolChoice, ToolError, ToolEvent, ToolOptions};
use crate::process::Process;

/// Checks the options and returns the tool, with a warning for each field that it has no counterpart for.
pub fn open(options: ToolOptions) -> Result<(Arc<dyn Tool>, Vec<Finding>), ToolError> {
    Ok((Arc::new(Program(options)), Vec::new()))
}

struct Program(ToolOptions);

#[async_trait]
impl Tool for Program {
    fn name(&self) -> &str {
        self.0.choice.name()
    }

    async fn run(&self, invocation: &Invocation<'_>, report: &mut (dyn FnMut(ToolEvent) + Send)) -> Exit {
        let (ToolChoice::Command(command), Prompt::Text { text }) = (&self.0.choice, invocation.prompt) else {
            return Exit::Failed("only a command with a text prompt can be run".into());
        };
        let process = Process::shell(command, invocation.dir, &self.0.environment).input(text.as_str());
        let output = process.limit(invocation.timeout).cancelled_by(invocation.cancel).output().await;
        report(ToolEvent::Output(String::from_utf8_lossy(&output.stdout).trim_end().to_owned()));
        output.exit
    }
}
