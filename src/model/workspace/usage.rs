//! Usage counters: how often something was used, how often it failed and how long it took.

use std::{iter::Sum, ops::AddAssign, time::Duration};

/// Counts and timings of uses. They hold nothing of the requests or responses themselves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub uses: i64,
    pub errors: i64,
    pub total_micros: i64,
    pub slowest_micros: i64,
}

impl Usage {
    pub fn once(took: Duration, failed: bool) -> Self {
        let micros = u32::try_from(took.as_micros()).unwrap_or(u32::MAX).into();
        Self {
            uses: 1,
            errors: failed.into(),
            total_micros: micros,
            slowest_micros: micros,
        }
    }

    pub fn mean_micros(&self) -> i64 {
        self.total_micros / self.uses.max(1)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.uses += other.uses;
        self.errors += other.errors;
        self.total_micros += other.total_micros;
        self.slowest_micros = self.slowest_micros.max(other.slowest_micros);
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}

/// Why a use failed. Only this is recorded of an error, since its message could hold what was asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum UseFault {
    /// The values that came with the request were missing or did not fit.
    Arguments,
    /// The person did not agree when they were asked.
    Declined,
    /// No row has the address that was read.
    NoRow,
    /// The query failed, or what the item includes could not be read.
    Content,
}

impl UseFault {
    pub const ALL: [Self; 4] = [Self::Arguments, Self::Declined, Self::NoRow, Self::Content];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Arguments => "arguments",
            Self::Declined => "declined",
            Self::NoRow => "no row",
            Self::Content => "content",
        }
    }
}
