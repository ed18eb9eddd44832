//! Tests members' suggestions, from the button to the outcome.

use serde_json::json;

use super::assert_says;
use crate::support::{App, Engine, Page, Visitor};

on_both_stores!(a_member_sees_what_becomes_of_each_suggestion);

const ITEMS: &str = r#"
    prompts: [{name: greet, text: "One\n\nTwo\n\nThre"}]
    resources: [{name: hours, uri: "docs://hours", text: "We open\r\nat ten."}, {name: sum, uri: "sum://x", sql: SELECT 1}]
    skills: [{name: help, description: D, text: Old, files: [{path: a.md, text: A}]}]"#;

async fn suggest(member: &Visitor, (list, label): (&str, &str), text: &str) -> Page {
    let form = member.open_item(list, label).await.link("Suggest a change");
    member
        .fill(
            &form,
            "Send suggestion",
            &[("text", text), ("reason", "It is <b>wrong</b>")],
        )
        .await
}

async fn a_member_sees_what_becomes_of_each_suggestion(app: App) {
    let (node, client) = app.start(ITEMS).await;
    let (member, editor) = (
        app.member(&node, "member", &[]).await,
        app.member(&node, "editor", &[]).await,
    );
    let document = suggest(&member, ("resources", "hours"), "We open\nat nine.").await.path;
    let skill = suggest(&member, ("skills", "help"), "New").await.path;
    let prompt = suggest(&member, ("prompts", "greet"), "Rubbish").await.path;
    assert_eq!(client.text_at("docs://hours").await.unwrap(), "We open\r\nat ten.");
    assert_eq!(
        editor.open("/w/demo").await.texts("#in-review a"),
        ["hours", "help", "greet"]
    );
    assert_says(
        &editor.open_item("prompts", "greet").await.text(".suggestion"),
        &["It is <b>wrong</b>"],
    );
    assert!(member.open(&prompt).await.texts("#decision").is_empty());
    for action in ["apply", "done", "decline"] {
        assert_eq!(
            member
                .post(&prompt, &[("action", action), ("comment", "x")])
                .await
                .status,
            403
        );
    }
    for stranger in [
        app.member(&node, "member", &[]).await,
        app.member(&node, "editor", &["--collection", "c"]).await,
    ] {
        assert_eq!(stranger.open(&prompt).await.status, 404);
        assert!(stranger.open("/w/demo").await.texts("#in-review").is_empty());
    }

    let opened = editor.open(&document).await;
    assert_eq!(
        (opened.text("del"), opened.text("ins")),
        ("ten".to_owned(), "nine".to_owned())
    );
    editor
        .press(&opened, "Accept and publish", &[("comment", "Thanks")])
        .await;
    editor.fill(&skill, "Accept and publish", &[]).await;
    assert_eq!(editor.fill(&prompt, "Decline", &[]).await.status, 422);
    editor.fill(&prompt, "Decline", &[("comment", "Not so")]).await;
    assert_holds!(app.exported().await, {"prompts": [{"text": "~Thre"}], "resources": [{"text": "We open\r\nat nine."}, {}], "skills": [{"text": "New", "files": [{"text": "A"}]}]});
    let overview = member.open("/w/demo").await;
    assert_eq!(
        overview.texts("#own-suggestions .titled"),
        ["greetDeclined", "helpAccepted", "hoursAccepted"]
    );
    assert_says(&overview.text("#own-suggestions"), &["Not so", "Thanks"]);
    assert_says(
        &editor
            .press(&opened, "Decline", &[("comment", "Late")])
            .await
            .text("main"),
        &["decided or withdrawn already", "not sent: Late"],
    );
    assert_eq!(member.open("/w/demo/resources/3/suggest").await.status, 404);
}

#[tokio::test]
async fn a_suggestion_displaces_no_draft_and_undoes_no_newer_change() {
    let app = App::new(Engine::Sqlite).await;
    let (node, client) = app.start(ITEMS).await;
    let (member, editor) = (
        app.member(&node, "member", &[]).await,
        app.member(&node, "editor", &[]).await,
    );
    let (item, write) = ("/w/demo/prompts/1", |text| [("messages[0].content", text)]);
    let old_tab = member.open(&format!("{item}/suggest")).await;
    editor.fill(item, "Publish", &write("First\n\nTwo\n\nThre")).await;
    editor
        .fill(item, "Save draft", &write("First, secretly\n\nTwo\n\nThre"))
        .await;
    let sent = member
        .press(
            &old_tab,
            "Send suggestion",
            &[("text", "One\n\nTwo\n\nThree"), ("reason", "A typo")],
        )
        .await;
    let clashing = suggest(&member, ("prompts", "greet"), "Uno\n\nTwo\n\nThre").await;
    assert!(
        !sent.source.contains("secretly")
            && !member
                .open(&format!("{item}/suggest"))
                .await
                .source
                .contains("secretly")
    );

    let opened = editor.open(&sent.path).await;
    editor.fill(item, "Save draft", &[("title", "Greet")]).await;
    let refused = editor.press(&opened, "Add to the draft", &[]).await;
    assert_says(&refused.text("[role=alert]"), &["has saved another version"]);
    editor.press(&refused, "Add to the draft", &[]).await;
    assert_eq!(
        editor.open(item).await.value("messages[0].content"),
        "First, secretly\n\nTwo\n\nThree"
    );
    assert_eq!(client.said("greet", json!({})).await, "First\n\nTwo\n\nThre");
    assert_says(
        &editor.open(&clashing.path).await.text("#by-hand"),
        &["cannot be joined"],
    );
    assert_eq!(editor.post(&clashing.path, &[("action", "withdraw")]).await.status, 422);
    assert_says(
        &member.press(&clashing, "Withdraw", &[]).await.text("#outcome"),
        &["Withdrawn"],
    );

    assert_eq!(
        app.count("SELECT count(*) FROM suggestions WHERE texts LIKE '%Uno%'")
            .await,
        0
    );

    app.import("workspace: {review: true}").await;
    let editor = app.member(&node, "editor", &[]).await;
    let (first, second) = (
        suggest(&member, ("skills", "help"), "A").await,
        suggest(&member, ("skills", "help"), "B").await,
    );
    assert_says(
        &editor
            .fill(&first.path, "Accept and submit for review", &[])
            .await
            .text("#flash"),
        &["Submitted"],
    );
    assert_says(
        &editor.open(&second.path).await.text("#by-hand"),
        &["waiting for review"],
    );
    assert_eq!(client.said("help", json!({})).await, "Old");
}
