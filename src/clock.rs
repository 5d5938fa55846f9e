//! The local time.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

/// To name the system's zone, jiff lists the whole zone database, which would slow every start. No name is needed.
static ZONE: LazyLock<TimeZone> = LazyLock::new(|| {
    let file = std::env::var_os("TZ").is_none().then(|| std::fs::read("/etc/localtime").ok()).flatten();
    file.and_then(|data| TimeZone::tzif("local", &data).ok()).unwrap_or_else(TimeZone::system)
});

pub(crate) fn local(time: Timestamp) -> DateTime {
    ZONE.to_datetime(time)
}

pub(crate) fn now() -> DateTime {
    local(Timestamp::now())
}
