//! Measures the process's memory, to tell when a SQLite query needs too much of it.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A query counts as heavy if the process grows by more than this while it runs. Other work may be the cause, which
/// only costs this query some time.
pub(super) const MAX_GROWTH: usize = 64 << 20;

pub(super) const SAMPLE_LIFETIME: Duration = Duration::from_millis(100);

pub(super) static SAMPLE: Mutex<Option<(Instant, usize)>> = Mutex::new(None);

#[cfg(target_os = "linux")]
pub(super) fn resident_bytes() -> Option<usize> {
    let pages: usize = std::fs::read_to_string("/proc/self/statm")
        .ok()?
        .split(' ')
        .nth(1)?
        .parse()
        .ok()?;
    Some(pages * rustix::param::page_size())
}

#[cfg(not(target_os = "linux"))]
pub(super) fn resident_bytes() -> Option<usize> {
    None
}

pub(super) fn peak_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes: usize = status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024)
}

/// The size of the process past which a query that starts now counts as heavy.
#[derive(Clone, Copy)]
pub struct Ceiling(usize);

impl Ceiling {
    pub fn from_now() -> Option<Self> {
        let mut sample = SAMPLE.lock();
        if sample.is_none_or(|(taken, _)| taken.elapsed() > SAMPLE_LIFETIME) {
            *sample = Some((Instant::now(), resident_bytes()?));
        }
        sample.map(|(_, bytes)| Self(bytes + MAX_GROWTH))
    }

    pub fn is_passed(self) -> bool {
        resident_bytes().is_some_and(|bytes| bytes > self.0)
    }
}
