//! Tests that the rows read from a spreadsheet hold the values that its author sees.

use serde_json::{Value, json};

use crate::support::{
    App, Client, Engine, Node,
    files::{Workbook, relationships, zip},
};

struct Sheets {
    app: App,
    _node: Node,
    client: Client,
}

impl Sheets {
    async fn new() -> Self {
        let app = App::new(Engine::Sqlite).await;
        app.upload("a\n1", &[]).await.unwrap();
        let (_node, client) = app
            .start(r#"resources: [{name: all, uri: "db://all", source: db, returns: rows, sql: SELECT * FROM db}]"#)
            .await;
        Self { app, _node, client }
    }

    /// Uploads a file. Returns its rows, and what the command printed.
    async fn rows(&self, file: impl AsRef<[u8]>, flags: &[&str]) -> (Value, String) {
        let printed = self.app.upload(file, flags).await.unwrap();
        (
            serde_json::from_str::<Value>(&self.client.text_at("db://all").await.unwrap()).unwrap()["rows"].take(),
            printed,
        )
    }

    /// Uploads a file. Returns the values of its column `v`, and what the command printed.
    async fn values(&self, file: impl AsRef<[u8]>, flags: &[&str]) -> (Value, String) {
        let (rows, printed) = self.rows(file, flags).await;
        (
            rows.as_array().unwrap().iter().map(|row| row["v"].clone()).collect(),
            printed,
        )
    }
}

fn csv(values: &[&str]) -> String {
    values
        .iter()
        .fold("id,v\n".to_owned(), |file, value| format!("{file}x,\"{value}\"\n"))
}

fn xlsx(values: &[&str], settings: &str) -> Vec<u8> {
    let rows = Vec::from_iter([["id", "v"]].into_iter().chain(values.iter().map(|value| ["x", value])));
    Workbook {
        rows: &Vec::from_iter(rows.iter().map(|row| &row[..])),
        settings,
        ..Workbook::default()
    }
    .xlsx()
}

#[tokio::test]
async fn typed_values_keep_their_meaning() {
    let sheets = Sheets::new().await;
    let cases: [(&[&str], &[&str], Value, &str); 19] = [
        (
            &[
                "2026-03-01 10:00 +1:00",
                "2026-03-01 10:00 +5:30",
                "2026-03-01 10:00 -2",
                "2026-03-01 9:00 PM UTC+530",
            ],
            &[],
            json!([
                "2026-03-01T09:00:00Z",
                "2026-03-01T04:30:00Z",
                "2026-03-01T12:00:00Z",
                "2026-03-01T15:30:00Z"
            ]),
            "",
        ),
        (&["2026-03-02 14:00-15:00"], &[], json!(["2026-03-02 14:00-15:00"]), ""),
        (
            &["2026-03-02 09:00-10:00"],
            &[],
            json!(["2026-03-02 09:00-10:00"]),
            "span of time or in a zone",
        ),
        (
            &["2026-03-02 09:00:00-10:00", "2026-03-02 09:00:00,25Z"],
            &[],
            json!(["2026-03-02T19:00:00Z", "2026-03-02T09:00:00.25Z"]),
            "",
        ),
        (&["26/03/15"], &["--dates", "year-first"], json!(["2026-03-15"]), ""),
        (&["26/03/15", "26/02/1"], &[], json!(["2026-03-15", "2026-02-01"]), ""),
        (
            &["26/03/15", "01/02/2016"],
            &[],
            json!(["2015-03-26", "2016-02-01"]),
            "",
        ),
        (
            &["3 Mar 88", "3 Mar 49"],
            &[],
            json!(["3 Mar 88", "3 Mar 49"]),
            "this century or the last",
        ),
        (
            &["3 Mar 88", "3 Mar 31", "3 Mar 2049"],
            &[],
            json!(["1988-03-03", "2031-03-03", "2049-03-03"]),
            "",
        ),
        (
            &["4.1", "4.2", "4.10"],
            &[],
            json!(["4.1", "4.2", "4.10"]),
            "\"4.10\" in row 4",
        ),
        (
            &["4,1", "4,2", "4,10"],
            &["--decimal", "comma"],
            json!(["4,1", "4,2", "4,10"]),
            "\"4,10\" in row 4",
        ),
        (
            &["2026-03-02 9:00 AM-10:00"],
            &[],
            json!(["2026-03-02 9:00 AM-10:00"]),
            "span of time",
        ),
        (
            &["4.9", "4.10", "4.11"],
            &[],
            json!(["4.9", "4.10", "4.11"]),
            "numbering",
        ),
        (&["4.10", "2.50", "4.10"], &[], json!([4.1, 2.5, 4.1]), ""),
        (&["2,2", "2"], &["--decimal", "point"], json!(["2,2", "2"]), ""),
        (&["2,2", "1.234,5"], &[], json!([2.2, 1234.5]), ""),
        (
            &["900719925474099.31", "2.50"],
            &[],
            json!(["900719925474099.31", "2.50"]),
            "",
        ),
        (
            &["9007199254740993", "0.5"],
            &[],
            json!(["9007199254740993", "0.5"]),
            "",
        ),
        (
            &["Main St 4, Flat 2\nOslo, 0150"],
            &[],
            json!(["Main St 4, Flat 2\nOslo, 0150"]),
            "",
        ),
    ];
    for (values, flags, expected, note) in cases {
        let (read, printed) = sheets.values(csv(values), flags).await;
        assert!(
            read == expected && printed.contains(note),
            "{values:?}: {read} {printed}"
        );
    }
    let refused = [
        (
            csv(&["26/03/15"]),
            "\"26/03/15\" in row 2 could have the day or the year first",
        ),
        (csv(&["2,2", "2"]), "\"2,2\" in row 2 could be a list or a fraction"),
        (
            "id,item,n\n1,\"Hose,5\n2,Rake,6\n3,Nail 7\",8\n".into(),
            "quotation mark in row 2",
        ),
        (
            "id;item;n\n1;\"Hose;5\n2;7\" nail;6\n3;Rake;8\n".into(),
            "quotation mark in row 2",
        ),
        (
            "id,item\n1,\"Hose\n2,\"Rake, long\"\n3,Nail\n".into(),
            "quotation mark in row 2",
        ),
    ];
    // Use a new installation, because the source above remembers its date and decimal formats.
    let fresh = App::new(Engine::Sqlite).await;
    for (file, cause) in refused {
        let outcome = fresh.upload(&file, &[]).await;
        assert!(
            outcome.as_ref().is_err_and(|printed| printed.contains(cause)),
            "{file}: {outcome:?}"
        );
    }
}

#[tokio::test]
async fn a_format_keeps_what_it_adds_to_a_number() {
    let sheets = Sheets::new().await;
    let cases: [(&[&str], Value); 15] = [
        (&["23.987999999999996", "0.30000000000000004"], json!([23.988, 0.3])),
        (
            &[r#"42|"INV-"00000"#, r#"123456|"INV-"00000"#],
            json!(["INV-00042", "INV-123456"]),
        ),
        (&[r#"42|"INV-"General"#], json!(["INV-42"])),
        (&[r#"2.5|General" kg""#, r#"2|General" g""#], json!(["2.5 kg", "2 g"])),
        (&["4.1|0.0", "4.2", "4.1|0.00"], json!(["4.1", "4.2", "4.10"])),
        (&["4.1|0.00", "4.25|0.00", "4.1|0.00"], json!([4.1, 4.25, 4.1])),
        (&["501|00000;@", "12345|00000;@"], json!(["00501", "12345"])),
        (
            &[r"5551234567|[<=9999999]###\-####;\(###\)\ ###\-####"],
            json!(["(555) 123-4567"]),
        ),
        (&["20|[$€-407]#,##0.00", "20|[$¥-411]#,##0"], json!(["€20.00", "¥20"])),
        (&[r#"2|0" kg""#, r#"2|0" g""#], json!(["2 kg", "2 g"])),
        (
            &[
                r#"1234.567|_($* #,##0.00_);_($* (#,##0.00);_($* "-"??_)"#,
                r#"-5|_($* #,##0.00_);_($* (#,##0.00)"#,
                r#"0|0;0;"-""#,
            ],
            json!([1234.567, -5, 0]),
        ),
        (
            &["0.125|0.0%", "12000|0.00E+00", "1.5|# ?/?"],
            json!([0.125, 12000, 1.5]),
        ),
        (&[r#"12345|#,##0,"K""#], json!([12345])),
        (
            &["0.000720486111111111|mm:ss.00", "1.5000028935185185|[h]:mm:ss.00"],
            json!(["00:01:02.25", "36:00:00.25"]),
        ),
        (
            &["46082.5000028935|yyyy-mm-dd hh:mm:ss.00"],
            json!(["2026-03-01T12:00:00.25"]),
        ),
    ];
    for (values, expected) in cases {
        assert_eq!(sheets.values(xlsx(values, ""), &[]).await.0, expected, "{values:?}");
    }
    let from_1904 = xlsx(&["44620"], r#"<workbookPr date1904="1"/>"#);
    assert_eq!(
        sheets.values(from_1904, &["--type", "db.v=date"]).await.0,
        json!(["2026-03-01"])
    );
}

#[tokio::test]
async fn a_formula_without_a_value_is_refused() {
    let sheets = Sheets::new().await;
    for file in [
        xlsx(&["<f>2*3</f><v/>"], ""),
        xlsx(&["<f>2*3</f><v>0</v>"], r#"<calcPr fullCalcOnLoad="1"/>"#),
    ] {
        assert!(
            sheets
                .app
                .upload(file, &[])
                .await
                .unwrap_err()
                .contains("the formula in B2 was saved without its value")
        );
    }
    assert_eq!(
        sheets.values(xlsx(&["<f>1-1</f><v>0</v>"], ""), &[]).await.0,
        json!([0])
    );
    let rows: &[&[&str]] = &[&["id", "v"], &["x", "2"], &["Total", "<f>SUM(B2)</f>"]];
    assert_eq!(
        sheets
            .values(
                Workbook {
                    rows,
                    ..Workbook::default()
                }
                .xlsx(),
                &[]
            )
            .await
            .0,
        json!([2])
    );
}

/// The files are one workbook, saved by LibreOffice in each format. Its third row and fourth column are hidden.
#[tokio::test]
async fn every_format_hides_merges_and_shows_alike() {
    let sheets = Sheets::new().await;
    let files: [&[u8]; 3] = [
        include_bytes!("../../files/Orders.xlsx"),
        include_bytes!("../../files/Orders.xls"),
        include_bytes!("../../files/Orders.ods"),
    ];
    for file in files {
        let (rows, printed) = sheets.rows(file, &[]).await;
        let expected = json!([
            {"team": "North", "invoice": "INV-00042", "price": "€20.00", "total": 23.988, "lap": "00:01:02.25"},
            {"team": "North", "invoice": "INV-00007", "price": "¥20", "total": 0.3, "lap": "10:30:00"},
            {"team": "South", "invoice": "INV-00501", "price": "€5.00", "total": 2, "lap": null},
        ]);
        assert_eq!(rows, expected);
        assert!(
            printed.contains("1 row and 1 column (D)") && printed.contains("--include-hidden"),
            "{printed}"
        );
        assert_holds!(sheets.rows(file, &["--include-hidden"]).await.0, [{"cost": 1}, {"team": "North", "invoice": "INV-00043"}, {}, {}]);
    }
}

#[tokio::test]
async fn a_binary_workbook_hides_and_shows_alike() {
    let record = |kind: u16, data: &[&[u8]]| {
        let kind = if kind < 128 {
            vec![kind as u8]
        } else {
            vec![kind as u8 | 0x80, (kind >> 7) as u8]
        };
        [kind, vec![data.concat().len() as u8], data.concat()].concat()
    };
    let word = |number: u32| number.to_le_bytes();
    let text = |text: &str| {
        Vec::from_iter(
            word(text.len() as u32)
                .into_iter()
                .chain(text.encode_utf16().flat_map(u16::to_le_bytes)),
        )
    };
    let row = |index, flags| record(0, &[&word(index), &[0, 0, 0, 0, 44, 1, 0, flags, 0], &word(0)]);
    let label = |column, label| record(6, &[&word(column), &word(0), &text(label)]);
    let number = |column, style, value: f64| record(5, &[&word(column), &word(style), &value.to_le_bytes()]);
    let style = |format: u8| record(47, &[&[0, 0, format, 0], &[0; 12]]);
    let sheet = [
        [
            record(129, &[]),
            record(148, &[&[0, 2, 0, 1].map(word).concat()]),
            record(60, &[&[1, 1, 2000, 0].map(word).concat(), &[1, 0]]),
            record(145, &[]),
        ]
        .concat(),
        [row(0, 0), label(0, "v"), label(1, "cost")].concat(),
        [row(1, 0), number(0, 1, 42.0), number(1, 0, 1.0)].concat(),
        [row(2, 0x10), number(0, 1, 43.0), record(146, &[]), record(130, &[])].concat(),
    ];
    let styles = [
        record(615, &[&word(1)]),
        record(44, &[&[164, 0], &text("00000")]),
        record(616, &[]),
        record(617, &[&word(2)]),
        style(0),
        style(164),
        record(618, &[]),
    ];
    let workbook = [
        record(156, &[&word(0), &word(1), &text("worksheets/1.bin"), &text("db")]),
        record(144, &[]),
        record(132, &[]),
    ];
    let file = zip(vec![
        relationships("_rels/.rels", &[("officeDocument", "xl/workbook.bin")]),
        relationships("xl/_rels/workbook.bin.rels", &[("worksheet", "worksheets/1.bin")]),
        ("xl/workbook.bin".into(), workbook.concat()),
        ("xl/styles.bin".into(), styles.concat()),
        ("xl/worksheets/1.bin".into(), sheet.concat()),
    ]);
    assert_eq!(Sheets::new().await.rows(file, &[]).await.0, json!([{"v": "00042"}]));
}

#[tokio::test]
async fn headings_and_last_rows_keep_their_meaning() {
    let sheets = Sheets::new().await;
    let (_, printed) = sheets
        .rows("Town,<18,>18,Age ≥65,Margin,Margin %,Tax %\nOslo,1,2,3,4,5,6", &[])
        .await;
    let names = "under_18 INTEGER, over_18 INTEGER, age_at_least_65 INTEGER, margin INTEGER, margin_percent INTEGER, tax INTEGER";
    assert!(printed.contains(names), "{printed}");
    let (rows, _) = sheets.rows(",2025,,2026,\nShop,Q1,Q2,Q1,Q2\nOslo,1,2,3,4", &[]).await;
    assert_eq!(
        rows,
        json!([{"shop": "Oslo", "2025_q1": 1, "2025_q2": 2, "2026_q1": 3, "2026_q2": 4}])
    );
    assert_eq!(sheets.values("```csv\nv,n\n1,a\n```\n", &[]).await.0, json!([1]));
    let cases: [(u8, &[&str], usize); 4] = [
        (9, &[], 3),
        (9, &["--footer", "drop"], 2),
        (12, &[], 2),
        (12, &["--footer", "keep"], 3),
    ];
    for (last, flags, count) in cases {
        let (rows, printed) = sheets.rows(format!("firm,v\nElm,5\nOak,7\nTotal,{last}"), flags).await;
        assert_eq!(rows.as_array().unwrap().len(), count, "{last} {flags:?}: {printed}");
    }
}

#[tokio::test]
async fn a_guessed_encoding_is_named_and_can_be_chosen() {
    let sheets = Sheets::new().await;
    let file = encoding_rs::WINDOWS_1250.encode("v;n\nŁódź;1\n").0;
    assert!(sheets.values(&file, &[]).await.1.contains("guessed to be windows-1252"));
    let (values, printed) = sheets.values(&file, &["--encoding", "cp1250"]).await;
    assert!(
        values == json!(["Łódź"]) && !printed.contains("guess"),
        "{values} {printed}"
    );
    let late = encoding_rs::WINDOWS_1252
        .encode(&format!("v,n\n{}Café crème,1\n", "Tea,1\n".repeat(20_000)))
        .0
        .into_owned();
    assert!(sheets.app.upload(late, &[]).await.unwrap().contains("windows-1252"));

    sheets.app.write("town.txt", &file);
    assert!(
        sheets
            .app
            .import_files(&["town.txt"])
            .await
            .contains("guessed to be windows-1252")
    );
    sheets
        .app
        .import_files(&["town.txt", "--encoding", "windows-1250"])
        .await;
    assert!(sheets.client.text_at("docs://town").await.unwrap().contains("Łódź"));

    let editor = sheets.app.member(&sheets._node, "editor", &[]).await;
    let guessed = editor
        .upload(&editor.open("/w/demo/data").await, "Upload", "towns.csv", &file)
        .await;
    assert_eq!(
        editor
            .press(&guessed, "Read it again", &[("encoding", "windows-1250")])
            .await
            .texts("td"),
        ["Łódź", "1"]
    );
    let hiding = editor
        .upload(
            &editor.open("/w/demo/data").await,
            "Upload",
            "orders.xlsx",
            include_bytes!("../../files/Orders.xlsx"),
        )
        .await;
    assert_eq!(hiding.value("hidden"), "");
    assert!(
        editor
            .press(&hiding, "Read it again", &[("hidden", "on")])
            .await
            .text("tbody")
            .contains("INV-00043")
    );
}

#[tokio::test]
async fn a_sheet_of_prompts_has_merged_cells_and_blanks() {
    let app = App::new(Engine::Sqlite).await;
    let rows: &[&[&str]] = &[
        &["Folder", "Title", "Prompt"],
        &[
            "Sport",
            "Coach",
            r"Teach ${sport:table tennis} at ${Start time:9:30} on ${topic}. Love ${sport}, {{name}}.",
        ],
        &["", "Script", r"Explain ${HOME:-/} and ${user.name} in C:\${topic}"],
    ];
    app.write(
        "prompts.xlsx",
        Workbook {
            rows,
            after_rows: r#"<mergeCells><mergeCell ref="A2:A3"/></mergeCells>"#,
            ..Workbook::default()
        }
        .xlsx(),
    );
    app.import_files(&["prompts.xlsx"]).await;
    assert_holds!(app.exported().await["prompts"], [{"folder": "Sport"}, {"folder": "Sport"}]);
    let node = app.serve(&[]).await;
    let client = app.client(&node, &[]).await;
    let said = client.said("coach", json!({"topic": "spin", "name": "Kim"})).await;
    assert_eq!(said, "Teach table tennis at 9:30 on spin. Love table tennis, Kim.");
    assert_eq!(
        client.said("script", json!({"topic": "x"})).await,
        r"Explain ${HOME:-/} and ${user.name} in C:\x"
    );
}
