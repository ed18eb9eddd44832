//! Usage counters: how often something was used, how often it failed and how long it took.

use std::sync::Arc;
use std::{iter::Sum, ops::AddAssign, time::Duration};

use crate::model::{WorkspaceId, auth::rights::Identity, timestamp::Timestamp};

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

/// The key under which uses are counted until they are written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ItemUse {
    pub workspace: WorkspaceId,
    pub day: Timestamp,
    /// It is the id of the item, or of a `BuiltInTool`.
    pub item: i64,
    pub version: i64,
    pub caller: Identity,
    /// The name that the app gave itself.
    pub app: Option<Arc<str>>,
    pub fault: Option<UseFault>,
}

/// A tool that is no item, and whose calls are not uses of one either.
#[derive(Clone, Copy)]
pub enum BuiltInTool {
    Search = -1,
    DescribeTables = -2,
}

impl BuiltInTool {
    pub fn with_id(id: i64) -> Option<Self> {
        [Self::Search, Self::DescribeTables]
            .into_iter()
            .find(|tool| *tool as i64 == id)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Search => "search",
            Self::DescribeTables => "describe_tables",
        }
    }
}
