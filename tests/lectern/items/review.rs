//! Tests the review of drafts, and the checks that stop one person from unknowingly undoing another's work.

use serde_json::json;

use crate::support::{Api, App};

on_both_stores!(
    nothing_goes_live_unreviewed,
    nobody_approves_what_may_be_their_own_words,
    what_has_no_draft_needs_an_owner,
    only_what_was_read_is_approved,
    stale_pages_change_nothing,
    reviewers_see_what_was_said_and_what_else_changes,
    an_import_says_what_it_would_break
);

const MESSAGE: &str = "messages[0].content";
const REVIEWED: &str = "
    workspace: {review: true}
    prompts: [{name: p, text: One}]
    tools: [{name: t, sql: SELECT 1 AS n}]";

async fn nothing_goes_live_unreviewed(app: App) {
    let (node, client) = app.start(REVIEWED).await;
    let (writer, other) = (
        app.member(&node, "editor", &[]).await,
        app.member(&node, "editor", &[]).await,
    );
    let (developer, owner) = (
        app.member(&node, "developer", &[]).await,
        app.member(&node, "owner", &[]).await,
    );
    let path = writer.open_item("prompts", "p").await.path;
    owner.fill(&path, "Publish", &[(MESSAGE, "Two")]).await;

    let restored = writer.fill(&format!("{path}/history"), "Restore", &[]).await;
    assert!(restored.text("#flash").starts_with("Submitted."));
    let version = restored.value("_opened");
    let id = path.rsplit('/').next().unwrap();
    writer
        .post(
            "/w/demo/prompts/bulk",
            &[("action", "publish"), (&format!("item.{id}"), &version)],
        )
        .await;
    writer
        .post(&path, &[("action", "publish-anyway"), ("messages[0]._origin", "0")])
        .await;
    let review = format!("{path}/review");
    assert_eq!(
        writer
            .post(&review, &[("action", "approve"), ("version", &version)])
            .await
            .status,
        403
    );
    assert_eq!(client.said("p", json!({})).await, "Two");
    assert_eq!(
        other.open("/w/demo/prompts?state=waiting").await.texts(".item-text a"),
        ["p"]
    );
    assert!(
        other
            .fill(&review, "Send back", &[])
            .await
            .text("#field-comment-error")
            .contains("what should change")
    );
    other.fill(&review, "Approve", &[]).await;
    assert_eq!(client.said("p", json!({})).await, "One");

    let tool = developer
        .press(
            &developer.open_item("tools", "t").await,
            "Submit for review",
            &[("sql", "SELECT 2 AS n")],
        )
        .await;
    let review = format!("{}/review", tool.path);
    assert_eq!(other.open(&review).await.status, 403);
    assert_eq!(
        other
            .post(&review, &[("action", "approve"), ("version", &tool.value("_opened"))])
            .await
            .status,
        403
    );
    owner.fill(&review, "Approve", &[]).await;
    assert_holds!(client.call("t", json!({})).await, {"structuredContent": {"rows": [{"n": 2}]}});
}

async fn nobody_approves_what_may_be_their_own_words(app: App) {
    let (node, client) = app.start(REVIEWED).await;
    let (author, colleague) = (
        app.member(&node, "editor", &[]).await,
        app.member(&node, "editor", &[]).await,
    );
    let (third, owner) = (
        app.member(&node, "editor", &[]).await,
        app.member(&node, "owner", &[]).await,
    );
    let path = author.open_item("prompts", "p").await.path;
    let review = format!("{path}/review");
    author.fill(&path, "Save draft", &[(MESSAGE, "Mine")]).await;
    for text in ["Mine", "Mine."] {
        let version = colleague
            .fill(&path, "Submit for review", &[(MESSAGE, text)])
            .await
            .value("_opened");
        assert_eq!(
            author
                .post(&review, &[("action", "approve"), ("version", &version)])
                .await
                .status,
            403
        );
        assert!(author.open(&review).await.text("#no-approval").contains("You wrote"));
    }
    third.fill(&review, "Approve", &[]).await;
    assert_eq!(client.said("p", json!({})).await, "Mine.");

    let script = Api::new(
        &node,
        &app.token("demo", "script", &["--manage", "--role", "editor"]).await,
    );
    script
        .done(
            "POST",
            "/demo/bundle",
            json!({"format": 1, "prompts": [{"name": "p", "text": "Scripted"}]}),
        )
        .await;
    let version = author.open(&review).await.value("version");
    assert_eq!(
        author
            .post(&review, &[("action", "approve"), ("version", &version)])
            .await
            .status,
        403
    );
    owner.fill(&review, "Approve", &[]).await;
    assert_eq!(client.said("p", json!({})).await, "Scripted");
}

