//! The operator's report of what each workspace has used and stored, for billing.

use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::WorkspaceService;
use crate::{
    auth::Actor,
    formats::csv_lines,
    model::{
        reason::Reason,
        text::names,
        timestamp::Timestamp,
        validation::{ValidationError, quote, require},
        workspace::usage::BuiltInTool,
    },
    service::{authorize::require_operator, error::Result},
    store::{BillingKey, BillingQuery, StorageDay},
};

const MAX_DAYS: i64 = 400;
const MAX_ROWS: usize = 200_000;

/// The totals of one group. A key that does not apply to the grouping is left out.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BillingRow {
    pub workspace: Option<String>,
    /// The workspace has been deleted since.
    pub deleted: Option<bool>,
    pub day: Option<String>,
    /// Such as `prompt greet`. It is empty for the items of a deleted workspace, which count as one.
    pub item: Option<String>,
    /// The workspace that has the item, which may be a library. It is empty for a built-in tool.
    pub item_of: Option<String>,
    pub uses: i64,
    pub errors: i64,
    /// The different members and users of an outside issuer who used anything.
    pub people: Option<i64>,
    pub tokens: Option<i64>,
    /// The most that was stored. Where a row covers several workspaces, it is the sum of that for each.
    pub stored_bytes: Option<i64>,
}

#[derive(Serialize, JsonSchema)]
pub struct BillingReport {
    /// The first day of the period, in UTC.
    pub from: String,
    /// The last day.
    pub to: String,
    pub items: Vec<BillingRow>,
    #[serde(skip)]
    columns: Vec<&'static str>,
}

/// Reads a request for totals. By default it covers this month, by workspace.
pub fn billing_query(
    from: Option<&str>,
    to: Option<&str>,
    by: Option<&str>,
    workspace: Option<&str>,
) -> std::result::Result<BillingQuery, ValidationError> {
    let (from, until) = Timestamp::period(from, to)?;
    let until = until.unwrap_or(Timestamp::now().start_of_day().plus_days(1));
    let from = from.unwrap_or(until.plus_days(-1).start_of_month());
    require(from < until, "from", "the period must not end before it begins")?;
    require(
        until <= from.plus_days(MAX_DAYS),
        "from",
        format!("ask for at most {MAX_DAYS} days at once"),
    )?;
    let by = by
        .filter(|text| !text.trim().is_empty())
        .unwrap_or("workspace")
        .to_ascii_lowercase();
    let parts = Vec::from_iter(by.split(',').map(str::trim));
    if let Some(part) = parts.iter().find(|part| !["workspace", "item", "day"].contains(part)) {
        return Err(ValidationError::new(
            "by",
            format!("{} is none of workspace, item and day", quote(part)),
        ));
    }
    let workspace = workspace.map(str::trim).filter(|name| !name.is_empty());
    require(
        workspace.is_none_or(names::is_workspace_name),
        "workspace",
        "this is no name of a workspace",
    )?;
    Ok(BillingQuery {
        from,
        until,
        workspace: workspace.map(str::to_owned),
        by_workspace: parts.contains(&"workspace"),
        by_item: parts.contains(&"item"),
        by_day: parts.contains(&"day"),
    })
}

/// Returns the most that one workspace held on each day of the period on which it existed, up to today.
fn daily_peaks(measures: &[StorageDay], query: &BillingQuery, is_deleted: bool) -> Vec<(i64, i64)> {
    let (mut ahead, mut held, mut peaks) = (measures.iter().peekable(), None, Vec::new());
    let last_day = measures
        .last()
        .filter(|_| is_deleted)
        .map_or(Timestamp::now().0, |last| last.day);
    let days = (0..).map(|number| query.from.plus_days(number).0);
    for day in days.take_while(|day| *day < query.until.0 && *day <= last_day) {
        let mut peak = held;
        while let Some(measure) = ahead.next_if(|measure| measure.day <= day) {
            held = Some(measure.last_bytes);
            peak = if measure.day == day {
                peak.max(Some(measure.peak_bytes))
            } else {
                held
            };
        }
        peaks.extend(peak.map(|bytes| (day, bytes)));
    }
    peaks
}

fn require_room(rows: usize) -> Result<()> {
    let why = format!("this has more than {MAX_ROWS} rows; ask for fewer days, or for one workspace");
    Ok(Reason::LimitExceeded.unless(rows <= MAX_ROWS, "by", why)?)
}

impl BillingReport {
    pub fn csv(&self) -> std::io::Result<Vec<u8>> {
        let heading = Vec::from_iter(self.columns.iter().map(|name| (*name).to_owned()));
        let cells = |row: &BillingRow| {
            let json = serde_json::json!(row);
            Vec::from_iter(
                self.columns
                    .iter()
                    .map(|name| crate::model::json::coerce::display(&json[name])),
            )
        };
        csv_lines([heading].into_iter().chain(self.items.iter().map(cells)))
    }
}

