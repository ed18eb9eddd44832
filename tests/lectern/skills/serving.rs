//! Tests MCP's skills extension, and the prompt and the resource that stand for a skill in other apps.

use serde_json::json;

use super::{DESCRIPTION, assert_says, awkward, entry, load, manifest, write};
use crate::support::{App, Engine};

on_both_stores!(
    files_are_served_byte_for_byte,
    included_documents_stay_current,
    listeners_hear_of_what_they_reach
);

async fn files_are_served_byte_for_byte(app: App) {
    write(&app, "returns", &awkward());
    assert_says(
        &app.import_files(&["returns"]).await,
        &["added skill returns", "1 added"],
    );
    let node = app.serve(&[]).await;
    let client = app.client(&node, &[]).await;
    assert_eq!(load(&client, "returns").await, awkward());
    assert!(!app.path("ran").exists());
    assert_holds!(client.ask("server/discover", json!({})).await, {"capabilities": {"extensions": {"io.modelcontextprotocol/skills": {"directoryRead": true}}}});
    let listed = client.list("skills").await;
    assert_holds!(listed, {"skills": [entry(&client, "returns").await["skill"]], "ttlMs": 60000, "cacheScope": "private"});
    assert_eq!(
        listed["skills"][0]["frontmatter"],
        json!({"license": "MIT", "description": "Handles returns: all of them.\n", "name": "returns", "metadata": {"version": "1.10", "tags": ["a", 2, "yes"]}})
    );
    assert_holds!(client.list("resources").await, {"resources": [{"uri": "skill://returns/SKILL.md", "name": "returns", "mimeType": "text/markdown"}]});
    for (path, media_type) in [
        ("GUIDE.md", "text/markdown"),
        ("assets/logo.png", "image/png"),
        ("scripts/../scripts/types.ts", "text/plain"),
    ] {
        assert_holds!(client.read(&format!("skill://returns/{path}")).await, {"contents": [{"mimeType": media_type}]});
    }
    for path in ["gone.md", "../returns/guide.md", "scripts", "%ff"] {
        assert_holds!(client.read(&format!("skill://returns/{path}")).await, {"code": -32602});
    }
    let in_session = client.in_session("2025-06-18").await;
    assert_eq!(load(&in_session, "returns").await, awkward());
    for uri in [
        "skill://returns",
        "skill://returns/guide.md",
        "skill://returns/nested/SKILL.md",
        "skill://other/SKILL.md",
        "é",
    ] {
        assert_holds!(in_session.ask("skills/get", json!({"uri": uri})).await, {"code": -32602});
    }
}

#[tokio::test]
async fn folders_are_listed_in_pages() {
    let app = App::new(Engine::Sqlite).await;
    write(&app, "returns", &awkward());
    app.import_files(&["returns"]).await;
    let node = app.serve(&["--resource-page-size", "2"]).await;
    let client = app.client(&node, &[]).await;
    let list = async |uri: &str, cursor: &serde_json::Value| {
        client
            .ask("resources/directory/read", json!({"uri": uri, "cursor": cursor}))
            .await
    };
    let first = list("skill://returns/scripts", &json!(null)).await;
    assert_holds!(first, {"resources": [{"uri": "skill://returns/scripts/__init__.py", "name": "__init__.py", "size": 0}, {"name": "run"}]});
    assert_holds!(list("skill://returns/scripts", &first["nextCursor"]).await, {"resources": [{"name": "types.ts"}], "nextCursor": "$absent"});
    assert_holds!(list("skill://returns/assets", &first["nextCursor"]).await, {"message": "~cursor is not valid"});
    let root = list("skill://returns", &json!(null)).await;
    assert_holds!(list("skill://returns", &root["nextCursor"]).await, {"resources": [{"uri": "skill://returns/assets", "mimeType": "inode/directory"}, {"name": "config.yaml"}]});
    for uri in [
        "skill://returns/SKILL.md",
        "skill://returns/gone",
        "skill://other",
        "docs://x",
    ] {
        assert_holds!(list(uri, &json!(null)).await, {"code": -32602});
    }
}

