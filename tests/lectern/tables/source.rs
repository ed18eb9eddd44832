//! A source of any engine, and asking its tables.

use serde_json::{Value, json};

use crate::support::{App, Client, Database, Engine, Node};

/// An installation whose source `db` is on a server, or else a SQLite file.
pub struct Source {
    pub app: App,
    pub database: Option<Database>,
}

impl Source {
    pub async fn new(database: Option<Database>) -> Self {
        Self {
            app: App::new(Engine::Sqlite).await,
            database,
        }
    }

    /// Runs standard SQL, in which `MOMENT` is a timestamp without a zone and `BYTES` is a few bytes.
    pub async fn run(&self, sql: &str) {
        let spelt = |moment, bytes| sql.replace("MOMENT", moment).replace("BYTES", bytes);
        match &self.database {
            None => self.app.on_source(&spelt("datetime", "blob")),
            Some(database) if database.is_postgres => database.run(&spelt("timestamp", "bytea")).await,
            Some(database) => {
                let sql = spelt("datetime", "varbinary(4)");
                database
                    .run(&format!("SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'; {sql}"))
                    .await;
            }
        }
    }

    pub async fn create(&self, sql: &str) {
        self.run(sql).await;
        match &self.database {
            Some(database) => drop(self.app.connect(database.url.as_str()).await),
            None => self.app.add_source("", &[]).await,
        }
    }

    pub async fn start(&self, sql: &str, items: &str) -> (Node, Client) {
        self.create(sql).await;
        self.app.start(items).await
    }
}

pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// Returns the result of `query_table`, or its error.
pub async fn query(client: &Client, arguments: &Value) -> Result<Value, String> {
    let mut result = client.call("query_table", arguments.clone()).await;
    match result["isError"] == true {
        true => Err(result["content"][0]["text"].as_str().unwrap().to_owned()),
        false => Ok(result["structuredContent"].take()),
    }
}

/// Returns the values of each row, from every page. Each page's `total` must be their number.
pub async fn all_rows(client: &Client, arguments: &Value) -> Vec<Vec<Value>> {
    let (mut arguments, mut rows, mut totals) = (arguments.clone(), Vec::new(), Vec::new());
    loop {
        let page = query(client, &arguments)
            .await
            .unwrap_or_else(|error| panic!("{arguments}: {error}"));
        let values = |row: &Value| Vec::from_iter(row.as_object().unwrap().values().cloned());
        rows.extend(page["rows"].as_array().unwrap().iter().map(values));
        totals.push(page["total"].clone());
        match page.get("nextCursor") {
            Some(cursor) => arguments["cursor"] = cursor.clone(),
            None => break,
        }
    }
    assert!(
        totals.iter().all(|total| *total == json!(rows.len())),
        "{arguments}: {totals:?} for {} rows",
        rows.len()
    );
    rows
}
