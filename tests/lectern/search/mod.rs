//! Tests of the tools `search` and `fetch`, and of the pages that show the same to people.

mod fetching;
mod languages;
mod pages;
mod passages;
mod properties;
mod ranking;
mod rows;

use serde_json::{Value, json};

use crate::support::{App, Client, Engine, Node};

fn document(name: &str, text: impl AsRef<str>) -> Value {
    json!({"name": name, "uri": format!("docs://{name}"), "mimeType": "text/markdown", "text": text.as_ref()})
}

fn with(mut item: Value, key: &str, value: impl Into<Value>) -> Value {
    item[key] = value.into();
    item
}

/// Imports a bundle that is given as JSON, with the library tools on.
async fn load(app: &App, workspace: &str, mut bundle: Value, flags: &[&str]) {
    (bundle["format"], bundle["workspace"]["libraryTools"]) = (1.into(), true.into());
    app.write("library.json", bundle.to_string());
    app.run(&[&["import", "--workspace", workspace, "library.json"], flags].concat())
        .await;
}

async fn serve(bundle: Value, flags: &[&str]) -> (App, Node, Client) {
    let app = App::new(Engine::Sqlite).await;
    load(&app, "demo", bundle, &[]).await;
    let node = app.serve(flags).await;
    let client = app.client(&node, &[]).await;
    (app, node, client)
}

async fn library(documents: impl IntoIterator<Item = Value>) -> (App, Node, Client) {
    serve(json!({"resources": Vec::from_iter(documents)}), &[]).await
}

async fn call(client: &Client, tool: &str, arguments: Value) -> Value {
    let result = client.call(tool, arguments).await;
    assert_eq!(result["isError"], false, "{result}");
    result["structuredContent"].clone()
}

async fn search(client: &Client, query: &str) -> Value {
    call(client, "search", json!({"query": query})).await
}

async fn fetch(client: &Client, id: &str) -> Value {
    call(client, "fetch", json!({"id": id})).await
}

fn ids(reply: &Value) -> Vec<String> {
    let results = reply["results"].as_array().unwrap().iter();
    results
        .map(|result| result["id"].as_str().unwrap().replace("docs://", ""))
        .collect()
}

async fn found(client: &Client, query: &str) -> Vec<String> {
    ids(&search(client, query).await)
}

/// Returns numbered sentences of about 60 bytes each, which no test searches for.
fn filler(sentences: usize) -> String {
    Vec::from_iter((0..sentences).map(|n| format!("Paragraph filler goes along here as sentence number n{n}x.")))
        .join(" ")
}

/// Returns a handbook of about 130 KB, with one answer in the middle of a long section.
fn handbook() -> String {
    let chapter = |n| format!("## Chapter {n}\n\n{}\n\n{}\n\n", filler(14), filler(14));
    let returns = format!(
        "## Returns\n\n{}\n\n### Damaged goods\n\n{}\n\nWe replace a cracked teapot within 14 days. {}\n\n{}\n\n",
        filler(3),
        filler(14),
        filler(6),
        filler(14)
    );
    let [before, after] = [0..40, 40..80].map(|chapters| String::from_iter(chapters.map(chapter)));
    format!("# Handbook\n\n{before}{returns}{after}")
}
