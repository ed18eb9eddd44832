//! Tests how `fetch` gives a long text in sections and pages.

use serde_json::{Value, json};

use super::{document, fetch, filler, handbook, library, load, search, serve};
use crate::support::Client;

async fn all_pages(client: &Client, id: &str) -> Vec<Value> {
    let mut pages = vec![fetch(client, id).await];
    while let Some(next) = pages.last().unwrap()["metadata"]["next"].as_str() {
        pages.push(fetch(client, next).await);
    }
    assert!(pages.iter().all(|page| page.to_string().len() < 40_000));
    pages
}

fn joined(pages: &[Value]) -> String {
    pages.iter().map(|page| page["text"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn pages_add_up_to_the_whole() {
    let texts = [
        handbook(),
        "茶".repeat(40_000),
        "\"\\\u{1}".repeat(20_000),
        format!("a{}b", "\n".repeat(70_000)),
        String::from_iter((0..12_000).map(|n| format!("# A heading that repeats {}\n", n % 2))),
    ];
    let (_app, _node, client) = library(
        texts
            .iter()
            .enumerate()
            .map(|(n, text)| document(&format!("d{n}"), text)),
    )
    .await;
    for (n, text) in texts.iter().enumerate() {
        let (uri, pages) = (
            format!("docs://d{n}"),
            all_pages(&client, &format!("docs://d{n}")).await,
        );
        assert!(pages.len() > 1 && joined(&pages) == *text, "{uri}");
        assert_eq!(pages[0]["metadata"]["page"], format!("1 of {}", pages.len()));
        assert_eq!(client.text_at(&uri).await.as_ref(), Some(text));
    }
    let pages = all_pages(&client, "docs://d0").await;
    assert_holds!(pages[0], {"metadata": {"outline": "~\n  - Returns (#returns)\n    - Damaged goods (#damaged-goods)\n"}});
    assert!(pages[1]["text"].as_str().unwrap().starts_with("## Chapter"));
    assert_eq!(fetch(&client, "docs://d0#page=2").await["text"], pages[1]["text"]);
}

#[tokio::test]
async fn a_long_section_opens_at_the_passage() {
    let section = format!(
        "# Long\n\n{0}\n\nThe zeppelin lands.\n\n{0}\n\n",
        vec![filler(14); 50].join("\n\n")
    );
    let (_app, _node, client) = library([document("d", format!("{section}# Short\n\nOther."))]).await;
    assert_eq!(joined(&all_pages(&client, "docs://d#long").await), section);
    let reply = search(&client, "zeppelin").await;
    assert_holds!(fetch(&client, reply["results"][0]["id"].as_str().unwrap()).await, {"text": "~zeppelin", "metadata": {"page": "2 of 3"}});
}

#[tokio::test]
async fn an_id_that_no_longer_fits_says_so() {
    let (app, _node, client) = library([document("d", handbook())]).await;
    let refusal = async |id: &str| {
        let result = client.call("fetch", json!({"id": id})).await;
        assert_eq!(result["isError"], true, "{id}");
        result["content"][0]["text"].as_str().unwrap().to_owned()
    };
    assert!(refusal("docs://d#refunds").await.contains("Returns (#returns)"));
    for page in ["0", "99", "x", "-1"] {
        assert!(
            refusal(&format!("docs://d#page={page}"))
                .await
                .contains("The pages are 1 to 5")
        );
    }
    assert!(refusal("docs://other#returns").await.contains("not found"));

    let first = fetch(&client, "docs://d").await;
    load(
        &app,
        "demo",
        json!({"resources": [document("d", format!("{}\n\n{}", filler(30), handbook()))]}),
        &[],
    )
    .await;
    assert!(
        refusal(first["metadata"]["next"].as_str().unwrap())
            .await
            .ends_with("Start again with docs://d.")
    );
    assert_holds!(fetch(&client, "docs://d#damaged-goods~99").await, {"text": "~cracked teapot"});
}

#[tokio::test]
async fn an_address_may_have_a_fragment_of_its_own() {
    let own = json!({"name": "own", "uri": "docs://d#two", "text": "# One\n\nAlpaca.\n\n# Two\n\nBison."});
    let template = json!({"name": "t", "uriTemplate": "notes://{path}#{part}", "text": "At {{path}}#{{part}}"});
    let bundle =
        json!({"resources": [document("d", "# One\n\nFirst.\n\n# Two\n\nSecond."), own], "templates": [template]});
    let (_app, _node, client) = serve(bundle, &[]).await;
    assert_holds!(fetch(&client, "docs://d#two").await, {"title": "own"});
    assert_holds!(search(&client, "bison").await, {"results": [{"id": "docs://d#two#two"}]});
    assert_holds!(fetch(&client, "docs://d#two#two").await, {"text": "# Two\n\nBison."});
    assert_holds!(fetch(&client, "notes://a#b").await, {"text": "At a#b"});
    // The other document has taken the id that this section would have.
    let id = search(&client, "second").await["results"][0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_holds!(fetch(&client, &id).await, {"text": "# Two\n\nSecond."});
}
