//! Tests that everyday questions, and everyday mistakes, get the same answer on every engine.

use serde_json::{Value, json};

use super::source::{Source, all_rows, query, yaml};

on_every_engine!(
    questions_get_their_answers,
    mistakes_say_how_to_put_them_right,
    a_repeated_key_inflates_no_sum,
    a_day_is_that_of_the_source,
    one_date_less_another_gives_days,
);

pub const SHOP: &str = "
    CREATE TABLE staff (id int PRIMARY KEY, name varchar(20), boss_id int, salary int, FOREIGN KEY (boss_id) REFERENCES staff (id));
    CREATE TABLE cafes (id int PRIMARY KEY, name varchar(30), city varchar(20), rep_id int, api_token varchar(9),
        FOREIGN KEY (rep_id) REFERENCES staff (id));
    CREATE TABLE teas (sku varchar(9) PRIMARY KEY, title varchar(30), price decimal(6, 2), organic boolean);
    CREATE TABLE orders (id int PRIMARY KEY, cafe_id int, placed MOMENT, FOREIGN KEY (cafe_id) REFERENCES cafes (id));
    CREATE TABLE order_lines (order_id int NOT NULL, sku varchar(9) NOT NULL, quantity int, PRIMARY KEY (order_id, sku),
        FOREIGN KEY (order_id) REFERENCES orders (id), FOREIGN KEY (sku) REFERENCES teas (sku));
    INSERT INTO staff VALUES (1, 'Ada', NULL, 90), (2, 'Bo', 1, 50), (3, 'Cy', 1, 40);
    INSERT INTO cafes VALUES (1, 'Blue Door', 'Zürich', 2, 'k'), (2, 'Чайная', 'İzmir', 3, 'k'), (3, 'O''Hara''s', NULL, 2, 'k'),
        (4, 'Door to Door', 'zürich', NULL, 'k');
    INSERT INTO teas VALUES ('A', '100% Assam', 0.10, true), ('B', 'Earl_Grey', 0.20, false), ('C', 'Earl Grey', 7.00, NULL);
    INSERT INTO orders VALUES (1, 1, '2024-03-31 23:59:10'), (2, 1, '2024-04-01 00:00:00'), (3, 2, '2024-12-30 12:00:00'),
        (4, NULL, NULL);
    INSERT INTO order_lines VALUES (1, 'A', 1), (1, 'B', 1), (2, 'A', 3), (3, 'B', 0), (4, 'A', 7)";

pub const TABLES: &str = "
    tables:
      - {name: staff, source: db, table: staff, columns: [id, name], links: [{name: boss, columns: [boss_id], to: staff, back: team}]}
      - {name: cafes, source: db, table: cafes, label: name}
      - {name: teas, source: db, table: teas, label: title}
      - {name: orders, source: db, table: orders}
      - {name: lines, source: db, table: order_lines}";

