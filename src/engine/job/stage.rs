//! The time that preparing or finishing may spend on Git and shell commands, and running those commands.

use std::time::{Duration, Instant};

use super::{Failure, Job};
use crate::definition::parameter_variable;
use crate::engine::duration;
use crate::process::{Exit, Process, Progress};
use crate::task::FlowKey;

/// How much of a command's output is logged: its end, where the errors are.
const LOGGED_BYTES: usize = 1 << 20;

/// Hooks are not charged to a stage: each has a limit of its own, and gets it anew if another's fault cut it off.
pub(super) struct Stage {
    name: &'static str,
    limit: Duration,
    left: Duration,
}

impl Stage {
    pub(super) fn new(name: &'static str, limit: Duration) -> Self {
        Self { name, limit, left: limit }
    }

    /// Runs a step in the time that is left.
    pub(super) async fn spend<T, E: std::fmt::Display>(
        &mut self,
        step: impl Future<Output = Result<T, E>>,
    ) -> Result<T, Failure> {
        let began = Instant::now();
        let result = tokio::time::timeout(self.left, step).await;
        self.left = self.left.saturating_sub(began.elapsed());
        result.map_err(|_| self.timed_out())?.map_err(|error| Failure::of_step(self.name, error))
    }

    fn timed_out(&self) -> Failure {
        format!("{} the job timed out after {}", self.name, duration(self.limit)).into()
    }
}

impl Job<'_> {
    /// Runs a shell command of the definition. An interrupt does not cut it short, since it may be half way through.
    pub(super) async fn shell(&self, stage: &mut Stage, command: &str, status: Option<&str>) -> Result<(), Failure> {
        if self.workdir.is_none() {
            return Ok(());
        }
        let (options, task) = (self.engine.context.options(), &self.claimed.before);
        let mut environment = options.environment.clone();
        environment =
            environment.with("ASE_TASK_ID", task.id.as_str()).with("ASE_TASK_TITLE", task.title.replace('\0', ""));
        environment =
            environment.with("ASE_AGENT_NAME", &options.agent.name).with("ASE_AGENT_WORKDIR", &self.place.dir);
        for key in FlowKey::ALL {
            environment =
                environment.with(format!("ASE_TASK_{}", key.name().to_uppercase()), options.flows.raw(task, key));
        }
        for (name, value) in &options.params {
            environment = environment.with(parameter_variable(name), value);
        }
        if let Some(status) = status {
            environment = environment.with("ASE_TASK_STATUS", status);
        }

        self.log.info(format!("running: {command}"));
        let (began, mut output, mut cut) = (Instant::now(), Vec::new(), 0);
        let collect = |progress: Progress<'_>| match progress {
            Progress::Started(pid) => self.engine.ledger.note_group(&task.id, pid),
            Progress::Stdout(bytes) | Progress::Stderr(bytes) => {
                output.extend_from_slice(bytes);
                if output.len() > 2 * LOGGED_BYTES {
                    cut += output.drain(..output.len() - LOGGED_BYTES).len();
                }
            }
        };
        let exit = Process::shell(command, &self.place.dir, &environment).limit(stage.left).run(collect).await;
        stage.left = stage.left.saturating_sub(began.elapsed());

        if cut > 0 {
            self.log.info(format!("[{cut} bytes of output were cut]"));
        }
        let output = strip_ansi_escapes::strip_str(String::from_utf8_lossy(&output).replace('\t', "    "));
        output.lines().filter(|line| !line.trim().is_empty()).for_each(|line| self.log.info(line));
        let reason = format!("{} command \"{command}\" failed", stage.name);
        match exit {
            Exit::Code(0) => Ok(()),
            Exit::TimedOut => Err(Failure { reason, ..stage.timed_out() }),
            _ => Err(Failure { report: format!("{reason}: {exit}"), reason }),
        }
    }
}
