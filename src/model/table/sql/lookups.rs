//! Spells the statements that look into one table: for sample values, for suggestions, and to check keys and links.

use super::{
    from::Joined,
    writer::{Sql, Writer, all_of, numbered},
};
use crate::model::{
    json::parameters::Arguments,
    sql::data_type::DataType,
    table::{
        exposed::ExposedTable,
        query::Test,
        shape::{Hop, TypedColumn},
    },
};

/// A sampled or suggested text is read up to this length, so that a column of long texts costs little.
pub const SAMPLED_CHARS: usize = 120;

/// Writes one statement about the rows of a table.
pub struct TableSql<'a> {
    table: &'a ExposedTable,
    writer: Writer<'a>,
    from: Joined<'a>,
}

impl<'a> TableSql<'a> {
    /// Looks at the rows that this caller may see.
    pub fn for_caller(table: &'a ExposedTable, caller: &'a Arguments) -> Self {
        let mut writer = Writer::new(table.engine, Some(caller));
        let from = writer.rows_of(table);
        Self { table, writer, from }
    }

    /// Looks at every row, whatever the row filter says. What this finds must not be shown to a caller.
    pub fn unfiltered(table: &'a ExposedTable) -> Self {
        let mut writer = Writer::new(table.engine, None);
        let mut from = writer.rows_of(table);
        from.tests.clear();
        Self { table, writer, from }
    }

    fn finish(self, selected: &[String], ending: &str) -> Sql {
        self.writer.finish(&format!(
            "SELECT {} {}{ending}",
            numbered(selected),
            self.from.clauses()
        ))
    }

    fn stored(&self, column: &TypedColumn) -> String {
        self.writer.column(&self.from.alias, column).sql
    }

    /// Returns a column's value, or only the start of it if it is text.
    fn start_of(&self, column: &TypedColumn) -> String {
        let value = self.writer.column(&self.from.alias, column);
        let start = format!("substr({}, 1, {SAMPLED_CHARS})", self.writer.text(&value));
        if !self.table.engine.dialect().enforces_types {
            format!(
                "CASE WHEN typeof({0}) IN ('text', 'blob') THEN substr({0}, 1, {SAMPLED_CHARS}) ELSE {0} END",
                value.sql
            )
        } else if column.data_type.holds_text() {
            start
        } else {
            value.sql
        }
    }

    /// Reads these columns of whichever rows come first.
    pub fn sample(self, columns: &[&TypedColumn], rows: usize) -> Sql {
        let selected = Vec::from_iter(columns.iter().map(|column| self.start_of(column)));
        self.finish(&selected, &format!(" LIMIT {rows}"))
    }

    /// Reads up to `rows` of a column's different values, in no order.
    pub fn distinct(mut self, column: &TypedColumn, rows: usize) -> Sql {
        let start = self.start_of(column);
        self.from.tests.push(format!("{} IS NOT NULL", self.stored(column)));
        let value = if column.data_type.holds_text() {
            self.writer.spell.exact(&start)
        } else {
            start
        };
        self.finish(&[format!("DISTINCT {value}")], &format!(" LIMIT {rows}"))
    }

    /// Reads the first and the last of each column's dates.
    pub fn ranges(self, columns: &[&TypedColumn]) -> Sql {
        let ends = |column: &&TypedColumn| {
            let value = self.writer.column(&self.from.alias, column);
            let date = if self.writer.is_date_in_text(&value) {
                format!("nullif({}, '')", value.sql)
            } else {
                value.sql
            };
            [format!("min({date})"), format!("max({date})")]
        };
        let selected = Vec::from_iter(columns.iter().flat_map(ends));
        self.finish(&selected, "")
    }

    /// Gives a row if some value of the column passes the test.
    pub fn passing(mut self, column: &TypedColumn, test: &Test) -> Sql {
        let test = self.writer.test(&self.writer.column(&self.from.alias, column), test);
        self.from.tests.push(test);
        self.finish(&["1".to_owned()], " LIMIT 1")
    }