/// Each entry is a query, and the values of its rows.
const ANSWERS: &str = r#"
- [{table: cafes, limit: 3}, [[1, Blue Door, Zürich, 2], [2, Чайная, İzmir, 3], [3, "O'Hara's", null, 2], [4, Door to Door, zürich, null]]]
- [{table: CAFES, columns: [Name, REP.boss.name], where: [{column: id, op: ">=", value: "3"}]}, [["O'Hara's", Ada], [Door to Door, null]]]
- [{table: cafes, columns: [id], where: [{column: city, op: "=", value: Zürich}]}, [[1]]]
- [{table: cafes, columns: [id], where: [{column: city, op: "=", value: "Zürich "}]}, []]
- [{table: cafes, columns: [id], where: [{column: city, op: "!=", value: Zürich}]}, [[2], [3], [4]]]
- [{table: cafes, columns: [id], where: [{column: city, op: starts_with, value: ZÜR}]}, [[1], [4]]]
- [{table: cafes, columns: [id], where: [{column: city, op: contains, value: zur}]}, []]
- [{table: cafes, columns: [id], any: [{column: name, op: contains, value: ЧАЙ}, {column: city, op: is_null}]}, [[2], [3]]]
- [{table: cafes, columns: [id], where: [{column: name, op: in, value: ["O'Hara's", "x' OR '1'='1"]}]}, [[3]]]
- [{table: cafes, columns: [id], where: [{column: city, op: starts_with, value: izm}]}, [[2]]]
- [{table: cafes, columns: [id], where: [{column: orders, op: none, where: [{column: id, op: "=", value: 2.99}]}]}, [[1], [2], [3], [4]]]
- [{table: cafes, columns: [id], search: zürich BLUE}, [[1]]]
- [{table: cafes, columns: [id], where: [{column: orders, op: none}]}, [[3], [4]]]
- [{table: cafes, columns: [id], where: [{column: orders, op: some, where: [{column: placed, op: "=", value: 2024-Q4}]}]}, [[2]]]
- [{table: cafes, group_by: [city], measures: [{fn: count, as: cafes}]}, [[Zürich, 1], [zürich, 1], [İzmir, 1], [null, 1]]]
- [{table: staff, columns: [name], where: [{column: team, op: some}]}, [[Ada]]]
- [{table: teas, columns: [title], where: [{column: title, op: contains, value: "%"}]}, [[100% Assam]]]
- [{table: teas, columns: [title, organic], where: [{column: title, op: contains, value: l_g}]}, [[Earl_Grey, false]]]
- [{table: teas, columns: [sku], where: [{column: organic, op: "!=", value: true}]}, [[B], [C]]]
- [{table: teas, where: [{column: price, op: "<", value: 1}], measures: [{fn: sum, column: price, as: all}]}, [[0.3]]]
- [{table: orders, columns: [id], where: [{column: placed, op: "<=", value: 2024-03-31}]}, [[1]]]
- [{table: orders, columns: [id], where: [{column: placed, op: ">", value: "2024-03-31T23:59:10"}]}, [[2], [3]]]
- [{table: orders, columns: [id], order_by: [-placed], limit: 1}, [[3], [2], [1], [4]]]
- [{table: orders, group_by: ["placed:week"], measures: [{fn: count, as: orders}]}, [[2024-W13, 1], [2024-W14, 1], [2025-W01, 1], [null, 1]]]
- - {table: lines, group_by: [order.cafe.rep.name], measures: [{fn: sum, column: quantity * teas.price, as: sold}], order_by: [-sold]}
  - [[null, 0.7], [Bo, 0.6], [Cy, 0]]
- [{table: lines, measures: [{fn: avg, column: quantity / 2, as: half}, {fn: count, column: 1 / quantity, as: some}]}, [[1.2, 4]]]
- [{table: lines, group_by: [sku], measures: [{fn: count_distinct, column: order.cafe_id, as: cafes}], having: [{column: cafes, op: ">", value: 1}]}, [[B, 2]]]
- - {table: lines, group_by: [sku], measures: [{fn: sum, column: quantity, as: units}, {fn: count, as: lines}, {column: units / lines, as: each}], order_by: [each]}
  - [[B, 1, 2, 0.5], [A, 11, 3, 3.66666666666667]]
- - {table: lines, group_by: [sku], measures: [{fn: sum, column: quantity, as: units}, {fn: count, as: lines}], having: [{column: units - lines, op: "<", value: 0}]}
  - [[B, 1, 2, -1]]
- [{table: lines, columns: [quantity * teas.price], order_by: [-quantity * teas.price], limit: 2}, [[0.7], [0.3], [0.2], [0.1], [0]]]
- [{table: lines, columns: [order_id, sku], limit: 2}, [[1, A], [1, B], [2, A], [3, B], [4, A]]]
- [{table: lines, where: [{column: quantity, op: ">", value: 99}], measures: [{fn: count, as: lines}, {fn: sum, column: quantity, as: all}]}, [[0, null]]]
"#;

