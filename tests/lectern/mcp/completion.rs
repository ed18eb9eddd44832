//! Tests the completion of prompt arguments and template variables.

use serde_json::{Value, json};

use crate::support::{App, Client};

on_both_stores!(arguments_and_variables);

async fn complete(client: &Client, target: &str, argument: &str, typed: &str, earlier: Value) -> Value {
    let target = if target.contains(':') {
        json!({"type": "ref/resource", "uri": target})
    } else {
        json!({"type": "ref/prompt", "name": target})
    };
    let params =
        json!({"ref": target, "argument": {"name": argument, "value": typed}, "context": {"arguments": earlier}});
    client.ask("completion/complete", params).await["completion"].clone()
}

async fn arguments_and_variables(app: App) {
    app.add_source("
        CREATE TABLE towns (land TEXT, name TEXT, team TEXT);
        INSERT INTO towns VALUES ('fr', 'Évry', 'a'), ('fr', 'Évian', 'a'), ('ch', 'Évolène', 'a'), ('fr', 'Évreux', 'b'), ('fr', '1%', 'a');
        WITH RECURSIVE c(n) AS (SELECT 100 UNION ALL SELECT n + 1 FROM c WHERE n < 200) INSERT INTO towns SELECT 'xx', n, 'a' FROM c;
    ", &[]).await;
    let (node, bare) = app.start(r#"
        templates:
          - name: town
            uriTemplate: towns://{land}/{name}{?view}
            source: db
            parameters: [{name: view, choices: [map, list]}]
            text: x
            list: SELECT land, name FROM towns WHERE team = :caller_team
        prompts:
          - name: visit
            source: db
            text: "{{land}} {{town}} {{free}}"
            arguments:
              - {name: land, choices: [fr, Fi, ch], default: ch}
              - {name: town, suggest: "SELECT name FROM towns WHERE land = :land AND name LIKE :value || '%' ORDER BY name"}
    "#).await;
    let client = app.client(&node, &["--attr", "team=a"]).await;
    let town = "towns://{land}/{name}{?view}";
    let cases = [
        ("visit", "land", "F", json!({}), json!(["fr", "Fi"])),
        ("visit", "town", "Évr", json!({"land": "fr"}), json!(["Évreux", "Évry"])),
        ("visit", "town", "", json!({}), json!(["Évolène"])),
        ("visit", "free", "", json!({}), json!([])),
        (town, "land", "", json!({}), json!(["ch", "fr", "xx"])),
        (town, "name", "év", json!({}), json!(["Évian", "Évolène", "Évry"])),
        (town, "name", "év", json!({"land": "fr"}), json!(["Évian", "Évry"])),
        (town, "name", "1%", json!({}), json!(["1%"])),
        (town, "view", "M", json!({}), json!(["map"])),
    ];
    for (target, argument, typed, earlier, values) in cases {
        assert_eq!(
            complete(&client, target, argument, typed, earlier).await,
            json!({"values": values, "hasMore": false}),
            "{argument} {typed}"
        );
    }
    for (target, argument) in [(town, "name"), ("visit", "town")] {
        for (typed, more) in [("", true), ("1", false)] {
            let found = complete(&client, target, argument, typed, json!({"land": "xx"})).await;
            assert_eq!(
                (found["values"].as_array().unwrap().len(), &found["hasMore"]),
                (100, &json!(more))
            );
        }
    }
    assert_holds!(complete(&bare, town, "name", "", json!({})).await, {"values": []});
}