async fn what_has_no_draft_needs_an_owner(app: App) {
    app.upload("price\n5\n", &[]).await.unwrap();
    let (node, client) = app
        .start(
            "
        prompts: [{name: p, text: One}, {name: gone, text: Old}]
        tools: [{name: t, source: db, returns: value, sql: SELECT price FROM db}]",
        )
        .await;
    let (developer, owner) = (
        app.member(&node, "developer", &[]).await,
        app.member(&node, "owner", &[]).await,
    );
    let (kept, gone) = (
        developer.open_item("prompts", "p").await,
        developer.open_item("prompts", "gone").await,
    );
    owner.fill(&gone.path, "Delete", &[]).await;
    let data = developer.open("/w/demo/data").await;
    let preview = developer
        .upload(&data, "Upload the new file", "new.csv", b"price\n1\n")
        .await;
    app.import("workspace: {review: true}").await;

    for refused in [
        developer.press(&kept, "Delete", &[]).await,
        developer.post(&format!("{}/untrash", gone.path), &[]).await,
        developer.press(&data, "Withdraw", &[]).await,
        developer.press(&preview, "Replace", &[]).await,
    ] {
        assert!(
            refused.text("main").contains("only an owner can"),
            "{}",
            refused.text("main")
        );
    }
    assert_eq!(client.all("prompts", "name").await, ["p"]);
    assert_eq!(client.call("t", json!({})).await["structuredContent"], 5);

    let draft = developer
        .fill(
            "/w/demo/prompts/new",
            "Save draft",
            &[("title", "Idea"), (MESSAGE, "x")],
        )
        .await;
    assert!(
        developer
            .press(&draft, "Delete", &[])
            .await
            .text("#flash")
            .contains("trash")
    );
    owner.fill(&kept.path, "Delete", &[]).await;
    assert!(client.all("prompts", "name").await.is_empty());
}

async fn only_what_was_read_is_approved(app: App) {
    let (node, client) = app.start(REVIEWED).await;
    let (writer, reviewer) = (
        app.member(&node, "editor", &[]).await,
        app.member(&node, "editor", &[]).await,
    );
    let path = writer.open_item("prompts", "p").await.path;
    writer.fill(&path, "Submit for review", &[(MESSAGE, "Harmless")]).await;
    let read = reviewer.open(&format!("{path}/review")).await;
    writer.fill(&path, "Submit for review", &[(MESSAGE, "Swapped")]).await;
    assert!(
        reviewer
            .press(&read, "Approve", &[])
            .await
            .text("[role=alert]")
            .contains("changed the draft")
    );
    let withdrawn = writer.fill(&path, "Save draft", &[(MESSAGE, "Not ready")]).await;
    reviewer
        .press(&read, "Approve", &[("version", &withdrawn.value("_opened"))])
        .await;
    assert_eq!(client.said("p", json!({})).await, "One");
}

