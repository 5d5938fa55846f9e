//! Durations and sizes as options take them: a number and a unit.

use std::time::Duration;

/// More than any job takes, and little enough to add to any point in time.
const LONGEST_HOURS: f64 = 100_000.0;
/// Less memory than this cannot hold an isolate.
const LEAST_MEGABYTES: f64 = 32.0;
const MOST_MEGABYTES: f64 = 1024.0 * 1024.0;

pub(super) fn duration(text: &str) -> Result<Duration, String> {
    match scaled(text, &[("s", 1.0), ("m", 60.0), ("h", 3600.0)]) {
        None => Err("expected a number and the unit s, m or h, such as 90s or 20m".to_owned()),
        Some(seconds) if seconds < 0.001 => Err("it must be more than zero".to_owned()),
        Some(seconds) if seconds > LONGEST_HOURS * 3600.0 => Err(format!("it must be at most {LONGEST_HOURS}h")),
        Some(seconds) => Ok(Duration::from_secs_f64(seconds)),
    }
}

pub(super) fn bytes(text: &str) -> Result<usize, String> {
    let units = [("m", 1.0), ("mb", 1.0), ("mib", 1.0), ("g", 1024.0), ("gb", 1024.0), ("gib", 1024.0)];
    match scaled(text, &units) {
        None => Err("expected a number and the unit M or G, such as 512M".to_owned()),
        Some(megabytes @ LEAST_MEGABYTES..=MOST_MEGABYTES) => Ok((megabytes * 1024.0 * 1024.0) as usize),
        Some(_) => Err(format!("it must be between {LEAST_MEGABYTES}M and {}G", MOST_MEGABYTES / 1024.0)),
    }
}

pub(super) fn count(text: &str) -> Result<usize, String> {
    text.trim().parse().ok().filter(|count| *count > 0).ok_or_else(|| "expected a positive whole number".to_owned())
}

fn scaled(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let (_, factor) = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit.trim_start()))?;
    Some(number.parse::<f64>().ok()? * factor)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations() {
        for (text, millis) in [("90s", 90_000), ("20m", 1_200_000), (" 1.5 H", 5_400_000), ("0.25s", 250)] {
            assert_eq!(duration(text), Ok(Duration::from_millis(millis)));
        }
        for text in
            ["", "10", "s", "0s", "-1s", "1e3s", "1h30m", "1,5h", "5ms", "1.2.3s", &format!("{}h", "9".repeat(400))]
        {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes() {
        assert_eq!(["64M", "1.5g", "64 MiB"].map(bytes), [Ok(64 << 20), Ok(1536 << 20), Ok(64 << 20)]);
        for text in ["1024", "1M", "64K", "99999G"] {
            assert!(bytes(text).is_err(), "{text}");
        }
    }
}