#[tokio::test]
async fn lists_follow_order_paging_and_collections() {
    let app = App::new(Engine::Sqlite).await;
    let skill = |name: &str, collection: &str| {
        format!("{{name: {name}, description: {DESCRIPTION}, text: Skill, collections: [{collection}]}}")
    };
    let skills = [skill("c", "shop"), skill("a", "staff"), skill("b", "shop")].join(", ");
    let printed = app
        .import(&format!(
            "workspace: {{cache: {{skills/list: {{ttlMs: 5, scope: public}}}}}}\nskills: [{skills}]\n\
         prompts: [{{name: z, text: Prompt, collections: [shop]}}, {{name: b, text: Prompt, collections: [staff]}}]\n\
         resources: [{{name: d, uri: 'docs://d', text: x, collections: [shop]}}]"
        ))
        .await;
    assert_says(&printed, &["A prompt and a skill are both named b"]);
    let node = app.serve(&["--page-size", "1", "--resource-page-size", "1"]).await;
    let (all, shop) = (
        app.client(&node, &[]).await,
        app.client(&node, &["--collection", "shop"]).await,
    );
    assert_eq!(
        all.all("skills", "uri").await,
        ["c", "a", "b"].map(|name| format!("skill://{name}/SKILL.md"))
    );
    assert_holds!(all.list("skills").await, {"ttlMs": 5, "cacheScope": "private"});
    assert_holds!(all.read("skill://a/SKILL.md").await, {"ttlMs": 5});
    assert_eq!(all.all("prompts", "name").await, ["z", "b", "c", "a"]);
    assert_eq!(shop.all("prompts", "name").await, ["z", "c", "b"]);
    assert_eq!(
        (all.said("b", json!({})).await, shop.said("b", json!({})).await),
        ("Prompt".into(), "Skill".into())
    );
    assert_eq!(shop.all("resources", "name").await, ["d", "c", "b"]);
    assert_eq!(shop.all("skills", "uri").await.len(), 2);
    assert_eq!(shop.text_at("skill://a/SKILL.md").await, None);
    assert_holds!(entry(&shop, "a").await, {"message": "~No skill"});
    assert_holds!(shop.ask("resources/directory/read", json!({"uri": "skill://a"})).await, {"message": "~no folder"});
    assert_holds!(shop.get("a", json!({})).await, {"message": "~Unknown prompt"});
}

#[tokio::test]
async fn a_skill_is_a_prompt_with_links_to_its_files() {
    let app = App::new(Engine::Sqlite).await;
    write(&app, "all/returns", &awkward());
    app.write(
        "all/fix/SKILL.md",
        manifest("fix", "Fix $0 by $when.").replace("---\n\n", "arguments: [what, when]\n---\n"),
    );
    app.write("all/bare/SKILL.md", "---\nname: bare\ndescription: Say hello.\n---");
    app.import_files(&["all"]).await;
    let (_node, client) = app
        .start("prompts: [{name: p, messages: [{media: 'skill://returns/assets/logo.png'}]}]")
        .await;
    let messages = client.get("returns", json!({})).await["messages"].clone();
    assert_holds!(messages[0], {"role": "user", "content": {"text": "Read GUIDE.md, at $1 for {{one}}."}});
    assert_holds!(messages[1], {"content": {"text": "~skill://returns/PATH"}});
    assert_holds!(messages[2], {"content": {"type": "resource_link", "uri": "skill://returns/guide.md", "name": "guide.md"}});
    assert_eq!(messages.as_array().unwrap().len(), 1 + awkward().len());
    assert_holds!(client.get("fix", json!({"what": "it", "when": "noon"})).await, {"messages": [{"content": {"text": "Fix it by noon."}}]});
    assert_eq!(client.said("bare", json!({})).await, "Say hello.");
    assert_holds!(client.get("p", json!({})).await, {"messages": [{"content": {"type": "image"}}]});
}

const WITH_POLICY: &str = "
    resources: [{name: policy, uri: 'docs://policy', text: 30 days, collections: [staff]}]
    skills:
      - name: returns
        description: Handles returns.
        collections: [staff, shop]
        text: Read policy.md and own.md.
        files: [{path: policy.md, document: policy}, {path: own.md, text: Own}]";