async fn stale_pages_change_nothing(app: App) {
    let (node, client) = app.start("prompts: [{name: p, text: One}]").await;
    let (slow, quick) = (
        app.member(&node, "editor", &[]).await,
        app.member(&node, "editor", &[]).await,
    );
    let path = slow.open_item("prompts", "p").await.path;
    slow.fill(&path, "Publish", &[(MESSAGE, "Two")]).await;
    let drafted = slow.fill(&path, "Save draft", &[(MESSAGE, "Three")]).await;
    let (history, list) = (
        slow.open(&format!("{path}/history")).await,
        slow.open("/w/demo/prompts").await,
    );
    quick.fill(&path, "Save draft", &[(MESSAGE, "Four")]).await;
    for (page, button) in [(&history, "Restore"), (&drafted, "Discard draft")] {
        assert!(
            slow.press(page, button, &[])
                .await
                .text("#flash")
                .starts_with("Nothing was changed."),
            "{button}"
        );
    }
    let ticked = (
        list.attribute(".tickbox input", "name"),
        list.attribute(".tickbox input", "value"),
    );
    assert!(
        slow.press(&list, "Publish selected", &[(&ticked.0, &ticked.1)])
            .await
            .text("[role=alert]")
            .contains("another version")
    );
    assert_eq!(
        (
            client.said("p", json!({})).await.as_str(),
            slow.open(&path).await.value(MESSAGE).as_str()
        ),
        ("Two", "Four")
    );

    quick.fill(&path, "Delete", &[]).await;
    let refused = slow.press(&drafted, "Publish", &[(MESSAGE, "Five")]).await;
    assert!(refused.text("[role=alert]").contains("trash") && refused.value(MESSAGE) == "Five");
}

const SIGNED: &str = r#"
    workspace: {review: true}
    resources: [{name: house-voice, uri: "docs://voice", text: Be brief.}]
    prompts: [{name: p, title: Reply, text: "{{> house-voice}}"}]"#;

async fn reviewers_see_what_was_said_and_what_else_changes(app: App) {
    let (node, _) = app.start(SIGNED).await;
    let (writer, owner) = (
        app.member(&node, "editor", &[]).await,
        app.member(&node, "owner", &[]).await,
    );
    let document = writer.open_item("resources", "house-voice").await;
    assert_eq!(document.text("#as-snippet code"), "{{> house-voice}}");
    let review = format!("{}/review", document.path);
    writer
        .fill(&document.path, "Submit for review", &[("text", "Be curt.")])
        .await;
    owner.fill(&review, "Send back", &[("comment", "Too <b>harsh")]).await;
    writer
        .fill(&document.path, "Submit for review", &[("text", "Be kind.")])
        .await;
    let page = owner.open(&review).await;
    assert!(page.text("#verdicts").contains("Too <b>harsh") && page.text("#used-by").contains("Reply"));
    owner.fill(&review, "Approve", &[("comment", "Thanks")]).await;
    let history = writer
        .open(&format!("{}/history", document.path))
        .await
        .texts(".versions li");
    assert_holds!(
        json!(history),
        ["~Approved by owner", "~Sent back by owner", "~Version 1"]
    );
    assert!(history[0].contains(": Thanks"));
}

async fn an_import_says_what_it_would_break(app: App) {
    let (node, _) = app.start(SIGNED).await;
    app.write(
        "sheet.csv",
        "Title,Prompt\nA,{{> House-Voice}}\nB,{{House voice}} for {{customer name}}\nC,Fine\n",
    );
    let said = app.import_files(&["sheet.csv", "--dry-run"]).await;
    for advice in [
        "of that title, write {{> house-voice}}",
        "that document, write {{> house-voice}}",
        "write {{customer_name}}",
    ] {
        assert!(said.contains(advice), "{said}");
    }
    app.import_files(&["sheet.csv"]).await;
    let owner = app.member(&node, "owner", &[]).await;
    assert!(
        owner
            .open("/w/demo")
            .await
            .text("main")
            .contains("that document's tag is {{> house-voice}}")
    );
    owner
        .fill(
            &owner.open_item("prompts", "C").await.path,
            "Publish",
            &[(MESSAGE, "Better")],
        )
        .await;
    app.write("sheet.csv", "Title,Prompt\nA,Mended\nC,Fine\n");
    assert!(
        !app.import_files(&["sheet.csv", "--dry-run", "--draft"])
            .await
            .contains("last edited")
    );
    let said = app.import_files(&["sheet.csv", "--dry-run"]).await;
    assert!(
        said.contains("prompt c was last edited here, by owner") && said.matches("last edited").count() == 1,
        "{said}"
    );
}
