//! Tests the search page, and the page that a citation opens.

use serde_json::json;

use super::{document, handbook, library, load, search, with};
use crate::support::{App, Engine, Visitor};

#[tokio::test]
async fn a_citation_opens_at_its_passage_for_those_who_may_read_it() {
    let hostile = "# A <script>alert(1)</script>\n\nA walrus <mark onclick=x>here</mark>.\n\n# B\n\nMore.";
    let plain = with(
        document("plain", hostile.replace("walrus", "otter")),
        "mimeType",
        "text/plain",
    );
    let handbook = with(document("handbook", handbook()), "collections", ["staff"]);
    let (app, node, client) = library([handbook, document("hostile", hostile), plain]).await;
    let path_for = async |query| {
        search(&client, query).await["results"][0]["url"]
            .as_str()
            .unwrap()
            .replace(&node.base, "")
    };
    let path = path_for("cracked teapot").await;

    assert!(
        Visitor::new(&node)
            .staying()
            .open(&path)
            .await
            .location()
            .starts_with("/login?next=")
    );
    let ann = app.member(&node, "member", &[]).await;
    let page = ann.open(&path).await;
    assert!(
        page.text("mark[autofocus]").starts_with("We replace a cracked teapot"),
        "{}",
        page.source
    );
    assert_eq!(page.texts("mark").len(), 1);
    assert_eq!(page.text(".paging .hint"), "Page 3 of 5");
    assert_eq!(ann.open(&page.link("Next")).await.text(".paging .hint"), "Page 4 of 5");
    assert_eq!(
        ann.open(&page.link("Chapter 79")).await.text(".paging .hint"),
        "Page 5 of 5"
    );
    assert!(
        ann.open(&path.replace("damaged-goods", "gone"))
            .await
            .text(".notice")
            .contains("no longer in this document")
    );

    for word in ["walrus", "otter"] {
        let page = ann.open(&path_for(word).await).await;
        assert!(page.texts("main script, [onclick]").is_empty());
        assert!(page.text("article").contains("<mark onclick=x>here</mark>") && page.text("mark").contains(word));
    }
    let outsider = app.member(&node, "member", &["--collection", "other"]).await;
    let (hidden, absent) = (
        outsider.open(&path).await,
        outsider.open("/w/demo/read?id=docs://none").await,
    );
    assert_eq!((hidden.status, hidden.text("main")), (404, absent.text("main")));
    assert_eq!(app.tenant(&node, "other").await.open(&path).await.status, 404);
}

#[tokio::test]
async fn an_editor_sees_what_the_model_would_find_for_a_member() {
    let app = App::new(Engine::Sqlite).await;
    app.upload("id,owner,note\n1,ann@example.test,Tea allowance\n", &[])
        .await
        .unwrap();
    let pay = json!({"name": "pay", "source": "db", "table": "db", "label": "note", "only": {"owner": "caller_email"}, "collections": ["all"]});
    let documents = [("menu", "all"), ("costs", "staff")]
        .map(|(name, collection)| with(document(name, "Tea <b>"), "collections", [collection]));
    load(&app, "demo", json!({"tables": [pay], "resources": documents}), &[]).await;
    let node = app.serve(&[]).await;
    let ann = app
        .account(
            &node,
            "ann@example.test",
            &["--workspace", "demo", "--role", "member", "--collection", "all"],
        )
        .await;
    let (editor, owner) = (
        app.member(&node, "editor", &[]).await,
        app.member(&node, "owner", &[]).await,
    );
    let found = async |person: &Visitor, more: &str| {
        let mut titles = person
            .open(&format!("/w/demo/search?q=tea{more}"))
            .await
            .texts(".found a");
        titles.sort();
        titles
    };
    assert_eq!(found(&ann, "").await, ["Tea allowance", "menu"]);
    assert_eq!(found(&ann, "&kind=document").await, ["menu"]);
    assert_eq!(found(&editor, "").await, ["costs", "menu"]);
    assert_eq!(found(&editor, "&who=user-1").await, ["menu"]);
    assert_eq!(found(&owner, "&who=user-1").await, ["Tea allowance", "menu"]);
    assert_eq!(
        app.count("SELECT count(*) FROM audit WHERE subject LIKE 'ann@example.test, and searched for%'")
            .await,
        2
    );

    let page = ann.open("/w/demo/search?q=tea").await;
    assert!(page.texts("select[name=who], main b").is_empty());
    let row = page.link("Tea allowance");
    assert!(ann.open(&row).await.text("article").contains("ann@example.test"));
    assert_eq!(editor.open(&row).await.status, 404);
    let limited = app.member(&node, "editor", &["--collection", "all"]).await;
    assert_eq!(
        limited.open("/w/demo/search").await.texts("select[name=who] option"),
        ["Yourself", "ann@example.test"]
    );
    for (person, status) in [(&ann, 403), (&limited, 404)] {
        assert_eq!(person.open("/w/demo/search?q=tea&who=user-2").await.status, status);
    }
}

#[tokio::test]
async fn lists_fold_words_as_search_does() {
    let (app, node, client) = library([
        document("one", "The ﬁnance Rück\u{ad}gabe of الطَّلَب"),
        document("two", "Other"),
    ])
    .await;
    let editor = app.member(&node, "editor", &[]).await;
    for word in ["FINANCE", "ruckgabe", "الطلب"] {
        assert_eq!(
            editor
                .open(&format!("/w/demo/resources?q={word}"))
                .await
                .texts(".item-text a"),
            ["one"]
        );
        assert_eq!(super::found(&client, word).await, ["one"]);
    }
}
