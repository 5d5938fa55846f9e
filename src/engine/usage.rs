//! What jobs spend, turned into bookings on their tasks.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use super::{Engine, locked};
use crate::project::Prices;
use crate::task::{Booking, TaskId, Tokens};
use crate::tool::Usage;

/// The sum over the runs of the tool in one job.
#[derive(Default)]
pub(super) struct Spent {
    model_time: Duration,
    wall_time: Duration,
    tokens: Tokens,
    cost: f64,
}

pub(super) struct Bookkeeper {
    /// Absent if usage is not booked.
    prices: Option<Prices>,
    /// A task holds whole minutes. This is what rounding left over of each task's model time and wall time.
    remainders: Mutex<HashMap<TaskId, [f64; 2]>>,
}

impl Spent {
    pub(super) fn add(&mut self, engine: &Engine, model: Option<&str>, wall_time: Duration, usage: &Usage) {
        let Some(prices) = &engine.bookkeeper.prices else { return };
        let tokens = usage.tokens.unwrap_or_default();
        self.model_time = self.model_time.saturating_add(usage.model_time.unwrap_or(wall_time));
        self.wall_time += wall_time;
        self.cost += usage.cost.unwrap_or_else(|| prices.cost(model, engine.tool.name(), tokens));
        let Tokens { input, output, cache_read, cache_write } = &mut self.tokens;
        for (sum, more) in [
            (input, tokens.input),
            (output, tokens.output),
            (cache_read, tokens.cache_read),
            (cache_write, tokens.cache_write),
        ] {
            *sum = sum.saturating_add(more);
        }
    }
}

impl Bookkeeper {
    pub(super) fn new(prices: Option<Prices>) -> Self {
        Self { prices, remainders: Mutex::default() }
    }

    pub(super) fn booking(&self, task: &TaskId, spent: Spent) -> Option<Booking> {
        self.prices.as_ref()?;
        let mut remainders = locked(&self.remainders);
        let [model, wall] = remainders.entry(task.clone()).or_default();
        let (ai_minutes, real_minutes) = (whole_minutes(spent.model_time, model), whole_minutes(spent.wall_time, wall));
        Some(Booking { ai_minutes, real_minutes, tokens: spent.tokens, cost: spent.cost })
    }
}

fn whole_minutes(time: Duration, remainder: &mut f64) -> u64 {
    let exact = time.as_secs_f64() / 60.0 + *remainder;
    let whole = exact.round().max(0.0);
    *remainder = exact - whole;
    whole as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_runs_add_up_to_minutes() {
        let mut remainder = 0.0;
        let booked =
            [20, 20, 20, 20, 20, 100].map(|seconds| whole_minutes(Duration::from_secs(seconds), &mut remainder));
        assert_eq!(booked, [0, 1, 0, 0, 1, 1]);
    }
}
