//! Random rows and random queries for the property tests.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

pub const SCHEMA: &str = "
    CREATE TABLE people (id int PRIMARY KEY, name varchar(30), region int, boss_id int, vip boolean, remark varchar(30));
    CREATE TABLE sales (id int PRIMARY KEY, person_id int, item varchar(30), amount decimal(8, 2), units int, sold MOMENT)";

const TEXTS: [&str; 14] = [
    "Äpfel",
    "äpfel",
    "apfel",
    "apfel ",
    "50%",
    "a_b",
    "aXb",
    "ΣΟΦΊΑ",
    "σοφία",
    "Жук",
    "жук",
    "O'Neil",
    "a\\b",
    "",
];
const PIECES: [&str; 10] = ["ÄPF", "apf", "%", "_", "a_", "Σοφ", "ЖУ", "'", "\\", "EL"];
/// Each moment has its ISO week beside it, so that the evaluation needs no calendar.
pub const MOMENTS: [(&str, &str); 8] = [
    ("2020-12-31 10:00:00", "2020-W53"),
    ("2021-01-03 23:59:59", "2020-W53"),
    ("2021-01-04 00:00:00", "2021-W01"),
    ("2024-02-29 12:30:00", "2024-W09"),
    ("2024-03-31 00:00:00", "2024-W13"),
    ("2024-03-31 23:59:59", "2024-W13"),
    ("2024-04-01 00:00:00", "2024-W14"),
    ("2024-12-30 08:00:00", "2025-W01"),
];
const PERIODS: [&str; 8] = [
    "2021",
    "2024",
    "2024-Q1",
    "2024-03",
    "2020-W53",
    "2024-W13",
    "2024-03-31",
    "2021-01-03",
];
pub const PEOPLE: i64 = 16;
pub const SALES: i64 = 40;

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Text,
    Number,
    Flag,
    Moment,
}

const OF_PEOPLE: [(&str, Type); 7] = [
    ("id", Type::Number),
    ("name", Type::Text),
    ("region", Type::Number),
    ("vip", Type::Flag),
    ("boss.name", Type::Text),
    ("boss.region", Type::Number),
    ("boss.boss.vip", Type::Flag),
];
const OF_SALES: [(&str, Type); 9] = [
    ("id", Type::Number),
    ("item", Type::Text),
    ("amount", Type::Number),
    ("units", Type::Number),
    ("sold", Type::Moment),
    ("person.name", Type::Text),
    ("person.vip", Type::Flag),
    ("person.boss.name", Type::Text),
    ("person.boss.region", Type::Number),
];

pub struct Generator(StdRng);

/// Writes rows as one statement.
pub fn insert(table: &str, rows: &[Value]) -> String {
    let literal = |value: &Value| {
        value
            .as_str()
            .map_or(value.to_string(), |text| format!("'{}'", text.replace('\'', "''")))
    };
    let tuple = |row: &Value| {
        format!(
            "({})",
            Vec::from_iter(row.as_object().unwrap().values().map(literal)).join(", ")
        )
    };
    format!(
        "INSERT INTO {table} VALUES {}",
        Vec::from_iter(rows.iter().map(tuple)).join(", ")
    )
}

