//! Evaluates the generated queries in memory, as plainly as it can be done. It shares no code with Lectern.

use std::cmp::Ordering;

use serde_json::Value;

use super::generation::MOMENTS;

#[derive(Clone)]
pub struct Rows {
    pub people: Vec<Value>,
    pub sales: Vec<Value>,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Rounds away the noise of floats, and writes a moment with a space.
pub fn plain(value: &Value) -> Value {
    match value {
        Value::Number(number) => ((number.as_f64().unwrap() * 1e9).round() / 1e9 + 0.0).into(),
        Value::String(text) if text.starts_with("202") => text.replace('T', " ").into(),
        other => other.clone(),
    }
}

fn compare(one: &Value, other: &Value) -> Ordering {
    let key = |value: &Value| {
        (
            plain(value).as_f64(),
            value.as_str().map(str::to_owned),
            value.as_bool(),
        )
    };
    key(one).partial_cmp(&key(other)).unwrap()
}

fn period(moment: &str, unit: &str) -> String {
    match unit {
        "year" => moment[..4].to_owned(),
        "quarter" => format!("{}-Q{}", &moment[..4], moment[5..7].parse::<u32>().unwrap().div_ceil(3)),
        "month" => moment[..7].to_owned(),
        "week" => MOMENTS.iter().find(|(known, _)| *known == moment).unwrap().1.to_owned(),
        "day" => moment[..10].to_owned(),
        _ => moment.to_owned(),
    }
}

/// Compares a value with what a condition gives. Beside a period, a moment counts as its own period of that length.
fn against(value: &Value, given: &Value) -> Ordering {
    let (Some(moment), Some(given)) = (value.as_str().filter(|text| text.starts_with("202")), given.as_str()) else {
        return compare(value, given);
    };
    let unit = match given.len() {
        4 => "year",
        7 if given.contains('Q') => "quarter",
        7 => "month",
        8 => "week",
        10 => "day",
        _ => "moment",
    };
    period(moment, unit).as_str().cmp(given)
}

fn passes(value: &Value, condition: &Value) -> bool {
    let (op, given) = (text(&condition["op"]), &condition["value"]);
    if value.is_null() {
        return ["is_null", "!=", "not_in"].contains(&op);
    }
    match op {
        "is_null" | "not_null" => op == "not_null",
        "in" | "not_in" => list(given).iter().any(|one| against(value, one).is_eq()) == (op == "in"),
        "contains" => text(value).to_lowercase().contains(&text(given).to_lowercase()),
        "starts_with" => text(value).to_lowercase().starts_with(&text(given).to_lowercase()),
        "!=" => against(value, given).is_ne(),
        _ => op.contains(match against(value, given) {
            Ordering::Less => '<',
            Ordering::Equal => '=',
            Ordering::Greater => '>',
        }),
    }
}

/// Sorts by these keys, each with whether it descends. NULL comes last both ways.
fn sort<T>(rows: &mut [T], keys: impl Fn(&T) -> Vec<(Value, bool)>) {
    rows.sort_by(|one, other| {
        let order =
            |((one, descends), (other, _)): ((Value, bool), (Value, bool))| match (one.is_null(), other.is_null()) {
                (false, false) if descends => compare(&other, &one),
                (false, false) => compare(&one, &other),
                (one, other) => one.cmp(&other),
            };
        keys(one)
            .into_iter()
            .zip(keys(other))
            .map(order)
            .fold(Ordering::Equal, Ordering::then)
    });
}

impl Rows {
    /// Keeps the people of these regions, and their sales.
    pub fn of_regions(&self, regions: &[i64]) -> Self {
        let mut own = self.clone();
        own.people
            .retain(|person| regions.iter().any(|region| person["region"] == *region));
        own.sales
            .retain(|sale| own.people.iter().any(|person| person["id"] == sale["person_id"]));
        own
    }

    fn at(&self, row: &Value, path: &str) -> Value {
        if let Some((path, unit)) = path.split_once(':') {
            return self.at(row, path).as_str().map(|moment| period(moment, unit)).into();
        }
        let Some((link, rest)) = path.split_once('.') else {
            return row[path].clone();
        };
        let person = self
            .people
            .iter()
            .find(|person| person["id"] == row[format!("{link}_id")]);
        person.map_or(Value::Null, |person| self.at(person, rest))
    }

