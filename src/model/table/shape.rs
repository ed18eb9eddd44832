//! What a source said about a table when its item was saved. It is stored with the version.

use serde::{Deserialize, Serialize};

use crate::model::sql::{
    data_type::{DataType, Family},
    engine::Engine,
    table::{ForeignKey, ROW_NUMBER, Table, TableName},
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableShape {
    pub name: TableName,
    /// Every column, whether or not apps see it. The row number is one too, where the table has that.
    pub columns: Vec<TypedColumn>,
    pub unique: Vec<Vec<String>>,
    pub foreign_keys: Vec<ForeignKey>,
    pub has_row_numbers: bool,
    pub filters: Vec<RowFilter>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TypedColumn {
    pub name: String,
    pub data_type: DataType,
    /// The type before a sample corrected it, by which a later change in the database is noticed.
    pub declared: DataType,
    pub nullable: bool,
    pub is_scanned: bool,
    /// The column is not one of text, but held an empty text when its item was saved. That counts as NULL.
    pub has_blanks: bool,
}

/// One entry of `only`. It names the database's own tables, so it holds whatever becomes of other items.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowFilter {
    pub hops: Vec<Hop>,
    pub column: TypedColumn,
    /// The `KEY` of `caller_KEY`.
    pub caller_key: String,
}

/// A step from a row to the rows of another table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hop {
    pub table: TableName,
    /// Each column of this side, with the column of the other that must equal it.
    pub pairs: Vec<(TypedColumn, TypedColumn)>,
    /// The database makes sure that the step leads to one row at most.
    pub is_unique: bool,
    /// The step starts from the key, and leads to the rows that refer to it.
    pub is_reversed: bool,
}

impl TableShape {
    pub fn of(table: &Table, engine: Engine) -> Self {
        let has_row_numbers = table.has_row_numbers(engine);
        let typed = |name: &str, data_type, nullable, is_scanned| TypedColumn {
            name: name.to_owned(),
            data_type,
            declared: data_type,
            nullable,
            is_scanned,
            has_blanks: false,
        };
        let mut columns = Vec::from_iter(table.columns.iter().map(|column| {
            let data_type = engine.dialect().expressions.data_type(&column.declared);
            typed(&column.name, data_type, column.nullable, column.is_scanned)
        }));
        let mut unique = table.unique.clone();
        if has_row_numbers {
            columns.push(typed(ROW_NUMBER, DataType::Integer, false, false));
            unique.push(vec![ROW_NUMBER.to_owned()]);
        }
        Self {
            name: table.full_name(),
            columns,
            unique,
            foreign_keys: table.foreign_keys.clone(),
            has_row_numbers,
            filters: Vec::new(),
        }
    }

    /// Stops counting on unique keys. The next edition of an upload may have none.
    pub fn forget_constraints(&mut self) {
        self.unique.retain(|set| *set == [ROW_NUMBER]);
        for hop in self.filters.iter_mut().flat_map(|filter| &mut filter.hops) {
            hop.is_unique = false;
        }
    }

    pub fn column(&self, name: &str) -> Option<&TypedColumn> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// Whether the database makes sure that no two rows agree in these columns, unless one is NULL.
    pub fn keeps_unique(&self, columns: &[String]) -> bool {
        self.unique
            .iter()
            .any(|set| set.iter().all(|name| columns.contains(name)))
    }

    /// Pairs `columns` with the columns of `other` that a foreign key leads them to, or else with `key`.
    pub fn hop(&self, columns: &[String], other: &Self, key: &[String]) -> Option<Hop> {
        let mut foreign_keys = self.foreign_keys.iter();
        let declared = foreign_keys.find(|foreign| foreign.table == other.name && foreign.columns == columns);
        let targets = declared.map_or(key, |foreign| &foreign.targets);
        if targets.is_empty() || targets.len() != columns.len() {
            return None;
        }
        let pair = |(own, target): (&String, &String)| Some((self.column(own)?.clone(), other.column(target)?.clone()));
        Some(Hop {
            table: other.name.clone(),
            is_unique: other.keeps_unique(targets),
            is_reversed: false,
            pairs: columns.iter().zip(targets).map(pair).collect::<Option<_>>()?,
        })
    }

    /// Whether answers that count on this shape are still right for the table as it is `now`.
    pub fn still_fits<'a>(&self, now: &Self, mut used: impl Iterator<Item = &'a str>) -> bool {
        let fits = |old: &TypedColumn, new: &TypedColumn| {
            let is_number = |column: &TypedColumn| column.declared.family() == Family::Number;
            old.declared == new.declared || (is_number(old) && is_number(new))
        };
        self.unique.iter().all(|set| now.keeps_unique(set))
            && used.all(|name| {
                self.column(name)
                    .zip(now.column(name))
                    .is_none_or(|(old, new)| fits(old, new))
            })
    }
}
