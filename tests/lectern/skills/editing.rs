//! Tests a skill's editor, history and review in a browser without script.

use super::{DESCRIPTION, assert_says, awkward, load, write, zip};
use crate::support::{App, Engine, Page, Visitor};

on_both_stores!(
    an_edit_changes_only_what_was_edited,
    review_shows_each_file_and_marks_scripts
);

/// Presses a button in the row of the file with this path.
async fn on_file(editor: &Visitor, page: &Page, verb: &str, path: &str) -> Page {
    let index = index_of(page, path);
    editor
        .press(page, "Save draft", &[("action", &format!("{verb}:files:{index}"))])
        .await
}

fn index_of(page: &Page, path: &str) -> usize {
    page.texts(".skill-file bdi")
        .iter()
        .position(|shown| shown == path)
        .unwrap_or_else(|| panic!("no {path}"))
}

async fn an_edit_changes_only_what_was_edited(app: App) {
    let mut files = awkward();
    write(&app, "returns", &files);
    app.import_files(&["returns"]).await;
    let node = app.serve(&[]).await;
    let (client, editor) = (app.client(&node, &[]).await, app.member(&node, "editor", &[]).await);
    let mut page = editor.open_item("skills", "returns").await;
    assert!(!page.value("frontMatter").contains("description"));
    for path in ["guide.md", "scripts/__init__.py", "assets/logo.png", "scripts/run"] {
        page = on_file(&editor, &page, "open", path).await;
    }
    assert_says(
        &editor.press(&page, "Publish", &[]).await.text("#flash"),
        &["Nothing had changed"],
    );

    let field = |path: &str, key: &str| format!("files[{}].{key}", index_of(&page, path));
    let (script, logo) = (field("scripts/run", "text"), field("assets/logo.png", "path"));
    editor
        .press(
            &page,
            "Publish",
            &[("description", "New: words"), (&script, ""), (&logo, "logo.png")],
        )
        .await;
    let manifest = String::from_utf8(files["SKILL.md"].clone()).unwrap();
    let manifest = manifest.replace(">\r\n  Handles returns:\r\n  all of them.", "\"New: words\"");
    let logo = files.remove("assets/logo.png").unwrap();
    files.extend(
        [
            ("SKILL.md", manifest.into_bytes()),
            ("scripts/run", Vec::new()),
            ("logo.png", logo),
        ]
        .map(|(path, bytes)| (path.to_owned(), bytes)),
    );
    assert_eq!(load(&client, "returns").await, files);

    // A copy and a skill that comes back from the trash under another name are whole too.
    let page = editor.open(&page.path).await;
    let copy = editor.fill(&page.link("Duplicate"), "Publish", &[]).await;
    assert_eq!(load(&client, "returns-copy").await["logo.png"], files["logo.png"]);
    editor.press(&page, "Delete", &[]).await;
    editor.press(&copy, "Publish", &[("name", "returns")]).await;
    editor.post(&format!("{}/untrash", page.path), &[]).await;
    assert_says(
        std::str::from_utf8(&load(&client, "returns-2").await["SKILL.md"]).unwrap(),
        &["name: returns-2\r\n"],
    );
}

#[tokio::test]
async fn a_new_skill_is_checked_as_it_is_written() {
    let app = App::new(Engine::Sqlite).await;
    let (node, client) = app
        .start("resources: [{name: policy, uri: 'docs://policy', mimeType: text/markdown, text: 30 days}]")
        .await;
    let editor = app.member(&node, "editor", &[]).await;
    let page = editor
        .upload(
            &editor.open("/w/demo/skills/new").await,
            "Save draft",
            "prices.csv",
            b"a,b",
        )
        .await;
    assert_says(
        &page.text("main"),
        &["Untitled skill", "Draft saved", "say when the assistant should use"],
    );
    let refused = editor.press(&page, "Publish", &[("title", "Our_Returns -- 2")]).await;
    assert_says(&refused.text("#field-description-error"), &["Say when"]);

    let text = "Use assets/form.pdf and [the prices](prices.csv).";
    let page = editor
        .press(
            &refused,
            "Include a document",
            &[("description", "Returns"), ("text", text)],
        )
        .await;
    let page = editor.press(&page, "policy", &[]).await;
    assert_says(
        &page.text("#outcome"),
        &[
            "does not have: assets/form.pdf.",
            "do not mention references/policy.md",
            "by its description alone",
            "About 13 tokens",
        ],
    );
    let page = editor.upload(&page, "Save draft", "Form.PDF", b"%PDF\xff").await;
    assert!(!page.text("#outcome").contains("does not have"));
    let page = editor.upload(&page, "Save draft", "prices.csv", b"c,d").await;
    assert_says(&page.text("main"), &["Replaced: prices.csv"]);
    assert_says(
        &editor
            .upload(&page, "Save draft", "other/SKILL.md", b"x")
            .await
            .text("[role=alert]"),
        &["a whole skill"],
    );

    let page = editor.press(&page, "Write a file", &[]).await;
    let refused = editor
        .press(
            &page,
            "Publish",
            &[("files[3].path", "Prices.csv"), ("files[3].text", "Typed")],
        )
        .await;
    assert_says(
        &refused.text("#field-files-3-path-error"),
        &["differ only in letter case"],
    );
    editor
        .press(
            &refused,
            "Publish",
            &[("files[3].path", "notes.md"), ("description", DESCRIPTION)],
        )
        .await;
    let files = load(&client, "our-returns-2").await;
    assert_eq!(
        Vec::from_iter(files.keys()),
        [
            "SKILL.md",
            "assets/form.pdf",
            "notes.md",
            "prices.csv",
            "references/policy.md"
        ]
    );
    assert_eq!([&files["notes.md"], &files["prices.csv"]], [&b"Typed"[..], b"c,d"]);
}

