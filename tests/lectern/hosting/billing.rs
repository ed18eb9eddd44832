//! Tests the totals that a host bills by.

use serde_json::json;

use super::{Host, LIBRARY, assert_says, notes};
use crate::support::{App, OAuthApp};

on_both_stores!(totals_go_by_follower_and_outlive_it);

async fn totals_go_by_follower_and_outlive_it(app: App) {
    let host = Host::start(app, LIBRARY, &[]).await;
    host.put(
        "/other/resources/long",
        json!({"uri": "docs://long", "text": "x".repeat(50_000)}),
    )
    .await;
    let (mut node, oauth) = (host.app.serve(&[]).await, OAuthApp::public(&host.node).await);
    let operator = host.app.member(&host.node, "member", &["--operator"]).await;
    let person = oauth.client(&oauth.tokens(&operator).await);
    let (first, second) = (host.client("demo", &[]).await, host.client("other", &[]).await);
    for client in [&person, &person, &first, &second] {
        notes(&client.at(&node)).await;
    }
    second.at(&node).read("orders://1").await;
    node.terminate().await;
    host.app.run(&["workspace", "delete", "other"]).await;

    let usage = async |query: &str| host.api.get(&format!("/../usage?{query}")).await;
    let month = usage("").await.body;
    assert_holds!(month["items"], [
        {"workspace": "base", "uses": 0},
        {"workspace": "demo", "deleted": false, "uses": 3, "errors": 0, "people": 1, "tokens": 1, "storedBytes": 0},
        {"workspace": "other", "deleted": true, "uses": 2, "errors": 1, "people": 0, "tokens": 1},
    ]);
    assert!(month["from"].as_str().unwrap().ends_with("-01"));
    assert!(month["items"][2]["storedBytes"].as_i64().unwrap() > 50_000);
    assert_holds!(usage("by=item").await.body["items"], [
        {"item": "template order", "itemOf": "base", "uses": 1, "workspace": "$absent"},
        {"item": "tool notes", "uses": 4},
    ]);
    assert_holds!(usage("by=day").await.body["items"], [{"day": month["to"], "uses": 5, "people": 1, "tokens": 2}]);
    assert_holds!(usage("from=2020-01-01&to=2020-01-31").await.body, {"items": []});
    assert_eq!(
        Vec::from_iter(usage("workspace=demo&format=csv").await.text.replace('"', "").lines()),
        [
            "workspace,deleted,uses,errors,people,tokens,storedBytes",
            "demo,false,3,0,1,1,0"
        ]
    );
    for (query, field) in [("by=week", "by"), ("from=2020-01-01", "from"), ("to=soon", "to")] {
        assert_holds!(usage(query).await.body, {"error": {"field": field}});
    }

    let page = operator.open("/installation/usage").await;
    assert_says(&page.text("#by-workspace"), &["demo Uses 3", "other Deleted Uses 2"]);
    assert_eq!(page.texts("#uses svg").len(), 1);
}
