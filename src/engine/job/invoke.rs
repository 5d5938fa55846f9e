//! Running the tool on the main prompt and on each follow-up.

use std::time::Instant;

use super::Job;
use super::prepare::Plan;
use crate::engine::duration;
use crate::log::{Event, Level};
use crate::tool::{Exit, Invocation, Prompt, ToolEvent, Usage};

impl Job<'_> {
    pub(super) async fn invoke(&mut self, plan: &Plan) {
        let mut session = None;
        for (position, (prompt, resume)) in plan.prompts.iter().enumerate() {
            if position > 0 {
                self.log.info(format!("follow-up prompt {position} of {}", plan.prompts.len() - 1));
            }
            let resumed = session.take().filter(|_| *resume);
            if *resume && resumed.is_none() {
                self.log.warning("the tool named no conversation to resume -- starting a fresh one");
            }
            session = self.invoke_once(prompt, plan.model.as_deref(), resumed.as_deref()).await;
            if !self.ending.tool_ok || self.ending.tool_reported_failure {
                break;
            }
        }
        self.ending.error_reported = !self.output.clean;
    }

    /// Returns the id of the conversation.
    async fn invoke_once(&mut self, prompt: &Prompt, model: Option<&str>, resume: Option<&str>) -> Option<String> {
        let Self { engine, log, place, cancel, output, ending, claimed, .. } = self;
        let (name, task, timeout) = (engine.tool.name(), &claimed.task.id, engine.timeout);
        let invocation =
            Invocation { task, prompt, dir: &place.dir, granted: &place.dirs, model, resume, timeout, cancel };
        log.info(format!("running: {}", engine.tool.describe(&invocation)));

        let say = |level, text: &str| {
            let lines: Vec<_> = text.trim_end().lines().map(|line| format!("{name}: {line}")).collect();
            if !lines.is_empty() {
                log.write(level, &lines.join("\n"));
            }
        };
        let (began, mut session, mut usage) = (Instant::now(), None, Usage::default());
        let mut report = |event| match event {
            ToolEvent::Spawned(pid) => engine.ledger.note_group(task, pid),
            ToolEvent::Output(text) => {
                say(Level::Info, &text);
                output.push(&text);
            }
            ToolEvent::Note(level, text) => say(level, &text),
            ToolEvent::Failure(text) => {
                let line = format!("ERROR: {}", crate::text::collapse(&text));
                say(Level::Warning, &line);
                output.push(&line);
                ending.tool_reported_failure = true;
            }
            ToolEvent::Session(id) => session = Some(id),
            ToolEvent::Usage(total) => usage = total,
        };
        let exit = engine.tool.run(&invocation, &mut report).await;
        let wall_time = began.elapsed();

        ending.tool_ok = exit.is_success();
        let level = if ending.tool_ok { Level::Info } else { Level::Warning };
        let end = match exit {
            Exit::Code(code) => format!("{name} finished with exit code {code}"),
            Exit::TimedOut => format!("{name} timed out after {}", duration(timeout)),
            Exit::Cancelled => format!("{name} aborted by interrupt"),
            Exit::Signal(_) | Exit::Failed(_) => format!("{name} failed: {exit}"),
        };
        log.write(level, &end);
        let output_tokens = usage.tokens.map(|tokens| tokens.output);
        let tokens = output_tokens.map_or("n/a".into(), |tokens| tokens.to_string());
        let cost = usage.cost.map_or("n/a".into(), |cost| format!("${cost:.2}"));
        log.info(format!("{name} usage: walltime: {:.0}s, tokens: {tokens}, cost: {cost}", wall_time.as_secs_f64()));
        log.announce(Event::ToolUsed { wall_time, output_tokens, cost: usage.cost });
        self.spent.add(engine, model, wall_time, &usage);
        session
    }
}
