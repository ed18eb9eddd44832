//! Tests uploading spreadsheets and SQLite files as sources.

use serde_json::{Value, json};

use crate::support::{App, Client, Engine};

on_both_stores!(
    every_node_gets_the_newest_file,
    a_sqlite_file_is_read_only,
    the_preview_asks_and_warns
);

const ALL: &str = "tools: [{name: all, source: db, sql: SELECT * FROM db}]";
const CLEAN: &str = "Code,Name,Unit Price (EUR),In stock,Since\n007,\"Café, crème\",1234.5,1200,2021-03-19\n010,Straße,0.25,,2021-01-02\n";

fn clean_rows() -> Value {
    json!([
        {"code": "007", "name": "Café, crème", "unit_price_eur": 1234.5, "in_stock": 1200, "since": "2021-03-19"},
        {"code": "010", "name": "Straße", "unit_price_eur": 0.25, "in_stock": null, "since": "2021-01-02"},
    ])
}

async fn rows(client: &Client) -> Value {
    let result = client.call("all", json!({})).await;
    result["structuredContent"].get("rows").unwrap_or(&result).clone()
}

#[tokio::test]
async fn files_as_people_save_them_read_alike() {
    let app = App::new(Engine::Sqlite).await;
    app.upload(CLEAN, &[]).await.unwrap();
    let (_node, client) = app.start(ALL).await;
    let german = "CODE;NAME;Unit price [EUR];in_stock;Since\r\n007;Café, crème;1.234,50 €;1.200;19.03.2021\r\n010;Straße;0,25 €;-;02.01.21\r\n";
    let american = "Code\tName\tUnit price EUR\tIn stock\tSince\n=\"007\"\t Café, crème \t1,234.50\t1,200\t3/19/2021\n010\tStraße\t.25\tN/A\tJan 2, 2021";
    let spellings: [Vec<u8>; 10] = [
        CLEAN.into(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.replace('\n', ",,\n,,,,,,\n\n").into(),
        format!("Price list,,,,\nExported:,2021-04-01\n\n{CLEAN}Total,,1234.75,1200,\n\nPrices include tax").into(),
        format!("sep=;\n{german}").into(),
        encoding_rs::WINDOWS_1252.encode(german).0.into(),
        format!("\u{feff}{american}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        include_bytes!("../../files/Prices.xlsx").into(),
        include_bytes!("../../files/Prices.ods").into(),
    ];
    for (number, bytes) in spellings.iter().enumerate() {
        let printed = app.upload(bytes, &[]).await.unwrap();
        assert_eq!(rows(&client).await, clean_rows(), "{number}: {printed}");
    }
    let printed = app.upload(&spellings[8], &[]).await.unwrap();
    assert!(
        printed.contains("opening_hours (day TEXT, opens TEXT, changed DATE): 1 rows")
            && printed.contains("\"Working\" is hidden"),
        "{printed}"
    );
}

#[tokio::test]
async fn nothing_is_guessed_that_could_be_wrong() {
    let app = App::new(Engine::Sqlite).await;
    app.upload("a\n1", &[]).await.unwrap();
    let (_node, client) = app
        .start(r#"resources: [{name: all, uri: "db://all", source: db, returns: rows, sql: SELECT * FROM db}]"#)
        .await;
    let read: [(&str, &[&str], Value); 12] = [
        (
            "placed\n45370",
            &["--type", "placed=date"],
            json!([{"placed": "2024-03-19"}]),
        ),
        ("a,b\n-,(kg)\nx,2", &[], json!([{"a": "x", "b": 2}])),
        (
            "day\n01/02/2031",
            &["--dates", "day-first"],
            json!([{"day": "2031-02-01"}]),
        ),
        (
            "day\n01/02/2031",
            &["--dates", "month-first"],
            json!([{"day": "2031-01-02"}]),
        ),
        (
            "a,b\n01/02/2031,13/02/2031",
            &[],
            json!([{"a": "2031-02-01", "b": "2031-02-13"}]),
        ),
        ("a;b\n1.234;x", &["--decimal", "comma"], json!([{"a": 1234, "b": "x"}])),
        ("price\n1,5\n2,5", &[], json!([{"price": 1.5}, {"price": 2.5}])),
        (
            "a,b\n1,+4412345678\nmany,12345678901234567890",
            &[],
            json!([{"a": "1", "b": "+4412345678"}, {"a": "many", "b": "12345678901234567890"}]),
        ),
        (
            ",Name,name,名前,\"; DROP\"\nr,s,t,u,v",
            &[],
            json!([{"column_1": "r", "name": "s", "name_2": "t", "名前": "u", "drop": "v"}]),
        ),
        (
            "Region,2030,2031\nNorth,1,2",
            &[],
            json!([{"region": "North", "2030": 1, "2031": 2}]),
        ),
        ("a,b\nc,d\ne,f", &["--header-row", "2"], json!([{"c": "e", "d": "f"}])),
        (
            "zip,note\n12345,\"two\r\nlines\"",
            &["--type", "zip=text"],
            json!([{"zip": "12345", "note": "two\nlines"}]),
        ),
    ];
    for (file, flags, expected) in read {
        app.upload(file, flags).await.unwrap();
        assert_eq!(
            serde_json::from_str::<Value>(&client.text_at("db://all").await.unwrap()).unwrap()["rows"],
            expected,
            "{file}"
        );
    }
    assert!(
        app.upload("zip\n54321", &[]).await.unwrap().contains("zip TEXT"),
        "a chosen type is remembered"
    );

    let workbook = include_bytes!("../../files/Prices.xlsx");
    let refused: [(&[u8], &[&str], &str); 13] = [
        (
            b"n,day\r\n\r\n1,01/02/2031",
            &[],
            "\"01/02/2031\" in row 3 could have the day or the month first. Say which with --dates",
        ),
        (b"a;b\n1.234;x", &[], "--decimal"),
        (
            b"a\n1\n2.5",
            &["--type", "a=integer"],
            "\"2.5\" in row 3 is not a whole number",
        ),
        (b"a\n1", &["--type", "b=text"], "the columns are: a"),
        (b"a,b\n1,2\n3,4,5\n6,7", &[], "row 3 has 3 cells"),
        (b"a,b\n1,\"open\n2,x\n", &[], "row 2 is never closed"),
        (b"1,2\n3,4", &[], "headings"),
        (b"", &[], "empty"),
        (b"\n , \n", &[], "nothing in it"),
        (include_bytes!("../../files/teapot.png"), &[], "not text"),
        (&workbook[..900], &[], "damaged"),
        (b"SQLite format 3\0 and no more", &[], "damaged"),
        (workbook, &["--max-upload-bytes", "1024"], "limit of 1 KiB"),
    ];
    for (file, flags, cause) in refused {
        let outcome = app.upload(file, flags).await;
        assert!(
            outcome.as_ref().is_err_and(|printed| printed.contains(cause)),
            "{cause}: {outcome:?}"
        );
    }
    assert!(client.text_at("db://all").await.unwrap().contains("54321"));
}

#[tokio::test]
async fn the_headings_are_found_or_asked_for() {
    let app = App::new(Engine::Sqlite).await;
    let cases: [(&[u8], &str); 20] = [
        (
            b"name,email,\nAnn,a@x.org,\nBob,b@x.org,call back\nCy,c@x.org,left",
            "(name TEXT, email TEXT, column_3 TEXT): 3 rows",
        ),
        (
            b",2022,2023\nNorth,1,2\nSouth,3,4",
            "(column_1 TEXT, 2022 INTEGER, 2023 INTEGER): 2 rows",
        ),
        (
            b"shop,1,2,3\nNorth,5,2,9",
            "(shop TEXT, 1 INTEGER, 2 INTEGER, 3 INTEGER): 1 rows",
        ),
        (b",name\n0,Ann\n1,Bob", "(column_1 INTEGER, name TEXT): 2 rows"),
        (
            b"a,b,c,d\nx,,,\ny,,,\nz,,q,\nw,,,",
            "(a TEXT, b TEXT, c TEXT, d TEXT): 4 rows",
        ),
        (b"fruit\napple\npear\n\nplum\nfig", "(fruit TEXT): 4 rows"),
        (b"Things to buy\n\nfruit\napple\npear", "(fruit TEXT): 2 rows"),
        (b"name\nSmith, John\nDoe, Jane", "(name TEXT): 2 rows"),
        (
            b"Our staff\nname,city\nAnn,Oslo\nBob,Rome",
            "(name TEXT, city TEXT): 2 rows",
        ),
        (
            b"Account:,12345678\nPeriod:,March\nDate,Amount\n2024-03-01,5",
            "(date DATE, amount INTEGER): 1 rows",
        ),
        (
            b"Account,12345678\nPeriod,March\n\nDate,Amount\n2024-03-01,5",
            "(date DATE, amount INTEGER): 1 rows",
        ),
        (
            b"Exported by,Ann\nid,name,city\n1,Bob,Oslo",
            "(id INTEGER, name TEXT, city TEXT): 1 rows",
        ),
        (b"name,age\nAnn,unknown\nBob,5\nCy,6", "(name TEXT, age TEXT): 3 rows"),
        (
            b"host,ip,day\na,192.168.100.200,24-03-15",
            "(host TEXT, ip TEXT, day TEXT): 1 rows",
        ),
        (
            b"item,price\nTea,\xa35\nCake,\xa33",
            "(item TEXT, price INTEGER): 2 rows",
        ),
        (
            b"\xe8\xec\xff,\xe3\xee\xf0\xee\xe4\n\xc0\xed\xed\xe0,\xcc\xee\xf1\xea\xe2\xe0",
            "(имя TEXT, город TEXT): 1 rows",
        ),
        (
            b"id,name\n1,Ann\n2,Smith, John\n3,Doe, Jane\n4,Bob",
            "row 3 has 3 cells",
        ),
        (b"1,Ann,5\n2,Bob,6", "with --header-row"),
        (b"Ann,1990\nBob,1985", "with --header-row"),
        (
            b"Exported by,Ann\nname,city,team\nBob,Oslo,Blue",
            "either could be the headings",
        ),
    ];
    for (file, expected) in cases {
        let (Ok(printed) | Err(printed)) = app.upload(file, &[]).await;
        assert!(
            printed.contains(expected),
            "{}: {printed}",
            String::from_utf8_lossy(file)
        );
    }
    let workbook = include_bytes!("../../files/Prices.xlsx");
    let printed = app
        .upload(workbook, &["--header-row", "3", "--header-row", "Opening Hours=9"])
        .await
        .unwrap();
    assert!(
        printed.contains("since DATE): 2 rows") && printed.contains("opening_hours is left out"),
        "{printed}"
    );
}

async fn every_node_gets_the_newest_file(app: App) {
    // The file is large enough for the store to split it into several parts.
    let many: String = (0..3000).map(|n| format!("{n},{}\n", "x".repeat(900))).collect();
    app.upload(format!("id,filler\n{many}"), &[]).await.unwrap();
    let (_node, client) = app
        .start("tools: [{name: all, source: db, cacheMs: 60000, sql: SELECT max(id) AS last FROM db}]")
        .await;
    std::fs::remove_dir_all(app.path("data/uploads")).unwrap();
    assert_eq!(rows(&client).await, json!([{"last": 2999}]));

    assert!(!app.upload("id\n7", &[]).await.unwrap().contains("warning"));
    assert_eq!(rows(&client).await, json!([{"last": 7}]));
    assert!(
        app.upload("key\n8", &[])
            .await
            .unwrap()
            .contains(r#"This breaks the tool "all". It reads the column "id""#)
    );
    assert!(
        app.refused(&["source", "set", "db", "sqlite:upload.csv", "--workspace", "demo"])
            .await
            .contains("url")
    );
}

async fn a_sqlite_file_is_read_only(app: App) {
    app.on_source("PRAGMA journal_mode = WAL; CREATE TABLE db (a); INSERT INTO db VALUES (1)");
    app.upload(std::fs::read(app.path("source.db")).unwrap(), &[])
        .await
        .unwrap();
    let (_node, client) = app.start(ALL).await;
    assert_eq!(rows(&client).await, json!([{"a": 1}]));
    assert!(
        app.import_refused("tools: [{name: t, source: db, writes: true, sql: DELETE FROM db}]")
            .await
            .contains("writable")
    );

    app.on_source("CREATE TABLE change_counter (a); CREATE TABLE workspace_names (a)");
    assert!(
        app.upload(std::fs::read(app.path("source.db")).unwrap(), &[])
            .await
            .unwrap_err()
            .contains("Lectern store")
    );
}

async fn the_preview_asks_and_warns(app: App) {
    let (first, second) = (app.serve(&[]).await, app.serve(&[]).await);
    let editor = app.member(&first, "editor", &[]).await;
    let file = b"Zip,Day,Note\n12345,01/02/2031,<b>bold</b>";
    let asked = editor
        .upload(&editor.open("/w/demo/data").await, "Upload", "DB.csv", file)
        .await;
    assert_eq!(asked.texts("td"), ["12345", "01/02/2031", "<b>bold</b>"]);
    let editor = editor.at(&second);
    let unanswered = editor.press(&asked, "Save", &[]).await;
    assert!(unanswered.text("#field-dates-error").contains("day or the month first"));
    assert!(
        editor
            .press(&asked, "Save", &[("type.note", "date")])
            .await
            .text("[role=alert]")
            .contains("is not a date")
    );
    let saved = editor
        .press(&unanswered, "Save", &[("dates", "day-first"), ("type.zip", "text")])
        .await;
    assert_eq!(saved.texts("#outcome td"), ["12345", "2031-02-01", "<b>bold</b>"]);

    let (_node, client) = app
        .start("tools: [{name: all, source: db, sql: 'SELECT zip, day FROM db'}]")
        .await;
    let other = editor
        .upload(&editor.open("/w/demo/data").await, "Upload", "other.csv", b"Zip\n1")
        .await;
    let warned = editor.press(&other, "Save", &[("name", "db")]).await;
    assert!(warned.text("#concerns").contains(r#"It reads the column "day""#));
    assert_eq!(rows(&client).await, json!([{"zip": "12345", "day": "2031-02-01"}]));
    assert_eq!(warned.value("type.zip"), "text");
    editor.press(&warned, "Replace anyway", &[]).await;
    assert_holds!(rows(&client).await, {"isError": true});

    app.run(&["workspace", "create", "other"]).await;
    app.run(&[
        "user",
        "create",
        "o@example.test",
        "--password-stdin",
        "--workspace",
        "other",
        "--role",
        "owner",
    ])
    .await;
    let outsider = crate::support::Visitor::signed_in(&first, "o@example.test", "correct horse").await;
    let borrowed = [("name", "x"), ("staged", &asked.value("staged"))];
    assert!(
        outsider
            .post("/w/other/data/upload", &borrowed)
            .await
            .text("[role=alert]")
            .contains("choose it again")
    );
}