    fn holds(&self, row: &Value, condition: &Value) -> bool {
        let (column, op) = (text(&condition["column"]), text(&condition["op"]));
        if !["some", "none"].contains(&op) {
            return passes(&self.computed(row, column), condition);
        }
        let id = self.at(
            row,
            if column.starts_with("person.") {
                "person.id"
            } else {
                "id"
            },
        );
        let (others, link) = if column.ends_with("sales") {
            (&self.sales, "person_id")
        } else {
            (&self.people, "boss_id")
        };
        let fits = |other: &Value| {
            !id.is_null() && other[link] == id && list(&condition["where"]).iter().all(|inner| self.holds(other, inner))
        };
        others.iter().any(fits) == (op == "some")
    }

    fn computed(&self, row: &Value, written: &str) -> Value {
        let [left, sign, right] = Vec::from_iter(written.split(' '))[..] else {
            return self.at(row, written);
        };
        let number = |word: &str| word.parse().ok().or_else(|| self.at(row, word).as_f64());
        let result = number(left)
            .zip(number(right))
            .map(|(left, right): (f64, f64)| match sign {
                "+" => left + right,
                "-" => left - right,
                "*" => left * right,
                _ => left / right,
            });
        result.filter(|result| result.is_finite()).into()
    }

    fn measured(&self, rows: &[&Value], measure: &Value) -> Value {
        let values = rows.iter().map(|row| self.computed(row, text(&measure["column"])));
        let mut values = Vec::from_iter(values.filter(|value| !value.is_null()));
        values.sort_by(compare);
        let sum: f64 = values.iter().filter_map(Value::as_f64).sum();
        match text(&measure["fn"]) {
            "count" => values.len().into(),
            "count_distinct" => values.chunk_by(|one, other| compare(one, other).is_eq()).count().into(),
            _ if values.is_empty() => Value::Null,
            "sum" => sum.into(),
            "avg" => (sum / values.len() as f64).into(),
            "min" => values[0].clone(),
            _ => values[values.len() - 1].clone(),
        }
    }

    pub fn answer(&self, query: &Value) -> Vec<Vec<Value>> {
        let (all, searched) = if query["table"] == "people" {
            (&self.people, "name")
        } else {
            (&self.sales, "item")
        };
        let matches = |row: &&Value| {
            list(&query["where"]).iter().all(|condition| self.holds(row, condition))
                && query
                    .get("any")
                    .is_none_or(|any| list(any).iter().any(|condition| self.holds(row, condition)))
                && query
                    .get("search")
                    .is_none_or(|word| passes(&row[searched], &serde_json::json!({"op": "contains", "value": word})))
        };
        let mut rows = Vec::from_iter(all.iter().filter(matches));
        let order = Vec::from_iter(
            list(&query["order_by"])
                .iter()
                .map(|term| (text(term).trim_start_matches('-'), text(term).starts_with('-'))),
        );
        let shown =
            |row: &Value, paths: &Value| Vec::from_iter(list(paths).iter().map(|path| self.at(row, text(path))));
        if query.get("measures").is_none() {
            sort(&mut rows, |row| {
                order
                    .iter()
                    .map(|(path, descends)| (self.at(row, path), *descends))
                    .collect()
            });
            return rows.into_iter().map(|row| shown(row, &query["columns"])).collect();
        }

        let group_of = |row: &Value| shown(row, &query["group_by"]);
        sort(&mut rows, |row| {
            group_of(row).into_iter().map(|value| (value, false)).collect()
        });
        let groups = match list(&query["group_by"]) {
            [] => vec![&rows[..]],
            _ => rows.chunk_by(|one, other| group_of(one) == group_of(other)).collect(),
        };
        let summary = |rows: &[&Value]| {
            let measures = list(&query["measures"])
                .iter()
                .map(|measure| self.measured(rows, measure));
            Vec::from_iter(
                rows.first()
                    .map(|row| group_of(row))
                    .into_iter()
                    .flatten()
                    .chain(measures),
            )
        };
        let names = Vec::from_iter(list(&query["group_by"]).iter().map(text).chain(["first", "second"]));
        let named = |row: &[Value], name: &str| row[names.iter().position(|known| *known == name).unwrap()].clone();
        let mut answer = Vec::from_iter(groups.into_iter().map(summary));
        answer.retain(|row| {
            list(&query["having"])
                .iter()
                .all(|condition| passes(&named(row, "first"), condition))
        });
        sort(&mut answer, |row| {
            order
                .iter()
                .map(|(name, descends)| (named(row, name), *descends))
                .collect()
        });
        answer
    }
}
