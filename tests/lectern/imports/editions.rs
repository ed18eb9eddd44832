//! Tests what importing a later edition of a file updates, and what it leaves alone.

use serde_json::json;

use crate::support::{App, Engine, eventually};

#[tokio::test]
async fn files_that_only_look_alike_replace_nothing() {
    let app = App::new(Engine::Sqlite).await;
    let sheet = |text| format!("Title,Prompt\nWelcome,{text}");
    for (file, text, chosen) in [
        ("d/Prices (2023).md", "2023".to_owned(), "d/Prices (2023).md"),
        ("d/Prices (2024).md", "2024".to_owned(), "d/Prices (2024).md"),
        ("sales/prompts.csv", sheet("Sales"), "sales/prompts.csv"),
        ("support/prompts.csv", sheet("Support"), "support/prompts.csv"),
        ("sales/prompts (1).csv", sheet("Sales again"), "sales/prompts (1).csv"),
        (
            "alpha/.claude/commands/review.md",
            "Alpha".to_owned(),
            "alpha/.claude/commands",
        ),
        (
            "beta/.claude/commands/review.md",
            "Beta".to_owned(),
            "beta/.claude/commands",
        ),
        ("alpha/.claude/commands/review.md", "Alpha again".to_owned(), "alpha"),
    ] {
        app.write(file, text);
        app.import_files(&[chosen]).await;
    }
    assert_holds!(app.exported().await, {
        "resources": [{"text": "2023"}, {"text": "2024"}],
        "prompts": [{"text": "Sales again"}, {"text": "Support"}, {"text": "Alpha again"}, {"text": "Beta"}],
    });
}

#[tokio::test]
async fn a_downloaded_sheet_reads_as_it_did() {
    let app = App::new(Engine::Sqlite).await;
    app.upload(
        "Item;Weight;Phone\nA;1,234;+49 30 1234\nB;-2,125;=x",
        &["--decimal", "comma"],
    )
    .await
    .unwrap();
    let (node, client) = app
        .start("tools: [{name: all, source: db, sql: SELECT * FROM db}]")
        .await;
    let (_, file) = app
        .member(&node, "editor", &[])
        .await
        .download("/w/demo/data/download?source=db&table=db")
        .await;
    app.upload(file, &[]).await.unwrap();
    assert_eq!(
        client.call("all", json!({})).await["structuredContent"]["rows"],
        json!([{"item": "A", "weight": 1.234, "phone": "+49 30 1234"}, {"item": "B", "weight": -2.125, "phone": "=x"}])
    );
}

#[tokio::test]
async fn a_broken_item_is_marked_after_the_trash_and_after_an_edit() {
    let app = App::new(Engine::Sqlite).await;
    app.upload("id,price\n1,5", &[]).await.unwrap();
    let (node, _client) = app
        .start("tools: [{name: prices, source: db, sql: SELECT price FROM db}]")
        .await;
    let developer = app.member(&node, "developer", &[]).await;
    let is_marked = async || developer.open("/w/demo/tools").await.text(".badge").contains("Broken");
    developer.fill("/w/demo/tools/1", "Delete", &[]).await;
    app.upload("id,cost\n1,5", &[]).await.unwrap();
    developer.fill("/w/demo/tools?trash=true", "Restore", &[]).await;
    eventually("it is marked after the trash", is_marked).await;
    developer
        .fill(
            "/w/demo/tools",
            "Add to this collection",
            &[("item.1", "1"), ("name", "sales")],
        )
        .await;
    eventually("it is marked in its new version", is_marked).await;
}

#[tokio::test]
async fn an_invitation_names_what_it_passed_over() {
    let app = App::new(Engine::Sqlite).await;
    let node = app.serve(&[]).await;
    let pasted = [("emails", "Bob.Example.COM\nAnn <ann@x.test>, carl")];
    let page = app
        .member(&node, "owner", &[])
        .await
        .fill("/w/demo/settings/members", "Invite", &pasted)
        .await;
    assert!(
        page.text(".notice")
            .ends_with(r#"passed over: "Bob.Example.COM", "carl"."#),
        "{}",
        page.text("main")
    );
}
