//! Tests a table's page, who may change what on it, and the page that asks a table.

use serde_json::json;

use super::{
    questions::{SHOP, TABLES},
    source::{Source, all_rows},
};
use crate::support::{Api, Page, eventually};

fn is_published(page: &Page) -> bool {
    page.text("#flash").starts_with("Published.")
}

#[tokio::test]
async fn saving_an_untouched_page_changes_nothing() {
    let source = Source::new(None).await;
    let odd = "\n      - {name: odd, source: db, table: order_lines, key: [sku, order_id], columns: [quantity, sku], label: order_id}";
    let (node, _client) = source.start(SHOP, &format!("{TABLES}{odd}")).await;
    let before = source.app.exported().await;
    for role in ["developer", "editor"] {
        let person = source.app.member(&node, role, &[]).await;
        for table in before["tables"].as_array().unwrap() {
            let page = person.open_item("tables", table["name"].as_str().unwrap()).await;
            let described = person.press(&page, "Publish", &[("description", "New")]).await;
            assert!(is_published(&described), "{}", described.text("main"));
            assert!(is_published(
                &person.press(&described, "Publish", &[("description", "")]).await
            ));
        }
    }
    assert_eq!(source.app.exported().await, before);
}

#[tokio::test]
async fn an_editor_describes_and_narrows_a_table_but_cannot_widen_it() {
    let source = Source::new(None).await;
    let items = "tables: [{name: staff, source: db, table: staff, columns: [id, name], only: {boss_id: caller_boss}}]";
    let (node, _client) = source.start(SHOP, items).await;
    let (app, client) = (&source.app, source.app.client(&node, &["--attr", "boss=1"]).await);
    let (editor, developer) = (
        app.member(&node, "editor", &[]).await,
        app.member(&node, "developer", &[]).await,
    );
    let page = editor.open_item("tables", "staff").await;
    assert!(!page.source.contains("salary"));
    let widenings: [&[(&str, &str)]; 4] = [
        &[
            ("columns[2]._origin", ""),
            ("columns[2].name", "salary"),
            ("columns[2].shown", "on"),
        ],
        &[("only[0].column", ""), ("only[0].value", "")],
        &[("table", "cafes")],
        &[("label", "name"), ("listOrder", "salary")],
    ];
    for changes in widenings {
        let refused = editor.press(&page, "Publish", changes).await;
        assert!(
            refused.text("[role=alert]").contains("needs the developer role"),
            "{changes:?}: {}",
            refused.text("main")
        );
        assert!(
            !editor
                .press(&page, "Try it", changes)
                .await
                .text("#outcome")
                .contains("90")
        );
    }
    let api = Api::new(
        &node,
        &app.token("demo", "editor", &["--manage", "--role", "editor"]).await,
    )
    .if_match("*");
    let mut open = json!({"source": "db", "table": "staff", "description": "People"});
    assert_eq!(api.send("PUT", "/demo/tables/staff", &open).await.status, 403);
    open["only"] = json!({"boss_id": "caller_boss"});
    api.done("PUT", "/demo/tables/staff", &open).await;
    assert_eq!(all_rows(&client, &json!({"table": "staff"})).await[0].len(), 2);

    let narrowed = [("columns[0].shown", ""), ("columns[1].description", "First name")];
    assert!(is_published(&editor.press(&page, "Publish", &narrowed).await));
    assert_eq!(all_rows(&client, &json!({"table": "staff"})).await, [["Bo"], ["Cy"]]);
    assert!(
        client
            .call("describe_tables", json!({}))
            .await
            .to_string()
            .contains("First name")
    );

    developer
        .press(
            &developer.open_item("tables", "staff").await,
            "Save draft",
            &[("columns[3].shown", "on")],
        )
        .await;
    assert_eq!(
        editor
            .press(&editor.open_item("tables", "staff").await, "Publish", &[])
            .await
            .status,
        422
    );
    assert_eq!(api.send("POST", "/demo/tables/staff/publish", "").await.status, 403);
    assert_eq!(api.send("DELETE", "/demo/tables/staff/draft", "").await.status, 403);
    assert_eq!(
        api.send("POST", "/demo/tables/staff/versions/1/restore", "")
            .await
            .status,
        403
    );
    assert_eq!(all_rows(&client, &json!({"table": "staff"})).await, [["Bo"], ["Cy"]]);
}

#[tokio::test]
async fn a_filter_is_offered_to_the_tables_that_hang_on_its_table() {
    let source = Source::new(None).await;
    let items = "tables: [{name: orders, source: db, table: orders}, {name: lines, source: db, table: order_lines}]";
    let (node, _client) = source.start(SHOP, items).await;
    let client = source
        .app
        .client(&node, &["--attr", "cafe=2", "--attr", "city=Oslo"])
        .await;
    let developer = source.app.member(&node, "developer", &[]).await;
    let page = developer
        .press(&developer.open_item("tables", "orders").await, "Add filter", &[])
        .await;
    assert_eq!(
        page.texts("[name='only[0].value'] option"),
        ["Choose", "cafe", "city", "email", "id", "workspace"]
    );
    let filter = |value| [("only[0].column", "cafe_id"), ("only[0].value", value)];
    for value in ["caller_email", "caller_city"] {
        assert!(
            developer
                .press(&page, "Publish", &filter(value))
                .await
                .text("#group-only")
                .contains("cannot equal")
        );
    }
    let orders = developer.press(&page, "Publish", &filter("caller_cafe")).await;
    let lines = developer.open(&orders.link("lines")).await;
    assert!(is_published(
        &developer
            .press(
                &developer.press(&lines, "Use the same filter", &[]).await,
                "Publish",
                &[]
            )
            .await
    ));
    assert_eq!(
        json!(all_rows(&client, &json!({"table": "lines"})).await),
        json!([[3, "B", 0]])
    );

    let lines = developer.open_item("tables", "lines").await;
    let asked = developer
        .press(&lines, "Publish", &[("only[0].column", ""), ("only[0].value", "")])
        .await;
    assert!(asked.text("#concerns").contains("the same filter"));
    assert_eq!(all_rows(&client, &json!({"table": "lines"})).await.len(), 1);
    assert!(is_published(&developer.press(&asked, "Publish anyway", &[]).await));
    assert_eq!(all_rows(&client, &json!({"table": "lines"})).await.len(), 5);
}

