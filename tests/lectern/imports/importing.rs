//! Tests importing other programs' prompts, sheets and documents. `toolbox.rs` covers MCP Toolbox.

use serde_json::json;

use crate::support::{Api, App, Engine};

on_both_stores!(
    langfuse_versions_become_history,
    the_browser_shows_an_import_before_it_happens
);

const FILES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/files");

pub fn assert_says(printed: &str, parts: &[&str]) {
    for part in parts {
        assert!(printed.contains(part), "no {part:?} in:\n{printed}");
    }
}

async fn langfuse_versions_become_history(app: App) {
    let version = |number: u32, labels: &[&str]| {
        let text = format!(
            "v{number} for {{{{ who }}}}, {{{{#not}}}} {{{{a.b}}}} @@@langfusePrompt:name=voice|label=production@@@"
        );
        json!({"name": "support/Say hello", "version": number, "type": "text", "prompt": text, "labels": labels, "config": {"model": "m"}, "tags": [], "commitMessage": format!("Try {number}")})
    };
    let chat = json!([
        {"role": "system", "content": "Be {{tone}}."},
        {"type": "placeholder", "name": "history"},
        {"type": "chatmessage", "role": "Assistant", "content": "Yes?"},
    ]);
    let circle = "@@@langfusePrompt:name=circle|version=1@@@";
    let export = [
        version(3, &["latest"]),
        version(2, &["production"]),
        json!({"name": "voice", "version": 1, "prompt": "Plainly.", "labels": ["production"], "commitMessage": null}),
        json!({"name": "chat", "version": 1, "type": "chat", "prompt": chat}),
        json!({"name": "circle", "version": 1, "prompt": circle}),
        json!({"name": "lost", "version": 1, "prompt": "@@@langfusePrompt:name=voice|version=7@@@"}),
    ];
    app.write_on_windows("Prompts.JSON", &format!("{:#}", json!(export)));
    let printed = app.import_files(&["Prompts.JSON"]).await;
    assert_says(
        &printed,
        &[
            "3 added",
            "system turn is now a user turn",
            "no use for: config",
            "\"circle\": its references",
            "voice at version 7",
        ],
    );

    let node = app.serve(&[]).await;
    let (client, api) = (
        app.client(&node, &[]).await,
        Api::new(&node, &app.token("demo", "api", &["--manage"]).await),
    );
    assert_eq!(
        client
            .said("support-say-hello", json!({"who": "you", "a_b": "ab"}))
            .await,
        "v2 for you, {{#not}} ab Plainly."
    );
    assert_holds!(client.get("chat", json!({"tone": "kind", "history": "Hi"})).await, {"messages": [
        {"role": "user", "content": {"text": "Be kind."}}, {"role": "user", "content": {"text": "Hi"}}, {"role": "assistant"},
    ]});
    assert_says(
        &app.import_files(&["Prompts.JSON"]).await,
        &["0 added, 0 changed, 3 unchanged"],
    );

    app.write("first.json", version(1, &[]).to_string());
    assert_says(
        &app.import_files(&["first.json", "Prompts.JSON"]).await,
        &["0 added, 1 changed"],
    );
    assert_holds!(api.get("/demo/prompts/support-say-hello/versions").await.body, {"items": [
        {"note": "Langfuse version 1: Try 1"}, {"note": "Langfuse version 3: Try 3"}, {"note": "Langfuse version 2: Try 2"},
    ]});
    assert_holds!(api.get("/demo/prompts/support-say-hello").await.body, {"definition": {"title": "Say hello", "folder": "support", "text": "~v3"}});
    assert!(
        client
            .said("support-say-hello", json!({"who": "you", "a_b": "ab"}))
            .await
            .starts_with("v2")
    );

    app.write(
        "list.json",
        json!({"data": [{"name": "a", "versions": [1], "lastConfig": {}}], "meta": {}}).to_string(),
    );
    assert_says(
        &app.refused(&["import", "--workspace", "demo", "list.json"]).await,
        &["the API's list has no texts"],
    );
}

