//! Tests the audit log and the usage counts.

use serde_json::json;

use crate::support::{App, Visitor, eventually};

on_both_stores!(
    the_log_is_filtered_and_exported,
    use_is_counted_across_nodes_and_forgotten
);

async fn exported(owner: &Visitor, query: &str) -> Vec<Vec<String>> {
    let (_, bytes) = owner.download(&format!("/w/demo/activity/export?{query}")).await;
    csv::Reader::from_reader(bytes.as_slice())
        .deserialize()
        .map(Result::unwrap)
        .collect()
}

async fn the_log_is_filtered_and_exported(app: App) {
    let prompts = Vec::from_iter((0..1100).map(|number| format!("{{name: p{number}, text: x}}"))).join(", ");
    let (node, _client) = app.start(&format!("prompts: [{prompts}]")).await;
    let owner = app
        .account(&node, "=sum@example.test", &["--workspace", "demo", "--role", "owner"])
        .await;
    app.tenant(&node, "other")
        .await
        .fill("/w/other/connect", "Create token", &[("name", "theirs")])
        .await;
    owner
        .fill("/w/demo/connect", "Create token", &[("name", "100%, \"真\"")])
        .await;
    let found = async |query: &str| {
        owner
            .open(&format!("/w/demo/activity?{query}"))
            .await
            .texts(".events li > span")
    };
    for query in [
        "who=SUM",
        "what=%25",
        "did=created&what=真&from=2000-01-01&to=2999-01-01",
    ] {
        assert_eq!(
            found(query).await,
            ["=sum@example.test created token 100%, \"真\""],
            "{query}"
        );
    }
    for query in ["what=theirs", "who=sum&did=revoked", "to=2000-01-01", "what=%00"] {
        assert!(found(query).await.is_empty(), "{query}");
    }
    assert_eq!(owner.open("/w/demo/activity?from=31.1.2026").await.status, 400);

    assert_eq!(
        exported(&owner, "who=sum").await[0][1..],
        ["'=sum@example.test", "created", "token 100%, \"真\""]
    );
    let logged = app.count("SELECT count(*) FROM audit WHERE workspace_id = 1").await;
    assert!(logged > 1100);
    assert_eq!(exported(&owner, "").await.len(), usize::try_from(logged).unwrap());
    let older = owner.open("/w/demo/activity?what=prompt").await.link("Older");
    assert!(!found("what=prompt").await.contains(&found(&older[1..]).await[0]));
}

async fn use_is_counted_across_nodes_and_forgotten(app: App) {
    let items = r#"
        prompts: [{name: p, text: "{{a}}"}, {name: idle, text: x}]
        tools: [{name: t, sql: "SELECT json(:a)", parameters: [{name: a}]}]
    "#;
    let (node, client) = app.start(items).await;
    let (owner, mut second) = (app.member(&node, "owner", &[]).await, app.serve(&[]).await);
    client.said("p", json!({"a": "private words"})).await;
    for (node, argument) in [(&node, "1"), (&second, "2"), (&second, "private words")] {
        client.at(node).call("t", json!({"a": argument})).await;
    }
    second.terminate().await;
    let counts = async || {
        owner
            .open("/w/demo/activity/use")
            .await
            .texts("#by-item td:nth-child(-n+3)")
    };
    eventually("the counts are written", async || {
        counts().await == ["t", "Uses 3", "Errors 1", "p", "Uses 1", "Errors 0"]
    })
    .await;
    assert!(!format!("{:?}", exported(&owner, "").await).contains("private words"));

    app.on_store("UPDATE daily_uses SET day = day - 3 * 86400000 WHERE errors > 0")
        .await;
    app.on_store("UPDATE audit SET created_at = created_at - 3 * 86400000 WHERE subject LIKE '%idle%'")
        .await;
    assert_eq!(
        (counts().await.len(), exported(&owner, "what=idle").await.len()),
        (6, 1)
    );
    let _forgetful = app.serve(&["--usage-days", "2", "--audit-days", "2"]).await;
    eventually("the old is forgotten", async || {
        counts().await.len() == 3 && exported(&owner, "what=idle").await.is_empty()
    })
    .await;
    assert!(!exported(&owner, "").await.is_empty());
}
