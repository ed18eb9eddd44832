//! Tests small inputs that would take much memory or time. The node's memory is capped, so a missing limit kills it.

use reqwest::Method;
use serde_json::{Value, json};

use super::limits::{Capped, assert_names, counting_to};

fn nested(depth: usize, inside: &str) -> String {
    format!("{}{inside}{}", "[".repeat(depth), "]".repeat(depth))
}

fn list(member: &str, count: usize) -> String {
    format!("[{}]", vec![member; count].join(","))
}

async fn failure(capped: &Capped, arguments: Value) -> Option<String> {
    let result = capped.client.call("t", arguments).await;
    (result["isError"] == true).then(|| result["content"][0]["text"].to_string())
}

#[tokio::test]
#[ignore = "needs prlimit"]
async fn json_that_is_deep_or_dense() {
    let capped = Capped::start(&[]).await;
    let client = capped.client.sessionless();
    let ping =
        |value: String| format!(r#"{{"jsonrpc": "2.0", "id": 1, "method": "ping", "params": {{"a": {value}}}}}"#);
    let (deep, dense) = (nested(100_000, ""), list(&nested(50, "0"), 40_000));
    assert_eq!(client.raw(Method::POST, ping(list("0", 249_000))).await.status, 200);
    assert_eq!(
        client.raw(Method::POST, ping(nested(200, ""))).await.codes(),
        (400, -32700)
    );
    for (value, limit) in [(&deep, "recursion limit"), (&dense, "250000 values")] {
        assert_names(Some(client.raw(Method::POST, ping(value.clone())).await.text), limit);
        assert_names(Some(capped.api.send("PUT", "/demo/prompts/p", value).await.text), limit);
        assert!((400..500).contains(&capped.api.send("POST", "/demo/bundle", value).await.status));
    }

    let lists = json!({"type": "array", "items": {"$ref": "#/properties/a"}});
    assert_eq!(
        capped
            .tool(json!({"inputSchema": {"type": "object", "properties": {"a": lists}}}))
            .await,
        None
    );
    assert_eq!(failure(&capped, json!({"a": ["[[]]"]})).await, None);
    assert_names(
        failure(&capped, json!({"a": vec![list(&nested(50, ""), 1000); 40]})).await,
        "250000 values",
    );
    // Nest JSON inside strings: each string is parsed separately, which resets the parser's depth count.
    let wrap = |inner: String, _| {
        nested(
            120,
            &format!("\"{}\"", inner.replace('\\', "\\u005c").replace('"', "\\u0022")),
        )
    };
    assert!(
        failure(&capped, json!({"a": (0..100).fold("[]".to_owned(), wrap)}))
            .await
            .is_some()
    );

    let sql = "SELECT '[' || replace(hex(zeroblob(1200000)), '0', '[0],') || '0]' AS j";
    assert_eq!(
        capped
            .tool(json!({"sql": sql, "columns": {"j": {"type": "json"}}, "maxBytes": 10 << 20}))
            .await,
        None
    );
    assert_holds!(client.call("t", json!({})).await, {"content": [{"text": "~\"truncated\":true"}, {}]});
}

#[tokio::test]
#[ignore = "needs prlimit"]
async fn yaml_aliases_and_depth() {
    let capped = Capped::start(&[]).await;
    let level = |n: usize| format!("a{n}: &a{n} {}\n", list(&format!("*a{} ", n - 1), 9));
    let laughs = format!("format: 1\na0: &a0 [x]\n{}", String::from_iter((1..10).map(level)));
    let repeated = format!("---\nformat: 1\na: &a {}\nb: {}\n", list("[x]", 300), list("*a ", 300)).repeat(100);
    for (yaml, limit) in [
        (laughs, "aliases"),
        (repeated, "aliases"),
        (format!("format: {}", nested(200, "")), "130 levels"),
    ] {
        assert_names(Some(capped.api.send("POST", "/demo/bundle", yaml).await.text), limit);
    }
}

#[tokio::test]
#[ignore = "needs prlimit"]
async fn schemas_and_patterns() {
    let capped = Capped::start(&[]).await;
    let branch = json!({"items": {"$ref": "#/properties/a"}});
    for keyword in ["anyOf", "allOf"] {
        let schema = json!({"type": "object", "properties": {"a": {"type": "array", keyword: [branch, branch]}}});
        assert_eq!(capped.tool(json!({"inputSchema": schema})).await, None);
        let doubling: Value = serde_json::from_str(&nested(40, "1")).unwrap();
        assert_names(failure(&capped, json!({"a": doubling})).await, "Invalid arguments");
    }
    let objects = json!({"type": "object", "required": Vec::from_iter((0..50).map(|n| n.to_string()))});
    assert_eq!(
        capped
            .tool(json!({"parameters": [{"name": "a", "type": "array", "items": objects}]}))
            .await,
        None
    );
    assert_names(failure(&capped, json!({"a": vec![json!({}); 49_000]})).await, "a/0: ");

    let patterns = |pattern: &str, count| {
        let parameter = |n| json!({"name": format!("a{n}"), "pattern": format!("{pattern}{n}")});
        json!({"parameters": Vec::from_iter((0..count).map(parameter))})
    };
    assert_names(capped.tool(patterns(r"(?=.*\d).{8,}", 1)).await, "look-around");
    assert_names(capped.tool(patterns(r"\p{L}{150}", 300)).await, "4 MiB");
    assert_eq!(capped.tool(patterns("^(a+)+$", 1)).await, None);
    assert_names(
        failure(&capped, json!({"a0": "a".repeat(100_000)})).await,
        "does not match",
    );

    let copies = serde_json::Map::from_iter((0..4000).map(|n| (format!("p{n}"), json!({"$ref": "#/$defs/d"}))));
    let schema = json!({"type": "object", "properties": copies, "$defs": {"d": {"description": "x".repeat(100_000)}}});
    assert_names(capped.tool(json!({"inputSchema": schema})).await, "too complex");
}

#[tokio::test]
#[ignore = "needs prlimit"]
async fn sql_that_builds_or_binds_huge_values() {
    let capped = Capped::start(&["--sqlite-memory-bytes", "419430400"]).await;
    let wide = |column: &str, count| {
        let columns = Vec::from_iter((0..count).map(|n| format!("{column} AS c{n}")));
        json!({"sql": format!("SELECT {}", columns.join(", ")), "parameters": [{"name": "a"}]})
    };
    assert_eq!(capped.tool(wide("zeroblob(30000000 + :a)", 12)).await, None);
    assert_holds!(capped.client.call("t", json!({"a": "0"})).await, {"structuredContent": {"count": 1, "truncated": true}});
    assert_names(failure(&capped, json!({"a": "9000000"})).await, "--sqlite-value-bytes");
    assert_eq!(capped.tool(wide("hex(zeroblob(15000000 + :a))", 30)).await, None);
    assert_names(failure(&capped, json!({"a": "0"})).await, "--sqlite-memory-bytes");
    assert_eq!(capped.tool(wide("length(:a)", 300)).await, None);
    assert_names(failure(&capped, json!({"a": "x".repeat(4_000_000)})).await, "64 MiB");
    assert_eq!(failure(&capped, json!({"a": "x"})).await, None);
}

#[tokio::test]
#[ignore = "needs prlimit"]
async fn answers_that_multiply() {
    let capped = Capped::start(&[]).await;
    let described =
        json!({"name": "r", "uri": "a://r", "description": "x".repeat(250_000), "text": "y".repeat(250_000)});
    let prompts = [("link", "a://r"), ("resource", "a://r"), ("text", "{{> r}}")]
        .map(|(kind, content)| json!({"name": kind, "messages": vec![json!({kind: content}); 5000]}));
    assert_eq!(
        capped
            .import(json!({"resources": [described], "prompts": prompts}))
            .await,
        None
    );
    for name in ["link", "resource", "text"] {
        assert_holds!(capped.client.get(name, json!({})).await, {"message": "~32 MiB"});
    }

    let rows = |key: &str, value: String| json!({"sql": counting_to("10000"), "maxRows": 10_000, "parameters": [{"name": "a"}], key: value});
    assert_eq!(capped.tool(rows("link", "b://{a}/{n}".to_owned())).await, None);
    assert_names(failure(&capped, json!({"a": "x".repeat(8000)})).await, "32 MiB");
    assert_holds!(capped.client.call("t", json!({"a": "x".repeat(4_000_000)})).await, {"content": [{"type": "text"}]});
    assert_eq!(capped.tool(rows("text", "{{a}}".repeat(100))).await, None);
    assert_names(failure(&capped, json!({"a": "x".repeat(1000)})).await, "32 MiB");
}

#[tokio::test]
#[ignore = "needs prlimit and Python"]
async fn a_workbook_that_unpacks_to_a_gigabyte() {
    let capped = Capped::start(&[]).await;
    capped.app.write("real.xlsx", include_bytes!("../../files/Prices.xlsx"));
    let inflate = r#"
import zipfile
real = zipfile.ZipFile("real.xlsx")
with zipfile.ZipFile("bomb.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bomb:
    for name in real.namelist():
        with bomb.open(name, "w") as part:
            if name != "xl/worksheets/sheet1.xml":
                part.write(real.read(name))
                continue
            part.write(b'<worksheet><sheetData><row r="1"><c r="A1" t="inlineStr"><is><t>')
            for _ in range(1024):
                part.write(b"x" * 2**20)
            part.write(b"</t></is></c></row></sheetData></worksheet>")
"#;
    assert!(
        capped
            .app
            .program("python3")
            .args(["-c", inflate])
            .status()
            .await
            .unwrap()
            .success()
    );
    let upload = [
        "source",
        "upload",
        "db",
        "bomb.xlsx",
        "--workspace",
        "demo",
        "--convert-bytes",
        "134217728",
    ];
    assert_names(Some(capped.app.refused(&upload).await), "128 MiB");
}