#[tokio::test]
async fn a_hidden_column_does_not_go_on_naming_the_rows() {
    let source = Source::new(None).await;
    let (node, client) = source
        .start(SHOP, "tables: [{name: staff, source: db, table: staff, label: name}]")
        .await;
    let developer = source.app.member(&node, "developer", &[]).await;
    let hidden = developer
        .press(
            &developer.open_item("tables", "staff").await,
            "Publish",
            &[("columns[1].shown", "")],
        )
        .await;
    assert!(hidden.text("main").contains("named by their key"));
    assert!(
        !client
            .call("query_table", json!({"table": "staff"}))
            .await
            .to_string()
            .contains("Ada")
    );
    assert!(!client.list("resources").await.to_string().contains("Ada"));
}

#[tokio::test]
async fn the_page_that_asks_a_table_answers_as_the_chosen_caller() {
    let source = Source::new(None).await;
    let (node, _client) = source
        .start(
            SHOP,
            &TABLES.replace("table: orders}", "table: orders, only: {cafe_id: caller_cafe}}"),
        )
        .await;
    source.app.client(&node, &["--attr", "cafe=1"]).await;
    let (owner, member) = (
        source.app.member(&node, "owner", &[]).await,
        source.app.member(&node, "member", &[]).await,
    );
    let by_month = [("group[0].column", "placed:month"), ("who", "token-2")];
    for (person, months) in [(&owner, Some(["2024-03 1", "2024-04 1"])), (&member, None)] {
        let page = person
            .open(&person.open_item("tables", "orders").await.link("Ask the table"))
            .await;
        assert!(page.text("#answer").contains("No rows."));
        let asked = person.press(&page, "Ask", &by_month).await;
        match months {
            Some(months) => assert_eq!(
                Vec::from_iter(asked.texts(".bars span").chunks(2).map(|bar| bar.join(" "))),
                months
            ),
            None => assert_eq!(asked.status, 403),
        }
    }
    assert!(
        owner
            .open("/w/demo/activity")
            .await
            .text("main")
            .contains("asked the table")
    );
}

#[tokio::test]
async fn an_editors_bundle_learns_no_names_from_a_database() {
    let source = Source::new(None).await;
    let lines = json!({"name": "lines", "source": "db", "table": "order_lines", "only": {"order.cafe_id": "caller_cafe"},
        "links": [{"name": "order", "columns": ["order_id"], "to": "orders"}]});
    let orders = |table: &str| json!({"name": "orders", "source": "db", "table": table});
    let (node, _client) = source
        .start(SHOP, &format!("tables: {}", json!([lines, orders("orders")])))
        .await;
    let api = Api::new(
        &node,
        &source
            .app
            .token("demo", "editor", &["--manage", "--role", "editor"])
            .await,
    );
    let refused = api
        .send(
            "POST",
            "/demo/bundle",
            json!({"format": 1, "tables": [lines, orders("staf")]}),
        )
        .await;
    assert_eq!(
        (refused.status, refused.text.contains("staff")),
        (403, false),
        "{}",
        refused.text
    );
}

#[tokio::test]
async fn a_table_is_reviewed_ordered_restored_and_counted() {
    let source = Source::new(None).await;
    let items = "
        workspace: {review: true}
        tables: [{name: staff, source: db, table: staff, columns: [id, name]}, {name: teas, source: db, table: teas}]";
    let (node, client) = source.start(SHOP, items).await;
    let (developer, owner) = (
        source.app.member(&node, "developer", &[]).await,
        source.app.member(&node, "owner", &[]).await,
    );
    let columns = async || all_rows(&client, &json!({"table": "staff"})).await[0].len();
    let page = developer.open_item("tables", "staff").await;
    developer
        .press(&page, "Submit for review", &[("columns[3].shown", "on")])
        .await;
    assert_eq!(columns().await, 2);
    let review = owner.open(&format!("{}/review", page.path)).await;
    assert!(
        review.text(".difference ins").contains("salary"),
        "{}",
        review.text("main")
    );
    owner.press(&review, "Approve", &[]).await;
    assert_eq!(columns().await, 3);

    owner.fill("/w/demo/tables", "Move down", &[]).await;
    assert_eq!(client.all("resources/templates", "name").await, ["teas", "staff"]);
    let deleted = owner.fill(&page.path, "Delete", &[]).await;
    assert_eq!(client.all("resources/templates", "name").await, ["teas"]);
    owner.press(&deleted, "Undo", &[]).await;
    assert_eq!(columns().await, 3);
    eventually("the use is shown", async || {
        owner.open("/w/demo/tables").await.text(".item-times").contains("Used")
    })
    .await;
}
