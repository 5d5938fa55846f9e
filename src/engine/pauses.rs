//! How long an agent waits before it tries a task again.

use std::time::Duration;

/// When to try a hold of another job again. Each try asks the hooks, which may call a service, and a job can take hours.
pub(super) fn hold_recheck(waited: Duration) -> Duration {
    (waited / 10).clamp(Duration::from_millis(500), Duration::from_secs(10))
}

/// How long a task that failed is left alone: one minute after the first failure, doubling up to an hour.
pub(super) fn hold_off(failures: u32) -> Duration {
    Duration::from_secs(60 << (failures - 1).min(6)).min(Duration::from_secs(3600))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hold_is_tried_less_often_the_longer_it_lasts() {
        let pauses = [0, 20, 3600].map(|seconds| hold_recheck(Duration::from_secs(seconds)).as_millis());
        assert_eq!(pauses, [500, 2000, 10_000]);
    }

    #[test]
    fn a_hold_off_doubles_from_a_minute_to_an_hour() {
        let seconds = [1, 2, 3, 6, 7, 1000].map(|failures| hold_off(failures).as_secs());
        assert_eq!(seconds, [60, 120, 240, 1920, 3600, 3600]);
    }
}