impl Generator {
    pub fn new() -> Self {
        Self(StdRng::seed_from_u64(
            std::env::var("LECTERN_TEST_SEED").map_or(1, |seed| seed.parse().unwrap()),
        ))
    }

    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options.choose(&mut self.0).unwrap().clone()
    }

    fn some<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.0.random_range(0..=most)).map(|_| make(self)).collect()
    }

    fn or_null(&mut self, make: impl FnOnce(&mut Self) -> Value) -> Value {
        if self.0.random_bool(0.15) {
            Value::Null
        } else {
            make(self)
        }
    }

    /// A boss beyond `PEOPLE` does not exist, so that some links lead nowhere.
    pub fn person(&mut self, id: i64) -> Value {
        json!({
            "id": id,
            "name": self.or_null(|own| own.pick(&TEXTS).into()),
            "region": self.or_null(|own| own.0.random_range(1..=3).into()),
            "boss_id": self.or_null(|own| own.0.random_range(1..=PEOPLE + 2).into()),
            "vip": self.or_null(|own| own.0.random_bool(0.5).into()),
            "remark": self.pick(&TEXTS),
        })
    }

    pub fn sale(&mut self, id: i64) -> Value {
        json!({
            "id": id,
            "person_id": self.or_null(|own| own.0.random_range(1..=PEOPLE + 2).into()),
            "item": self.or_null(|own| own.pick(&TEXTS).into()),
            "amount": self.or_null(|own| own.pick(&[0.1, 0.2, 0.3, 0.7, 1.0, 2.0, -1.1, 19.99]).into()),
            "units": self.or_null(|own| own.0.random_range(0..=3).into()),
            "sold": self.or_null(|own| own.pick(&MOMENTS).0.into()),
        })
    }

    fn paths(table: &str) -> &'static [(&'static str, Type)] {
        if table == "people" { &OF_PEOPLE } else { &OF_SALES }
    }

    fn value(&mut self, kind: Type) -> Value {
        match kind {
            Type::Text => self.pick(&[&TEXTS[..], &["Apfel", "Zebra"]].concat()).into(),
            Type::Number => self.pick(&[0.0, 0.3, 1.0, 2.0, 2.5, 3.0, 9.0, 19.99]).into(),
            Type::Flag => self.0.random_bool(0.5).into(),
            Type::Moment if self.0.random_bool(0.3) => self.pick(&MOMENTS).0.into(),
            Type::Moment => self.pick(&PERIODS).into(),
        }
    }

    fn test(&mut self, column: &str, kind: Type) -> Value {
        let ops = [
            "=",
            "!=",
            "in",
            "not_in",
            "is_null",
            "not_null",
            "<",
            "<=",
            ">",
            ">=",
            "contains",
            "starts_with",
        ];
        let op = self.pick(match kind {
            Type::Text => &ops,
            Type::Number | Type::Moment => &ops[..10],
            Type::Flag => &ops[..6],
        });
        let value = match op {
            "is_null" | "not_null" => return json!({"column": column, "op": op}),
            "in" | "not_in" => json!([self.value(kind), self.value(kind)]),
            "contains" | "starts_with" => self.pick(&PIECES).into(),
            _ => self.value(kind),
        };
        json!({"column": column, "op": op, "value": value})
    }

    fn arithmetic(&mut self, table: &str) -> &'static str {
        let of_sales = [
            "amount",
            "amount * units",
            "amount + 0.1",
            "amount / units",
            "units / 4",
            "amount - person.region",
        ];
        self.pick(if table == "sales" {
            &of_sales
        } else {
            &["region / 2", "id - boss.region"]
        })
    }

    fn condition(&mut self, table: &str, may_nest: bool) -> Value {
        if may_nest && self.0.random_bool(0.2) {
            let (link, other) = self.pick(&[("sales", "sales"), ("team", "people")]);
            let column = if table == "sales" {
                format!("person.{link}")
            } else {
                link.to_owned()
            };
            let conditions = self.some(2, |own| own.condition(other, false));
            return json!({"column": column, "op": self.pick(&["some", "none"]), "where": conditions});
        }
        if self.0.random_bool(0.15) {
            let column = self.arithmetic(table);
            return self.test(column, Type::Number);
        }
        let (column, kind) = self.pick(Self::paths(table));
        self.test(column, kind)
    }

    fn measure(&mut self, table: &str, name: &str) -> (Value, Type) {
        let function = self.pick(&["count", "count_distinct", "sum", "avg", "min", "max"]);
        let (mut column, mut kind) = self.pick(Self::paths(table));
        let needs_number = ["sum", "avg"].contains(&function) && kind != Type::Number;
        if needs_number || kind == Type::Flag || self.0.random_bool(0.3) {
            (column, kind) = (self.arithmetic(table), Type::Number);
        }
        let kind = if ["min", "max"].contains(&function) {
            kind
        } else {
            Type::Number
        };
        (json!({"fn": function, "column": column, "as": name}), kind)
    }

    pub fn query(&mut self) -> Value {
        let table = self.pick(&["people", "sales", "sales"]);
        let mut query = json!({
            "table": table,
            "where": self.some(2, |own| own.condition(table, true)),
            "limit": self.pick(&[3, 7, 50]),
        });
        if self.0.random_bool(0.25) {
            query["any"] = json!([self.condition(table, true), self.condition(table, true)]);
        }
        if self.0.random_bool(0.1) {
            query["search"] = self.pick(&PIECES).into();
        }
        let sortable = if self.0.random_bool(0.5) {
            let mut groups = self.some(2, |own| match own.pick(Self::paths(table)) {
                (path, Type::Moment) => format!("{path}:{}", own.pick(&["year", "quarter", "month", "week", "day"])),
                (path, _) => path.to_owned(),
            });
            groups.dedup();
            let ((first, kind), (second, _)) = (self.measure(table, "first"), self.measure(table, "second"));
            (query["group_by"], query["measures"]) = (json!(groups), json!([first, second]));
            if self.0.random_bool(0.3) {
                query["having"] = json!([self.test("first", kind)]);
            }
            [groups, vec!["first".to_owned(), "second".to_owned()]].concat()
        } else {
            query["columns"] = json!(["id", self.pick(&Self::paths(table)[1..]).0]);
            Self::paths(table).iter().map(|(path, _)| (*path).to_owned()).collect()
        };
        query["order_by"] = self
            .some(2, |own| format!("{}{}", own.pick(&["", "-"]), own.pick(&sortable)))
            .into();
        query
    }
}
