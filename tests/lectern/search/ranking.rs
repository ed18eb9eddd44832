//! Tests what a question matches, in which order, and that results follow each edit.

use serde_json::json;

use super::{call, document, filler, found, ids, library, load, search, serve, with};
use crate::support::{App, Engine, http};

on_both_stores!(results_follow_each_edit_on_every_node);

async fn results_follow_each_edit_on_every_node(app: App) {
    let long = String::from_iter((0..200_000).map(|n| format!("w{n} "))) + "zeppelin";
    let documents = [
        with(
            document(
                "shipping",
                "Parcels leave daily. A refund is rare. Write to <post/office>.",
            ),
            "collections",
            ["a"],
        ),
        with(document("money", "We refund within a week."), "title", "Refunds"),
        with(document("aside", "refund"), "listed", false),
        document("long", long),
    ];
    load(&app, "demo", json!({"bundle": "docs", "resources": documents}), &[]).await;
    let (one, two) = (app.serve(&[]).await, app.serve(&[]).await);
    let client = app.client(&one, &[]).await;
    assert_eq!(found(&client, "how do refunds work?").await, ["money", "shipping"]);
    assert_eq!(found(&client, "OFFICE").await, ["shipping"]);
    assert_holds!(search(&client.at(&two), "zeppelin").await, {"results": [{"text": "~w199999 zeppelin"}]});
    assert_eq!(found(&client, "\"parcel* AND (body: -\0 '").await, ["shipping"]);
    assert!(found(&client, " ?! ").await.is_empty());
    assert_eq!(
        found(&app.client(&one, &["--collection", "a"]).await, "refund").await,
        ["shipping"]
    );

    let next = json!({"bundle": "docs", "resources": [document("money", "Vouchers only")]});
    load(&app, "demo", next.clone(), &["--draft"]).await;
    assert!(found(&client, "voucher").await.is_empty());
    load(&app, "demo", next, &["--prune"]).await;
    for client in [client.at(&one), client.at(&two)] {
        assert!(found(&client, "refund").await.is_empty());
        assert_eq!(found(&client, "voucher").await, ["money"]);
    }
}

#[tokio::test]
async fn titles_headings_and_rare_words_count_for_more() {
    let (_app, _node, client) = library([
        document("body", "Ask about the warranty at the desk in the shop."),
        document("heading", "# Warranty\n\nAsk about it at the desk in the shop."),
        with(
            document("title", "Ask about delivery at the desk in the shop."),
            "title",
            "Gifts",
        ),
        document("mention", "Ask about gifts at the desk in the shop."),
        document("chatter", "How do I do it? How do you? I do not know how I do."),
        document("first", "Kettles are sold here."),
        document("second", "Kettles are sold here."),
    ])
    .await;
    assert_eq!(found(&client, "warranty").await, ["heading", "body"]);
    assert_eq!(found(&client, "gift").await, ["title", "mention"]);
    assert_eq!(found(&client, "desk shop delivery").await[0], "title");
    assert_eq!(found(&client, "How do I get a kettle?").await, ["first", "second"]);
    assert_eq!(found(&client, "how do I do it").await[0], "chatter");
    let repeated = format!("warranty {}", "gifts Gifts ".repeat(500));
    assert_eq!(
        search(&client, &repeated).await,
        search(&client, "warranty gifts").await
    );
}