#[tokio::test]
async fn commands_skills_and_prompt_files_keep_their_meaning() {
    let app = App::new(Engine::Sqlite).await;
    let cases = [
        (
            ".claude/commands/fix.md",
            "Fix $ARGUMENTS, not {{this}}",
            "fix",
            json!({"arguments": "it"}),
            "Fix it, not {{this}}",
        ),
        (
            ".claude/commands/git/Review PR.MD",
            "---\nDescription: Review: a PR\nargument-hint: [pr-number] [priority]\nallowed-tools: Bash(git:*)\n---\n\nPR $1 at $2 for $5, $1.50 or \\$1\n!`touch ran`\n```\necho $0 $3 $1\n```\n",
            "review-pr",
            json!({"pr_number": "7", "priority": "high"}),
            "PR 7 at high for $5, $1.50 or $1\n!`touch ran`\n```\necho $0 $3 7\n```",
        ),
        (
            ".claude/commands/swap.md",
            "$1 before $0 and $ARGUMENTS[2]",
            "swap",
            json!({"arg1": "a", "arg2": "b", "arg3": "c"}),
            "b before a and c",
        ),
        (
            ".claude/commands/hinted.md",
            "---\nargument-hint: [topic]\n---\nExplain.",
            "hinted",
            json!({"arguments": "tea"}),
            "Explain.\n\nARGUMENTS: tea",
        ),
        (
            ".claude/skills/migrate/Skill.md",
            "---\nname: Move things\ndescription: >\n  Moves\n  things\narguments: [thing, to]\n---\nMove $thing-old to C:\\\\$to, as $0 in $HOME and $things",
            "migrate",
            json!({"thing": "x", "to": "y"}),
            "Move x-old to C:\\\\y, as x in $HOME and $things",
        ),
        (
            ".github/prompts/New-Form.Prompt.md",
            "---\nagent: 'agent'\ndescription: 'Make a form'\n---\nMake ${input:form name:Such as Login} from ${selection}: ${input:form name}",
            "New-Form",
            json!({"form_name": "F"}),
            "Make F from ${selection}: F",
        ),
    ];
    cases
        .iter()
        .for_each(|(path, text, ..)| app.write_on_windows(&format!("repo/{path}"), text));
    let printed = app.import_files(&["repo"]).await;
    assert_says(
        &printed,
        &[
            "6 added",
            "no use for: allowed-tools",
            "\"review-pr\": its shell commands",
        ],
    );
    assert!(!app.path("ran").exists());
    let node = app.serve(&[]).await;
    let client = app.client(&node, &[]).await;
    for (_, _, name, arguments, said) in cases {
        assert_eq!(client.said(name, arguments).await, said);
    }
    assert_holds!(app.exported().await["prompts"], [
        {"name": "fix", "folder": "$absent", "arguments": [{"required": false}]},
        {"title": "Review PR", "description": "Review: a PR", "folder": "git"},
        {"name": "hinted"},
        {"name": "swap"},
        {"title": "Move things", "description": "Moves things"},
        {"arguments": [{"name": "form_name", "description": "Such as Login"}]},
    ]);
}

#[tokio::test]
async fn a_sheet_of_prompts_reads_alike_however_it_is_saved() {
    let expected = json!([
        {"name": "say-sorry", "title": "Say sorry", "folder": "Replies", "text": "Apologise to {{customer}}.\nKeep it short."},
        {"name": "thank-you", "title": "Thank you", "folder": "Replies", "text": "Thank {{customer}}."},
    ]);
    let rows =
        "Say sorry;\"Apologise to {{customer}}.\nKeep it short.\";Replies\n;;\nThank you;Thank {{customer}}.;Replies\n";
    for (name, text) in [
        ("a.csv", format!("title,prompt,folder\n{}", rows.replace(';', ","))),
        ("b.CSV", format!("Our prompts;;\n\n NAME ;Prompt Text;Category\n{rows}")),
        ("c.tsv", format!("act\tprompt\tgroup\n{}", rows.replace(';', "\t"))),
    ] {
        let app = App::new(Engine::Sqlite).await;
        app.write_on_windows(name, &text);
        app.import_files(&[name]).await;
        assert_eq!(app.exported().await["prompts"], expected, "{name}");
    }
    let app = App::new(Engine::Sqlite).await;
    let printed = app.import_files(&[&format!("{FILES}/Prompts.xlsx")]).await;
    assert_says(
        &printed,
        &[
            "row 6 of the sheet support",
            "it has no prompt",
            "no use for: owner",
            "it has month, cost",
        ],
    );
    assert_eq!(app.exported().await["prompts"], expected);

    for (row, expected) in [
        (
            "Cafe\u{301},x,One,\"a, b\"",
            json!({"name": "cafe", "folder": "One", "collections": ["a", "b"]}),
        ),
        (
            "CAFÉ,x,Two,",
            json!({"name": "cafe", "title": "CAFÉ", "folder": "Two", "collections": "$absent"}),
        ),
    ] {
        app.write("again.csv", format!("Title,Prompt,Folder,Collections\n{row}"));
        app.import_files(&["again.csv"]).await;
        let prompts = app.exported().await["prompts"].take();
        assert!(crate::support::holds(&prompts[2], &expected), "{row}: {prompts}");
    }
    app.write("odd.csv", "title,prompt\n1.10,a\n返信,b\n要約,c\n1.10,d\n");
    assert_says(
        &app.import_files(&["odd.csv"]).await,
        &["4 added", "prompt 1-10\n", "prompt 1-10-2\n"],
    );
    assert_says(
        &app.refused(&["import", "--workspace", "demo", &format!("{FILES}/Staff.csv")])
            .await,
        &["columns Title and Prompt"],
    );
}