impl WorkspaceService {
    pub async fn billing(&self, actor: &Actor, query: &BillingQuery) -> Result<BillingReport> {
        require_operator(actor, "read the use of all workspaces")?;
        let live = HashSet::<String>::from_iter(
            self.store
                .workspaces()
                .await?
                .into_iter()
                .map(|workspace| workspace.name),
        );
        let mut rows = BTreeMap::<(String, i64, String, String), BillingRow>::new();
        let without_item = |key: BillingKey| (key.workspace, key.day, String::new(), String::new());

        let (uses, limit) = (
            self.store.billed_uses(query, MAX_ROWS as i64 + 1).await?,
            MAX_ROWS as i64 + 1,
        );
        require_room(uses.len())?;
        let items = if query.by_item {
            self.store.billed_items(query).await?
        } else {
            Default::default()
        };
        for counted in uses {
            let (item, owner) = match (
                items.get(&counted.key.item_id),
                BuiltInTool::with_id(counted.key.item_id),
            ) {
                (Some([owner, kind, name]), _) => (format!("{kind} {name}"), owner.clone()),
                (None, Some(tool)) => (format!("tool {}", tool.name()), String::new()),
                (None, None) => Default::default(),
            };
            let row = rows
                .entry((counted.key.workspace, counted.key.day, item, owner))
                .or_default();
            (row.uses, row.errors) = (row.uses + counted.first, row.errors + counted.second);
        }
        if !query.by_item {
            for counted in self.store.billed_callers(query, limit).await? {
                let row = rows.entry(without_item(counted.key)).or_default();
                (row.people, row.tokens) = (Some(counted.first), Some(counted.second));
            }
            self.store.measure_storage().await?;
            for measures in self
                .store
                .billed_storage(query)
                .await?
                .chunk_by(|one, other| one.workspace == other.workspace)
            {
                let name = &measures[0].workspace;
                let mut peaks = daily_peaks(measures, query, !live.contains(name));
                if !query.by_day {
                    peaks = Vec::from_iter(peaks.iter().map(|(_, bytes)| (0, *bytes)).max());
                }
                for (day, bytes) in peaks {
                    let workspace = if query.by_workspace {
                        name.clone()
                    } else {
                        String::new()
                    };
                    let row = rows
                        .entry(without_item(BillingKey {
                            workspace,
                            day,
                            item_id: 0,
                        }))
                        .or_default();
                    *row.stored_bytes.get_or_insert(0) += bytes;
                }
                require_room(rows.len())?;
            }
        }

        let counted = |value: Option<i64>| (!query.by_item).then(|| value.unwrap_or(0));
        let labelled = |((workspace, day, item, owner), row): ((String, i64, String, String), BillingRow)| BillingRow {
            deleted: query.by_workspace.then(|| !live.contains(&workspace)),
            workspace: query.by_workspace.then_some(workspace),
            day: query.by_day.then(|| Timestamp(day).date()),
            item: query.by_item.then_some(item),
            item_of: query.by_item.then_some(owner),
            people: counted(row.people),
            tokens: counted(row.tokens),
            stored_bytes: counted(row.stored_bytes),
            ..row
        };
        let columns: [(bool, &[&str]); 5] = [
            (query.by_workspace, &["workspace", "deleted"]),
            (query.by_day, &["day"]),
            (query.by_item, &["item", "itemOf"]),
            (true, &["uses", "errors"]),
            (!query.by_item, &["people", "tokens", "storedBytes"]),
        ];
        Ok(BillingReport {
            from: query.from.date(),
            to: query.until.plus_days(-1).date(),
            items: rows.into_iter().map(labelled).collect(),
            columns: columns
                .into_iter()
                .filter(|(applies, _)| *applies)
                .flat_map(|(_, names)| names)
                .copied()
                .collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_holds_until_the_next_measure_and_ends_with_the_workspace() {
        let query = billing_query(Some("2026-03-02"), Some("2026-03-06"), None, None).unwrap();
        let measure = |date, last_bytes, peak_bytes| StorageDay {
            workspace: "acme".to_owned(),
            day: Timestamp::of_date(date).unwrap().0,
            last_bytes,
            peak_bytes,
        };
        let bytes = |measures: &[StorageDay], is_deleted| {
            Vec::from_iter(
                daily_peaks(measures, &query, is_deleted)
                    .into_iter()
                    .map(|(_, bytes)| bytes),
            )
        };
        assert_eq!(
            bytes(&[measure("2026-02-20", 10, 90), measure("2026-03-04", 5, 7)], false),
            [10, 10, 10, 5, 5]
        );
        assert_eq!(
            bytes(&[measure("2026-03-03", 20, 30), measure("2026-03-05", 0, 20)], true),
            [30, 20, 20]
        );
        assert_eq!(bytes(&[measure("2026-02-20", 0, 90)], true), [0; 0]);
    }
}