#[tokio::test]
async fn phrases_and_codes_match_exactly() {
    let (_app, _node, client) = library([
        document("next", "Invoice INV-00043 is paid, as are 00042 others."),
        document("longer", "Invoice INV-000421 is paid."),
        document("part", "See INV-00042-B."),
        document("exact", "Invoice INV-00042 is overdue since the spring."),
        document("chinese", "发票INV-00077已经付款。"),
        document("apart", "The teapot is blue, and blue teapots sell."),
        document("together", "One blue\nteapot is left."),
        with(document("across", "Teapot care"), "title", "Blue"),
        document("pronoun", "It is what it is, and it stays."),
        document("department", "Ask IT for a new laptop when yours has broken down."),
    ])
    .await;
    for query in ["INV-00042", "inv-00042?", "What about ＩＮＶ－００042"] {
        let results = found(&client, query).await;
        assert!(
            results.starts_with(&["exact".to_owned(), "part".to_owned()]),
            "{query}: {results:?}"
        );
        assert!(!results.contains(&"next".to_owned()) && !results.contains(&"longer".to_owned()));
    }
    assert_eq!(found(&client, "INV-00077").await, ["chinese"]);
    assert!(found(&client, "INV-00099").await.is_empty());
    for query in ["\"blue teapot\"", "„Blue Teapot“", "invoice «blue teapot»"] {
        assert_eq!(found(&client, query).await, ["together"], "{query}");
    }
    assert_eq!(found(&client, "\"it is what it is\"").await, ["pronoun"]);
    assert_holds!(search(&client, "\"teapot blue\"").await, {"results": [], "notes": "$absent"});
    assert_holds!(search(&client, "\"laptop new\" broken").await, {"results": [{"id": "docs://department"}], "notes": ["~Nothing has the quoted words"]});
    assert_eq!(found(&client, "IT").await[0], "department");
}

#[tokio::test]
async fn a_limited_caller_gets_a_full_page() {
    let hidden = (0..40).map(|n| {
        with(
            document(&format!("h{n}"), "Tea, tea and tea."),
            "collections",
            ["staff"],
        )
    });
    let open = (0..25).map(|n| {
        with(
            document(&format!("o{n}"), "We also have some tea."),
            "collections",
            ["all"],
        )
    });
    let (app, node, client) = library(hidden.chain(open)).await;
    let names = |prefix: &str| Vec::from_iter((0..20).map(|n| format!("{prefix}{n}")));
    assert_eq!(found(&client, "tea").await, names("h"));
    assert_eq!(
        found(&app.client(&node, &["--collection", "all"]).await, "tea").await,
        names("o")
    );
}

#[tokio::test]
async fn prompts_are_found_with_the_way_to_use_them() {
    let prompt = json!({"name": "apology", "title": "Say sorry", "description": "Answers a complaint.",
        "arguments": [{"name": "tone", "required": false}], "text": "Apologise to {{customer}} for the delay, {{tone}}."});
    let image = json!({"name": "logo", "uri": "img://logo", "description": "Our crest in colour", "mimeType": "image/png", "blob": "AAEC"});
    let bundle = json!({"prompts": [prompt], "resources": [document("delays", "A delay is rare."), image]});
    let (app, node, client) = serve(bundle, &[]).await;
    let usage = "This is a prompt. To use it, call get_prompt with the name apology. Required arguments: customer. Optional arguments: tone.";
    assert_holds!(search(&client, "complaints").await, {"results": [{"id": "lectern://prompts/apology", "kind": "prompt",
        "title": "Say sorry", "text": "~Answers a complaint.\n\nApologise to {{customer}}", "use": usage}]});
    assert_holds!(super::fetch(&client, "lectern://prompts/apology").await, {"text": "~Apologise to", "metadata": {"use": usage}});
    assert_holds!(search(&client, "crest").await, {"results": [{"id": "img://logo", "text": "Our crest in colour"}]});

    assert_eq!(found(&client, "delay").await.len(), 2);
    for (kind, expected) in [
        ("prompt", &["lectern://prompts/apology"][..]),
        ("document", &["delays"]),
        ("row", &[]),
    ] {
        assert_eq!(
            ids(&call(&client, "search", json!({"query": "delay", "kind": kind})).await),
            expected
        );
    }
    assert_holds!(client.call("search", json!({"query": "delay", "kind": "tool"})).await, {"isError": true, "content": [{"text": "~document"}]});
    let limited = app.client(&node, &["--collection", "none"]).await;
    assert!(found(&limited, "delay").await.is_empty());
    assert_holds!(limited.call("fetch", json!({"id": "lectern://prompts/apology"})).await, {"isError": true});
}

