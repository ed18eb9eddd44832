//! Tests that an uploaded file is read from its first byte to its last, however long it is and wherever it comes from.

use serde_json::Value;

use crate::support::{App, Engine};

/// The file is decoded and parsed in parts, which end within characters, line ends and quoted values.
#[tokio::test]
async fn a_long_file_reads_the_same_in_each_encoding() {
    let app = App::new(Engine::Sqlite).await;
    let value = |n: usize| format!("Größe {}\n\"{n}\" für Öl", "ä".repeat(n % 23));
    let line = |n: usize| format!("{n};\"{}\"\r\n", value(n).replace('"', "\"\""));
    let text = String::from_iter(["id;v\r\n".to_owned()].into_iter().chain((0..5000).map(line)));
    let utf16 = Vec::from_iter(
        [0xfeff]
            .into_iter()
            .chain(text.encode_utf16())
            .flat_map(u16::to_le_bytes),
    );
    let latin = Vec::from_iter(text.chars().map(|letter| letter as u8));
    app.upload(&text, &[]).await.unwrap();
    let sql = "SELECT json_group_array(v) AS v FROM db";
    let (_node, client) = app
        .start(&format!(
            "resources: [{{name: all, uri: 'db://all', source: db, returns: row, maxBytes: 900000, sql: {sql}}}]"
        ))
        .await;
    for file in [text.as_bytes(), &utf16, &latin] {
        app.upload(file, &[]).await.unwrap();
        let row: Value = serde_json::from_str(&client.text_at("db://all").await.unwrap()).unwrap();
        let read: Vec<String> = serde_json::from_str(row["v"].as_str().unwrap()).unwrap();
        assert_eq!(read, Vec::from_iter((0..5000).map(value)));
    }

    for (ending, complaint) in [
        (&b"1;\xff\n"[..], "the file is not text"),
        (b"1;\xc3", "the file is not text"),
        (b"1;a\0\n", "the file is not text"),
        (
            b"\r\n1;\"open\r\n2;b\r\n",
            "a quotation mark in row 5003 is never closed",
        ),
    ] {
        let refusal = app.upload([text.as_bytes(), ending].concat(), &[]).await.unwrap_err();
        assert!(refusal.contains(complaint), "{refusal}");
    }
}

#[tokio::test]
async fn a_file_may_come_from_a_pipe_and_a_folder_is_named_as_one() {
    let app = App::new(Engine::Sqlite).await;
    let upload = |file| ["source", "upload", "db", file, "--workspace", "demo"];
    let piped = app.attempt(&upload("/dev/stdin"), "a;b\n1;x\n2;y\n").await;
    assert!(
        String::from_utf8_lossy(&piped.stdout).contains("db (a INTEGER, b TEXT): 2 rows"),
        "{piped:?}"
    );
    assert!(app.refused(&upload("data")).await.contains("data: Is a directory"));

    let (rows, limit) = ("a\n".repeat(1000), ["--max-upload-bytes", "1024"]);
    let refusal = app.upload(&rows, &limit).await.unwrap_err();
    assert!(
        refusal.contains("upload.csv: the file is larger than the limit of 1 KiB"),
        "{refusal}"
    );
    let piped = app.attempt(&[&upload("/dev/stdin")[..], &limit].concat(), &rows).await;
    assert!(
        String::from_utf8_lossy(&piped.stderr).contains("1 KiB (--max-upload-bytes)"),
        "{piped:?}"
    );
    assert_eq!(
        std::fs::read_dir(app.path("data/uploads")).unwrap().count(),
        0,
        "a copy was left behind"
    );
}

#[tokio::test]
async fn the_very_start_and_end_of_a_file_count_for_what_it_is() {
    let app = App::new(Engine::Sqlite).await;
    let printed = app.upload("Staff\nname, age\nAnn, 31\nBob,", &[]).await.unwrap();
    assert!(printed.contains("(name TEXT, age INTEGER): 2 rows"), "{printed}");
    let refusal = app
        .upload(" \r\n".repeat(5000) + "<html>\n<p>x</p>\n", &[])
        .await
        .unwrap_err();
    assert!(refusal.contains("this is not a spreadsheet"), "{refusal}");
}