/// Makes 0 and 0.0 alike, which JSON does not tell apart either.
fn as_floats(rows: Vec<Vec<Value>>) -> Vec<Vec<Value>> {
    let float = |value: Value| value.as_f64().map_or(value, Value::from);
    rows.into_iter()
        .map(|row| row.into_iter().map(float).collect())
        .collect()
}

async fn questions_get_their_answers(source: Source) {
    let (_node, client) = source.start(SHOP, TABLES).await;
    for (asked, rows) in serde_json::from_value::<Vec<(Value, _)>>(yaml(ANSWERS)).unwrap() {
        assert_eq!(as_floats(all_rows(&client, &asked).await), as_floats(rows), "{asked}");
    }
    assert_holds!(client.call("query_table", json!({"table": "teas", "columns": ["price"], "limit": 1})).await, {
        "structuredContent": {"rows": [{"price": 0.1}], "count": 1, "total": 3, "truncated": true},
        "content": [{"type": "text"}, {"type": "resource_link", "uri": "db://teas/A", "title": "100% Assam"}],
    });
}

/// Each entry is a query, and a part of its error.
const MISTAKES: &str = r#"
- [{table: cafe}, Did you mean cafes]
- [{table: cafes, columns: [citty]}, Did you mean city]
- [{table: cafes, columns: [api_token]}, has no column]
- [{table: cafes, where: [{column: rep.salary, op: ">", value: 1}]}, has no column]
- [{table: staff, order_by: [salary]}, has no column]
- [{table: staff, group_by: [boss_id]}, has no column]
- [{table: staff, measures: [{fn: sum, column: id + salary, as: all}]}, has no column]
- [{table: cafes, columns: [orders.id]}, query the table orders]
- [{table: cafes, columns: ['name" FROM cafes --']}, has no column]
- [{table: teas, where: [{column: price, op: contains, value: "1"}]}, Use one of]
- [{table: teas, where: [{column: price, op: ">", value: cheap}]}, Give a number]
- [{table: teas, measures: [{fn: sum, column: title, as: all}]}, needs numbers]
- [{table: teas, measures: [{fn: sum, column: "sleep(1)", as: all}]}, There are no functions]
- [{table: lines, where: [{column: quantity, op: ">", value: order.id}]}, '"quantity - order.id"']
- [{table: lines, group_by: [quantity * 2]}, takes no arithmetic]
- [{table: lines, measures: [{fn: count, as: lines}, {column: quantity / lines, as: each}]}, "There are: lines"]
- [{table: teas, filter: []}, has no key]
- [{table: orders, where: [{column: placed, op: "=", value: 31/03/2024}]}, "2024-03-31"]
- [{table: orders, cursor: nonsense}, start without one]
- [{table: staff, columns: [boss.boss.boss.boss.boss.name]}, at most 4 links]
"#;

async fn mistakes_say_how_to_put_them_right(source: Source) {
    let (_node, client) = source.start(SHOP, TABLES).await;
    let test = |op: &str, value: Value| json!({"column": "id", "op": op, "value": value});
    let first = query(&client, &json!({"table": "cafes", "limit": 1})).await.unwrap();
    let more = [
        (
            json!({"table": "cafes", "where": vec![test("=", json!(1)); 51]}),
            "at most 50",
        ),
        (
            json!({"table": "cafes", "where": [test("in", (0..501).collect())]}),
            "at most 500",
        ),
        (
            json!({"table": "cafes", "order_by": ["name"], "cursor": first["nextCursor"]}),
            "another query",
        ),
    ];
    let mistakes: Vec<(Value, String)> = serde_json::from_value(yaml(MISTAKES)).unwrap();
    for (asked, expected) in mistakes
        .into_iter()
        .chain(more.map(|(asked, expected)| (asked, expected.to_owned())))
    {
        let error = query(&client, &asked).await.unwrap_err();
        assert!(error.contains(&expected), "{asked}: {error}");
    }
    let long = json!({"table": "cafes", "where": [{"column": "name", "op": "contains", "value": "a".repeat(1500)}]});
    assert_holds!(query(&client, &long).await.unwrap(), {"total": 0});
    let with_a_null = yaml("{table: cafes, measures: [{fn: sum, column: id * (1 + rep_id), as: all}]}");
    assert_holds!(query(&client, &with_a_null).await.unwrap(), {"rows": [{"all": 20}], "notes": ["~rep_id is NULL in 1 of the rows"]});
    let misspelt = yaml("{table: orders, where: [{column: cafe.name, op: '=', value: blue dor}]}");
    assert_holds!(query(&client, &misspelt).await.unwrap(), {"rows": [], "total": 0, "notes": ["~[\"Blue Door\""]});
}