async fn included_documents_stay_current(app: App) {
    assert_says(
        &app.import(WITH_POLICY).await,
        &["It uses policy, which is not in the collection shop"],
    );
    let node = app.serve(&[]).await;
    let (client, shop) = (
        app.client(&node, &[]).await,
        app.client(&node, &["--collection", "shop"]).await,
    );
    assert_eq!(load(&client, "returns").await["policy.md"], b"30 days");
    app.import("resources: [{name: policy, uri: 'docs://policy', blob: AP8=, collections: [staff]}]")
        .await;
    assert_eq!(load(&client, "returns").await["policy.md"], b"\0\xff");
    assert_holds!(client.list("skills").await, {"skills": [entry(&client, "returns").await["skill"]]});

    // A caller who may not read the document gets no part of the skill.
    assert_holds!(shop.list("skills").await, {"skills": []});
    for reply in [
        entry(&shop, "returns").await,
        shop.read("skill://returns/policy.md").await,
        shop.get("returns", json!({})).await,
    ] {
        assert_holds!(reply, {"code": -32602, "message": "~includes a document that cannot be read"});
    }
    let limited = app.member(&node, "editor", &["--collection", "shop"]).await;
    let refused = limited
        .open(&limited.open_item("skills", "returns").await.link("Download"))
        .await;
    assert_says(&refused.text("main"), &["It uses policy"]);

    let editor = app.member(&node, "editor", &[]).await;
    let document = editor.open_item("resources", "policy").await;
    assert_eq!(document.text("#used-by li"), "returns");
    assert_says(
        &editor.press(&document, "Delete", &[]).await.text("#concerns"),
        &["returns", "takes that away"],
    );
}

#[tokio::test]
async fn included_documents_count_towards_the_limit() {
    let app = App::new(Engine::Sqlite).await;
    let skill =
        "skills: [{name: s, description: D, files: [{path: a.txt, document: big}, {path: b.txt, document: big}]}]";
    app.write("big.txt", "small");
    app.import_files(&["big.txt"]).await;
    let (_node, client) = app.start(skill).await;
    app.write("big.txt", "large ".repeat(1_500_000));
    assert_says(&app.import_files(&["big.txt"]).await, &["larger than 16 MiB"]);
    assert_holds!(client.list("skills").await, {"skills": []});
    assert_says(&app.import_refused(skill).await, &["may have 16 MiB"]);
}

async fn listeners_hear_of_what_they_reach(app: App) {
    let (node, client) = app.start(WITH_POLICY).await;
    let uris = ["SKILL.md", "own.md", "policy.md"].map(|path| format!("skill://returns/{path}"));
    let filter = json!({"promptsListChanged": true, "resourcesListChanged": true, "toolsListChanged": true, "resourceSubscriptions": uris});
    let mut events = client.listen(filter.clone()).await;
    let mut outsider = app.client(&node, &["--collection", "other"]).await.listen(filter).await;

    let edited = WITH_POLICY.replace("text: Own", "text: Mine");
    let edits: [(&str, &[&str]); 4] = [
        (WITH_POLICY, &[]),
        (&edited, &["prompts", "resources", "SKILL.md", "own.md", "policy.md"]),
        (
            &edited.replace("30 days", "60 days"),
            &["resources", "SKILL.md", "policy.md"],
        ),
        (
            "resources: [{name: other, uri: 'docs://other', text: x}]",
            &["resources"],
        ),
    ];
    for (round, (edit, notices)) in edits.into_iter().enumerate() {
        app.import(edit).await;
        for notice in notices {
            assert_eq!(events.notice().await.replace("skill://returns/", ""), *notice);
        }
        // A tool's notification comes next, which shows that the edit caused no others.
        app.import(&format!(
            "tools: [{{name: bell, sql: SELECT {round}, collections: [other]}}]"
        ))
        .await;
        assert_eq!([events.notice().await, outsider.notice().await], ["tools"; 2]);
    }
}