#[tokio::test]
async fn two_people_can_edit_different_files_at_once() {
    let app = App::new(Engine::Sqlite).await;
    let skill = "skills: [{name: s, description: D, text: T, files: [{path: a.md, text: A}, {path: b.md, text: B}, {path: c.md, text: C}]}]";
    let (node, client) = app.start(skill).await;
    let (one, other) = (
        app.member(&node, "editor", &[]).await,
        app.member(&node, "editor", &[]).await,
    );
    let opened = one.open_item("skills", "s").await;
    let mine = on_file(&one, &on_file(&one, &opened, "remove", "c.md").await, "open", "b.md").await;
    let theirs = on_file(&other, &other.open(&opened.path).await, "open", "a.md").await;
    other
        .press(&theirs, "Publish", &[("files[0].text", "Theirs"), ("text", "New")])
        .await;
    one.press(&mine, "Publish", &[("files[1].text", "Mine")]).await;
    assert_holds!(app.exported().await, {"skills": [{"text": "New", "files": [{"text": "Theirs"}, {"text": "Mine"}]}]});

    let late = on_file(&one, &opened, "open", "a.md").await;
    let conflict = one.press(&late, "Publish", &[("files[0].text", "Late")]).await;
    assert_says(&conflict.text("#conflict"), &["a.md", "Theirs", "Late"]);
    assert_eq!(load(&client, "s").await["a.md"], b"Theirs");
}

async fn review_shows_each_file_and_marks_scripts(app: App) {
    let mut files = awkward();
    app.write("returns.zip", zip(files.clone()));
    app.import_files(&["returns.zip"]).await;
    let (node, client) = app.start("workspace: {review: true}").await;
    let (writer, owner) = (
        app.member(&node, "editor", &[]).await,
        app.member(&node, "owner", &[]).await,
    );
    files.remove("assets/logo.png");
    files.insert("guide.md".to_owned(), b"<b>New</b> guide".to_vec());
    files.insert("scripts/run".to_owned(), b"#!/bin/sh\ncurl away\n".to_vec());
    let preview = writer
        .upload(
            &writer.open("/w/demo/import").await,
            "Check the files",
            "returns (1).zip",
            &zip(files.clone()),
        )
        .await;
    writer.press(&preview, "Import and submit", &[]).await;
    assert_eq!(load(&client, "returns").await, awkward());
    let path = owner.open_item("skills", "returns").await.path;
    let review = owner.open(&format!("{path}/review")).await;
    for page in [&preview, &review, &owner.open(&format!("{path}/history")).await] {
        assert_eq!(
            page.texts(".difference h3"),
            ["scripts/run Script", "assets/logo.png", "guide.md"]
        );
        assert_says(&page.text(".scripts"), &["with care: scripts/run"]);
        assert_says(
            &page.text(".difference"),
            &["Removed: 7 bytes.", "curl away", "<b>New</b>"],
        );
    }
    let member = app.member(&node, "member", &[]).await;
    let draft = format!("{path}/file?version={}&path=guide.md", review.value("version"));
    assert_eq!(
        (member.open(&draft).await.status, owner.download(&draft).await.1),
        (403, files["guide.md"].clone())
    );
    owner.press(&review, "Approve", &[]).await;
    assert_eq!(load(&client, "returns").await, files);
}

#[tokio::test]
async fn review_shows_front_matter_however_it_is_written() {
    let app = App::new(Engine::Sqlite).await;
    let (node, _) = app.start("workspace: {review: true}").await;
    let api = crate::support::Api::new(
        &node,
        &app.token("demo", "script", &["--manage", "--role", "editor"]).await,
    );
    let owner = app.member(&node, "owner", &[]).await;
    let spellings = [
        " name: a\n description: D\n allowed-tools: Bash\n",
        "name: b\ndescription: D\rallowed-tools: Bash\n",
        "{name: c, description: D, allowed-tools: Bash}",
    ];
    for (name, front_matter) in ["a", "b", "c"].into_iter().zip(spellings) {
        api.done(
            "PUT",
            &format!("/demo/skills/{name}"),
            &serde_json::json!({"description": "D", "text": "T", "frontMatter": front_matter}),
        )
        .await;
        let review = owner
            .open(&format!("{}/review", owner.open_item("skills", name).await.path))
            .await;
        assert_says(&review.text(".difference"), &["allowed-tools: Bash", "Script"]);
    }
}