#[tokio::test]
async fn what_is_past_a_limit_is_named() {
    let documents = (0..200).map(|n| document(&format!("d{n}"), format!("Oolong u{n}. {}", filler(20))));
    let (app, node, client) = serve(
        json!({"resources": Vec::from_iter(documents)}),
        &["--search-bytes", "150000"],
    )
    .await;
    assert_holds!(search(&client, "u0").await, {"results": [{"id": "docs://d0"}], "notes": ["~of the documents, prompts and skills were not searched"]});
    assert_holds!(search(&client, "u199").await, {"results": [], "notes": ["~were not searched"]});
    assert_holds!(search(&app.client(&node, &["--collection", "none"]).await, "u0").await, {"results": [], "notes": "$absent"});

    let roomy = app.serve(&[]).await;
    let client = client.at(&roomy);
    assert_holds!(search(&client, "u199").await, {"results": [{}], "notes": "$absent"});
    let long = String::from_iter((0..100_000).map(|n| format!("u{n} ")));
    assert_holds!(search(&client, &long).await, {"notes": ["~only its start was used"]});
}

#[tokio::test]
async fn indexes_keep_to_the_memory_of_the_node() {
    let app = App::new(Engine::Sqlite).await;
    let node = app
        .serve(&["--search-bytes", "150000", "--metrics-token", "secret"])
        .await;
    let held = async || {
        let response = http()
            .build()
            .unwrap()
            .get(format!("{}/metrics", node.base))
            .bearer_auth("secret")
            .send()
            .await;
        let text = response.unwrap().text().await.unwrap();
        text.lines()
            .find_map(|line| line.strip_prefix("lectern_search_index_bytes ")?.parse::<usize>().ok())
            .unwrap()
    };
    let documents = Vec::from_iter((0..20).map(|n| document(&format!("d{n}"), format!("Oolong. {}", filler(50)))));
    let mut clients = Vec::new();
    for workspace in ["a", "b", "c", "d", "e", "f"] {
        app.run(&["workspace", "create", workspace]).await;
        load(&app, workspace, json!({"resources": documents}), &[]).await;
        clients.push(node.client(workspace, &app.token(workspace, "t", &[]).await));
    }
    assert_eq!(held().await, 0);
    for client in clients.iter().chain(&clients) {
        assert_eq!(found(client, "oolong").await[0], "d0#~1");
        assert!((30_000..=150_000).contains(&held().await));
    }
}

#[tokio::test]
async fn signs_and_hyphens_are_read_as_people_mean_them() {
    let (_app, _node, client) = library([
        document("vitamin", "Vitamin C."),
        document("plus", "We write C++ here, and send an email when it builds."),
        document("sharp", "We write C# there, and pay into a 401K for 15 years."),
        document("apart", "Check the leak."),
        document("option", "Pass the option --leak-check to it."),
        document("city", "我在北京。大学很好"),
    ])
    .await;
    for (query, name) in [
        ("C++", "plus"),
        ("c#", "sharp"),
        ("C", "vitamin"),
        ("e-mail", "plus"),
        ("401(k)", "sharp"),
    ] {
        assert_eq!(found(&client, query).await, [name], "{query}");
    }
    assert_eq!(found(&client, "leak-check").await, ["option", "apart"]);
    assert!(found(&client, "1.5").await.is_empty() && found(&client, "\"北京大学\"").await.is_empty());
    assert_holds!(search(&client, "Which vitamin is in a bananna?").await, {"results": [{"lacks": ["bananna"]}]});
    assert_holds!(search(&client, "the e-mail").await, {"results": [{"lacks": "$absent"}]});
}