async fn a_repeated_key_inflates_no_sum(source: Source) {
    let sql = "CREATE TABLE rates (code varchar(9), rate int); CREATE TABLE sales (id int PRIMARY KEY, code varchar(9), amount int);
        INSERT INTO rates VALUES ('a', 1), ('b', 2); INSERT INTO sales VALUES (1, 'a', 10), (2, 'b', 20)";
    let items = "tables: [{name: rates, source: db, table: rates, key: [code]},
      {name: sales, source: db, table: sales, links: [{name: rate, columns: [code], to: rates}]}]";
    let (_node, client) = source.start(sql, items).await;
    source.run("INSERT INTO rates VALUES ('b', 3)").await;
    let asked = yaml("{table: sales, group_by: [rate.rate], measures: [{fn: sum, column: amount, as: sold}]}");
    assert_eq!(json!(all_rows(&client, &asked).await), json!([[1, 10], [null, 20]]));
}

/// The test servers are 5 hours 45 minutes ahead of UTC, so half past midnight is still the day before in UTC.
async fn a_day_is_that_of_the_source(source: Source) {
    let zoned = source
        .database
        .as_ref()
        .map_or("datetime", |database| database.pick("timestamptz", "timestamp"));
    let zone = source
        .database
        .as_ref()
        .map_or("", |database| database.pick("SET timezone = 'Asia/Kathmandu';", ""));
    let sql = format!( "{zone} CREATE TABLE calls (id int PRIMARY KEY, began {zoned} NULL, noted varchar(30));
         INSERT INTO calls VALUES (1, '2024-03-31 23:30:00', '2024-03-31T23:30:00'), (2, '2024-04-01 00:30:00', '2024-04-01')"
    );
    let (_node, client) = source
        .start(&sql, "tables: [{name: calls, source: db, table: calls}]")
        .await;
    for column in ["began", "noted"] {
        let by_month = json!({"table": "calls", "group_by": [format!("{column}:month")]});
        assert_eq!(
            json!(all_rows(&client, &by_month).await),
            json!([["2024-03"], ["2024-04"]])
        );
        let on_a_day = json!({"table": "calls", "columns": ["id"], "where": [{"column": column, "op": "=", "value": "2024-03-31"}]});
        assert_eq!(json!(all_rows(&client, &on_a_day).await), json!([[1]]));
    }
}

async fn one_date_less_another_gives_days(source: Source) {
    let sql = "CREATE TABLE parcels (id int PRIMARY KEY, due date, sent MOMENT, noted varchar(30));
        INSERT INTO parcels VALUES (1, '2024-02-28', '2024-03-01 12:00:00', '2024-03-01T18:00:00'), (2, '2024-03-02', '2024-03-01 00:00:00', '2024-03-01'),
          (3, '2024-03-02', NULL, NULL)";
    let (_node, client) = source
        .start(sql, "tables: [{name: parcels, source: db, table: parcels}]")
        .await;
    source.run("UPDATE parcels SET noted = 'lost' WHERE id = 3").await;
    let late = yaml("{table: parcels, columns: [id], where: [{column: sent - due, op: '>', value: 0}]}");
    assert_eq!(all_rows(&client, &late).await, [[1]]);
    let usual = yaml(
        "{table: parcels, measures: [{fn: avg, column: sent - due, as: days}, {fn: avg, column: (noted - sent) * 24, as: hours}]}",
    );
    assert_eq!(as_floats(all_rows(&client, &usual).await), [[0.75, 3.0]]);
}
