//! Tests how a model learns of skills and reads them with the library tools alone.

use serde_json::{Value, json};

use super::{assert_says, awkward, write};
use crate::support::{App, Client, Engine};

const SKILLS: &str = "
    workspace: {libraryTools: true}
    resources: [{name: hours, uri: 'docs://hours', text: We open at nine.}]
    skills:
      - {name: slides, description: Use this skill whenever the user wants to make a presentation., text: Keep it short., collections: [shop], files: [{path: guide.md, text: Six words}]}
      - {name: deploy, description: Ships a release., frontMatter: 'disable-model-invocation: true'}";

async fn fetch(client: &Client, id: &str) -> Value {
    let result = client.call("fetch", json!({"id": id})).await;
    result
        .get("structuredContent")
        .unwrap_or(&result["content"][0]["text"])
        .clone()
}

async fn overview(client: &Client) -> String {
    client.all("tools", "description").await.remove(1)
}

#[tokio::test]
async fn search_finds_a_skill_and_fetch_reads_its_files() {
    let app = App::new(Engine::Sqlite).await;
    write(&app, "returns", &awkward());
    app.import_files(&["returns"]).await;
    let (node, client) = app.start(SKILLS).await;
    let found = client
        .call("search", json!({"query": "I need slides for a presentation"}))
        .await;
    assert_holds!(found["structuredContent"]["results"][0], {"id": "skill://slides/SKILL.md", "kind": "skill", "text": "~to make a presentation.", "use": "~call fetch"});
    assert_holds!(client.call("search", json!({"query": "nine", "kind": "skill"})).await, {"structuredContent": {"results": []}});
    assert_holds!(client.call("search", json!({"query": "ships release"})).await, {"structuredContent": {"results": []}});
    assert_holds!(fetch(&client, "skill://slides/SKILL.md").await, {"text": "~Keep it short.", "metadata": {"use": "~skill://slides/PATH", "files": "SKILL.md\nguide.md"}});
    for id in [
        "scripts/run",
        "./scripts/run",
        "run",
        "returns/scripts/run",
        "skill://returns/Scripts/RUN",
        "${CLAUDE_SKILL_DIR}/scripts/run",
    ] {
        let page = fetch(&client, id).await;
        assert_holds!(page, {"text": "~touch ran", "title": "returns: scripts/run"});
        assert_eq!(page["id"], "skill://returns/scripts/run", "{id}");
    }
    assert_holds!(fetch(&client, "assets/").await, {"text": "~assets/logo.png\n"});
    assert_holds!(client.call("fetch", json!({"id": "assets/logo.png"})).await, {"content": [{}, {"type": "image"}]});
    assert_holds!(
        fetch(&client, "guide.md").await,
        "~skill://returns/guide.md, skill://slides/guide.md"
    );
    assert_holds!(
        fetch(&client, "skill://slides/gone.md").await,
        "~It has:\nSKILL.md\nguide.md"
    );

    for id in ["skill://returns/../slides/guide.md", "../slides/guide.md"] {
        assert_holds!(fetch(&client, id).await, {"id": "skill://slides/guide.md"});
    }
    assert_holds!(
        fetch(&client, "skill://slide/SKILL.md").await,
        "~The skills are: returns, slides"
    );

    let shop = app.client(&node, &["--collection", "shop"]).await;
    assert_holds!(
        fetch(&shop, "skill://slides/../returns/scripts/run").await,
        "~has no file"
    );
    assert_holds!(fetch(&shop, "guide.md").await, {"text": "Six words"});
    assert_holds!(fetch(&shop, "scripts/run").await, "~not found");
    assert_holds!(shop.call("search", json!({"query": "handles returns"})).await, {"structuredContent": {"results": []}});
    assert!(!overview(&shop).await.contains("returns:"));

    let member = app.member(&node, "member", &[]).await;
    let cited = member.open("/w/demo/read?id=skill://slides/SKILL.md").await;
    assert_eq!(cited.text("article"), "Keep it short.");
}

#[tokio::test]
async fn the_description_of_fetch_names_the_skills_within_a_bound() {
    let app = App::new(Engine::Sqlite).await;
    let (_node, client) = app.start(SKILLS).await;
    let described = overview(&client).await;
    assert!(
        described.ends_with("follow it:\n- slides: make a presentation."),
        "{described}"
    );
    let mut events = client.listen(json!({"toolsListChanged": true})).await;
    for (count, end) in [(12, "é…"), (300, "which search finds.")] {
        let skills =
            Vec::from_iter((0..count).map(|n| json!({"name": format!("skill-{n}"), "description": "é".repeat(500)})));
        app.import(&format!("skills: {}", json!(skills))).await;
        assert_eq!(events.notice().await, "tools");
        let described = overview(&client).await;
        assert!(described.len() <= 2000 && described.ends_with(end), "{described}");
        assert_says(&described, &["- slides", "- skill-11"]);
    }
    assert_eq!(client.all("tools", "name").await.len(), 4);
    for (kind, counts) in [(None, 3..=3), (Some("skill"), 10..=20)] {
        let mut arguments = json!({"query": "skill"});
        kind.into_iter().for_each(|kind| arguments["kind"] = kind.into());
        let found = client.call("search", arguments).await;
        assert!(
            counts.contains(&found["structuredContent"]["results"].as_array().unwrap().len()),
            "{found}"
        );
    }
}