    /// Reads a column's different values, first those that hold the most pieces of `wanted`.
    pub fn resembling(mut self, column: &TypedColumn, wanted: &str, rows: usize) -> Sql {
        const PIECES: usize = 6;
        let letters = Vec::from_iter(wanted.chars());
        let width = if letters.len() > 6 { 3 } else { 2 };
        let pieces = letters.windows(width).step_by(letters.len().div_ceil(PIECES).max(1));
        let mut score = Vec::new();
        for piece in pieces {
            let test = self.writer.contains("g.c0", &String::from_iter(piece), false);
            score.push(format!("CASE WHEN {test} THEN 1 ELSE 0 END"));
        }
        let text = self.writer.text(&self.writer.column(&self.from.alias, column));
        let value = self.writer.spell.exact(&format!("substr({text}, 1, {SAMPLED_CHARS})"));
        self.from.tests.push(format!("{} IS NOT NULL", self.stored(column)));
        let different = format!("SELECT DISTINCT {value} AS c0 {}", self.from.clauses());
        let by_score = if score.is_empty() {
            String::new()
        } else {
            format!("{} DESC, ", score.join(" + "))
        };
        let order = format!("{by_score}abs(length(g.c0) - {}), g.c0", letters.len());
        self.writer.finish(&format!(
            "SELECT g.c0 FROM ({different}) AS g ORDER BY {order} LIMIT {rows}"
        ))
    }

    /// Gives a row if the table has more rows than this.
    pub fn longer_than(self, rows: usize) -> Sql {
        self.finish(&["1".to_owned()], &format!(" LIMIT 1 OFFSET {rows}"))
    }

    /// Gives a row if some row has no value in one of these columns.
    pub fn lacking(mut self, columns: &[TypedColumn]) -> Sql {
        let complete = all_of(
            columns
                .iter()
                .map(|column| format!("{} IS NOT NULL", self.stored(column))),
        );
        self.from.tests.push(format!("NOT ({complete})"));
        self.finish(&["1".to_owned()], " LIMIT 1")
    }

    /// Gives a row if two rows agree in all these columns. Rows that the row filter tells apart do not count.
    pub fn repeating(mut self, columns: &[TypedColumn]) -> Sql {
        let present = Vec::from_iter(
            columns
                .iter()
                .map(|column| format!("{} IS NOT NULL", self.stored(column))),
        );
        self.from.tests.extend(present);
        let filters = self.table.shape.filters.iter().filter(|filter| filter.hops.is_empty());
        let all = columns.iter().chain(filters.map(|filter| &filter.column));
        let groups = Vec::from_iter(all.map(|column| match self.writer.column(&self.from.alias, column) {
            value if value.data_type == DataType::Other => self.writer.comparable(&value),
            value => value.sql,
        }));
        self.finish(
            &["1".to_owned()],
            &format!(" GROUP BY {} HAVING count(*) > 1 LIMIT 1", groups.join(", ")),
        )
    }

    /// Gives a row if `hop` could lead to two rows.
    pub fn ambiguous(self, hop: &Hop) -> Sql {
        let keys = Vec::from_iter(hop.pairs.iter().map(|(_, key)| self.stored(key)));
        let present = all_of(keys.iter().map(|key| format!("{key} IS NOT NULL")));
        let from = format!("{} AS {}", hop.table.quoted(self.table.engine), self.from.alias);
        self.writer.finish(&format!(
            "SELECT 1 AS c0 FROM {from} WHERE {present} GROUP BY {} HAVING count(*) > 1 LIMIT 1",
            keys.join(", ")
        ))
    }

    /// Reads, for each of the columns, whether some row has an empty text in it.
    pub fn blanks(self, columns: &[&TypedColumn]) -> Sql {
        let selected = Vec::from_iter(
            columns
                .iter()
                .map(|column| format!("max(CASE WHEN {} = '' THEN 1 ELSE 0 END)", self.stored(column))),
        );
        self.finish(&selected, "")
    }

    /// Reads, for the first rows that have the link's columns filled in, whether `hop` leads to a row.
    pub fn leading(mut self, hop: &Hop, rows: usize) -> Sql {
        let inner = self.writer.alias();
        let other = format!("{} AS {inner}", hop.table.quoted(self.table.engine));
        let leads = self
            .writer
            .has_related(hop, (&self.from.alias, &inner), &other, Vec::new());
        let filled = Vec::from_iter(
            hop.pairs
                .iter()
                .map(|(own, _)| format!("{} IS NOT NULL", self.stored(own))),
        );
        self.from.tests.extend(filled);
        self.finish(
            &[format!("CASE WHEN {leads} THEN 1 ELSE 0 END")],
            &format!(" LIMIT {rows}"),
        )
    }
}
