//! Seeded property tests of `query_table`. `LECTERN_TEST_SEED` chooses other rows and queries.

use serde_json::{Value, json};

use super::{
    evaluation::{Rows, plain},
    generation::{Generator, PEOPLE, SALES, SCHEMA, insert},
    source::{Source, all_rows},
};
use crate::support::Client;

on_every_engine!(
    answers_agree_with_an_evaluation_in_memory,
    nothing_beyond_reach_shows_in_an_answer
);

const QUERIES: usize = 120;
const REGIONS: [i64; 2] = [1, 2];

fn items(is_filtered: bool) -> String {
    let only = |path: &str| {
        if is_filtered {
            format!("{{{path}: caller_regions}}")
        } else {
            "{}".to_owned()
        }
    };
    format!(
        "
        workspace: {{attributes: {{regions: {{type: array, items: {{type: integer}}}}}}}}
        tables:
          - {{name: people, source: db, table: people, label: name, columns: [id, name, region, vip], collections: [open], only: {},
              links: [{{name: boss, columns: [boss_id], to: people, back: team}}]}}
          - {{name: sales, source: db, table: sales, columns: [id, item, amount, units, sold], collections: [open], only: {},
              links: [{{name: person, columns: [person_id], to: people}}]}}",
        only("region"),
        only("person.region"),
    )
}

async fn fill(source: &Source, rows: &Rows) {
    let (people, sales) = (insert("people", &rows.people), insert("sales", &rows.sales));
    source
        .run(&format!("DELETE FROM people; DELETE FROM sales; {people}; {sales}"))
        .await;
}

async fn create(source: &Source, generator: &mut Generator) -> Rows {
    let people = (1..=PEOPLE).map(|id| generator.person(id)).collect();
    let rows = Rows {
        people,
        sales: (1..=SALES).map(|id| generator.sale(id)).collect(),
    };
    source.create(SCHEMA).await;
    fill(source, &rows).await;
    rows
}

async fn answers_agree_with_an_evaluation_in_memory(source: Source) {
    let mut generator = Generator::new();
    let rows = create(&source, &mut generator).await;
    let node = source.app.serve(&[]).await;
    let client = source.app.client(&node, &["--attr", "regions=1,2"]).await;
    let (mut faults, mut answered) = (Vec::new(), 0);
    for (is_filtered, rows) in [(true, rows.of_regions(&REGIONS)), (false, rows)] {
        source.app.import(&items(is_filtered)).await;
        for _ in 0..QUERIES {
            let query = generator.query();
            let as_plain = |rows: Vec<Vec<Value>>| {
                Value::from_iter(rows.iter().map(|row| Value::from_iter(row.iter().map(plain))))
            };
            let (got, wanted) = (as_plain(all_rows(&client, &query).await), as_plain(rows.answer(&query)));
            answered += usize::from(wanted != json!([]));
            faults.extend((got != wanted).then(|| format!("{query}\nwanted {wanted}\n   got {got}")));
        }
    }
    assert!(
        faults.is_empty(),
        "{} wrong, such as:\n{}",
        faults.len(),
        faults[..faults.len().min(3)].join("\n\n")
    );
    assert!(answered > QUERIES, "only {answered} queries had rows");
}

/// Returns all that the caller is told, apart from the cursors, which are encrypted afresh each time.
async fn transcript(client: &Client, queries: &[Value]) -> Vec<Value> {
    let mut told = vec![
        client.list("tools").await,
        client.list("resources").await,
        client.call("describe_tables", json!({})).await,
        client.call("describe_tables", json!({"search": "remark"})).await,
    ];
    for id in 1..=PEOPLE + 2 {
        told.push(client.text_at(&format!("db://people/{id}")).await.into());
    }
    let completion =
        json!({"ref": {"type": "ref/resource", "uri": "db://sales/{id}"}, "argument": {"name": "id", "value": ""}});
    told.push(client.ask("completion/complete", completion).await);
    for query in queries {
        let mut result = client.call("query_table", query.clone()).await;
        if let Some(cursor) = result["structuredContent"]["nextCursor"].as_str() {
            result = serde_json::from_str(&result.to_string().replace(cursor, "")).unwrap();
        }
        told.push(result);
    }
    told
}

async fn nothing_beyond_reach_shows_in_an_answer(source: Source) {
    let mut generator = Generator::new();
    let rows = create(&source, &mut generator).await;
    let (node, _unlimited) = source.app.start(&items(true)).await;
    let client = source
        .app
        .client(&node, &["--attr", "regions=1,2", "--collection", "open"])
        .await;
    let mut queries = Vec::from_iter((0..QUERIES / 2).map(|_| generator.query()));
    for column in ["name", "boss.name", "remark", "remarks.remark"] {
        queries.push(json!({"table": "people", "where": [{"column": column, "op": "=", "value": "Zebra"}]}));
    }
    // This overflows for region 3 alone.
    let overflowing = |region: &str| format!("({region} - 1) * ({region} - 2) * 9000000000000000000");
    for (table, region) in [
        ("people", "region"),
        ("people", "boss.region"),
        ("sales", "person.region"),
    ] {
        queries.push(json!({"table": table, "where": [{"column": overflowing(region), "op": "=", "value": 0}]}));
    }
    queries.extend([
        json!({"table": "people", "search": "Zebra"}),
        json!({"table": "remarks"}),
    ]);
    let before = transcript(&client, &queries).await;
    assert!(json!(before).to_string().contains("The nearest values"));

    // Every row of others is replaced, with a name that the queries look for, and so is the hidden column of the caller's.
    let mut changed = rows.of_regions(&REGIONS);
    let is_free = |rows: &[Value], id: i64| rows.iter().all(|row| row["id"] != id);
    let others = Vec::from_iter((1..=PEOPLE + 2).filter(|id| is_free(&changed.people, *id)));
    changed
        .people
        .iter_mut()
        .for_each(|person| person["remark"] = "Zebra".into());
    for id in &others {
        let mut person = generator.person(*id);
        (person["region"], person["name"]) = (3.into(), "Zebra".into());
        changed.people.push(person);
    }
    for (id, person) in (1..=2 * SALES).zip(others.iter().cycle()) {
        if is_free(&changed.sales, id) {
            let mut sale = generator.sale(id);
            (sale["person_id"], sale["item"]) = ((*person).into(), "Zebra".into());
            changed.sales.push(sale);
        }
    }
    fill(&source, &changed).await;
    let hidden = "tables: [{name: remarks, source: db, table: people, collections: [closed], links: [{name: of, columns: [id], to: people}]}]";
    source.app.import(hidden).await;
    for (was, is) in before.iter().zip(transcript(&client, &queries).await) {
        assert_eq!(*was, is);
    }

    let without_a_value = source.app.client(&node, &["--collection", "open"]).await;
    for table in ["people", "sales"] {
        assert!(all_rows(&without_a_value, &json!({"table": table})).await.is_empty());
    }
    let of_the_others = source
        .app
        .client(&node, &["--attr", "regions=3", "--collection", "open"])
        .await;
    assert_eq!(
        all_rows(&of_the_others, &json!({"table": "people", "search": "Zebra"}))
            .await
            .len(),
        others.len()
    );
}