#[tokio::test]
async fn a_folder_becomes_documents_and_nothing_is_dropped_silently() {
    let app = App::new(Engine::Sqlite).await;
    for name in ["Returns policy.docx", "Shipping.pdf", "Locked.pdf", "teapot.png"] {
        app.write(
            &format!("docs/{name}"),
            std::fs::read(format!("{FILES}/{name}")).unwrap(),
        );
    }
    app.write_on_windows("docs/README.md", "---\ntitle: Prices\n---\nTea is $1.\n");
    app.write("docs/team/readme.TXT", "Team");
    for skipped in ["film.mp4", ".env", ".git/config", "package.json"] {
        app.write(&format!("docs/{skipped}"), "{}");
    }
    std::os::unix::fs::symlink(app.path("data/secret.key"), app.path("docs/key.txt")).unwrap();
    let skips = [
        "film.mp4: it is not a kind",
        ".env: it is hidden",
        ".git: it is hidden",
        "package.json: it is no bundle",
        "key.txt: it is a link",
        "Locked.pdf: the file needs a password",
    ];
    assert_says(&app.import_files(&["docs", "--dry-run"]).await, &skips);
    assert_holds!(app.exported().await, {"resources": "$absent"});

    app.import("resources: [{name: shipping, uri: 'old://ship', text: x, collections: [support]}]")
        .await;
    assert_says(
        &app.import_files(&["docs", "--dry-run"]).await,
        &["added resource shipping-2"],
    );
    assert_says(
        &app.import_files(&["docs", "--same-name", "replace"]).await,
        &["4 added, 1 changed, 0 unchanged, 0 trashed, 6 skipped"],
    );
    assert_holds!(app.exported().await["resources"], [
        {"uri": "old://ship", "collections": ["support"], "original": {"name": "Shipping.pdf"}},
        {"uri": "docs://readme", "mimeType": "text/markdown", "text": "---\r\ntitle: Prices\r\n---\r\nTea is $1.\r\n"},
        {"uri": "docs://returns-policy", "title": "Returns policy", "mimeType": "text/markdown"},
        {"uri": "docs://team-readme", "folder": "team", "text": "Team"},
        {"uri": "docs://teapot", "mimeType": "image/png"},
    ]);
    assert_says(&app.import_files(&["docs"]).await, &["0 added, 0 changed, 5 unchanged"]);
    assert_says(
        &app.import_files(&["docs/README.md", "--markdown", "prompts"]).await,
        &["added prompt README"],
    );

    app.write("docs/broken.yaml", "format: 1\nprompts: [");
    assert_says(
        &app.refused(&["import", "--workspace", "demo", "docs"]).await,
        &["broken.yaml: this is not valid YAML"],
    );
    app.write("many.json", format!("[{}0]", "0,".repeat(3_000_000)));
    assert_says(
        &app.refused(&["import", "--workspace", "demo", "many.json"]).await,
        &["more than 3000000 values"],
    );
}

async fn the_browser_shows_an_import_before_it_happens(app: App) {
    let (node, client) = app
        .start("workspace: {review: true}\nprompts: [{name: a, text: old}]")
        .await;
    let (editor, owner) = (
        app.member(&node, "editor", &[]).await,
        app.member(&node, "owner", &[]).await,
    );
    let sheet = b"Title,Prompt\nA,new\n<b>B</b>,new\nC,\n";
    let preview = editor
        .upload(&editor.open("/w/demo/import").await, "Check the files", "p.csv", sheet)
        .await;
    assert_eq!(preview.texts("#added li"), ["A prompt a-2", "<b>B</b> prompt b-b-b"]);
    let preview = editor
        .press(&preview, "Read them again", &[("same_name", "replace")])
        .await;
    assert_eq!(
        [preview.text("#changed li > bdi"), preview.text("#added li")],
        ["A", "<b>B</b> prompt b-b-b"]
    );
    assert!(preview.text("#skipped").contains("It has no prompt."));
    let borrowed = owner
        .post(
            "/w/demo/import",
            &[("staged", &preview.value("staged")), ("action", "publish")],
        )
        .await;
    assert!(borrowed.text("main").contains("choose them again"));

    let second = app.serve(&[]).await;
    assert!(
        editor
            .at(&second)
            .press(&preview, "Import and submit", &[])
            .await
            .text("main")
            .contains("submitted for review")
    );
    assert_eq!(
        (
            client.all("prompts", "name").await.len(),
            client.said("a", json!({})).await.as_str()
        ),
        (1, "old")
    );
    owner
        .fill(
            &format!("{}/review", owner.open_item("prompts", "A").await.path),
            "Approve",
            &[],
        )
        .await;
    assert_eq!(client.said("a", json!({})).await, "new");

    let tool = b"format: 1\ntools: [{name: t, sql: SELECT 1}]";
    let refused = editor
        .upload(&editor.open("/w/demo/import").await, "Check the files", "t.yaml", tool)
        .await;
    assert!(refused.status == 422 && refused.text("[role=alert]").contains("developer role"));
}
