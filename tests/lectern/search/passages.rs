//! Tests the passages that results hold, and the size of a reply.

use serde_json::json;

use super::{document, fetch, filler, found, handbook, library, search, with};

#[tokio::test]
async fn a_result_holds_the_answer_and_its_place() {
    let text = handbook();
    for saved in [
        text.clone(),
        text.replace('\n', "\r"),
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
    ] {
        let (_app, node, client) = library([with(document("handbook", &saved), "title", "Staff handbook")]).await;
        let id = "docs://handbook#damaged-goods~2";
        assert_holds!(search(&client, "What if a teapot is cracked?").await, {"results": [{
            "id": id, "title": "Staff handbook", "kind": "document", "headings": ["Handbook", "Returns", "Damaged goods"],
            "text": format!("We replace a cracked teapot within 14 days. {}", filler(6)), "partial": "$absent",
            "url": format!("{}/w/demo/read?id=docs://handbook%23damaged-goods~2", node.base),
        }]});
        let section = fetch(&client, id).await;
        assert_holds!(section, {"id": id, "text": "~cracked teapot", "metadata": {"headings": "Handbook > Returns > Damaged goods", "next": "$absent"}});
        assert!(section["text"].as_str().unwrap().starts_with("### Damaged goods"));
        assert!(!section["text"].as_str().unwrap().contains("Chapter"));
    }
}

#[tokio::test]
async fn only_real_headings_start_a_section() {
    let text = "---\ntitle: Notes\n---\nAardvark.\n\nSet up\n======\n\n```sh\n# Badger\n```\n\n> # Camel\n\n\
                ## Steps\n\nDingo.\n\n## Steps\n\nEmu.\n\n## Rückgabe & *Umtausch*\n\nFerret.\n\n## Gecko\n\n## 退货\n\nHeron.";
    let script = with(
        document("script", "# Ibex\n\necho one"),
        "mimeType",
        "text/x-shellscript",
    );
    let (_app, _node, client) = library([document("notes", text), script]).await;
    for (word, id) in [
        ("aardvark", "notes#~1"),
        ("badger", "notes#set-up"),
        ("camel", "notes#set-up"),
        ("dingo", "notes#steps"),
        ("emu", "notes#steps-2"),
        ("ferret", "notes#ruckgabe-umtausch"),
        ("gecko", "notes#gecko"),
        ("heron", "notes#tui-huo"),
        ("ibex", "script"),
    ] {
        assert_eq!(found(&client, word).await, [id]);
        let text = fetch(&client, &format!("docs://{id}")).await["text"]
            .as_str()
            .unwrap()
            .to_lowercase();
        assert!(text.contains(word) && text.len() < 200, "{text}");
    }
    assert_holds!(search(&client, "ibex").await, {"results": [{"headings": "$absent", "text": "# Ibex\n\necho one"}]});
    assert_holds!(fetch(&client, "docs://notes#R%C3%BCckgabe Umtausch").await, {"text": "~Ferret"});
}

#[tokio::test]
async fn rows_of_a_long_table_keep_their_header() {
    let header = "| Item | Net | Gross |\n|---|---:|---:|\n";
    let rows = String::from_iter((0..3000).map(|n| format!("| item{n} | {n} | {} |\n", 2 * n)));
    let (_app, _node, client) = library([document("prices", format!("{header}{rows}"))]).await;
    let reply = search(&client, "item2500").await;
    let text = reply["results"][0]["text"].as_str().unwrap();
    assert!(
        text.starts_with(header) && text.contains("| item2500 | 2500 | 5000 |") && text.len() < 2100,
        "{text}"
    );
    assert_holds!(fetch(&client, reply["results"][0]["id"].as_str().unwrap()).await, {"text": "~| item2500 |", "metadata": {"tableHeader": header}});
}

#[tokio::test]
async fn a_long_document_leaves_room_for_others() {
    let long = String::from_iter((0..40).map(|n| format!("# Tea {n}\n\nTea, tea and oolong.\n\n")));
    let others = (0..8).map(|n| document(&format!("d{n}"), format!("Some tea. {}", filler(3))));
    let (_app, _node, client) = library(others.chain([document("long", long)])).await;
    let results = found(&client, "tea").await;
    assert_eq!(results[..4], ["long#tea-0", "long#tea-1", "long#tea-2", "d0"]);
    assert_eq!(results.len(), 11);
    assert_eq!(found(&client, "oolong").await.len(), 10);
}

#[tokio::test]
async fn a_response_stays_under_20_kb_and_keeps_the_matching_words() {
    for padding in [
        "Plain words go on. ",
        "Слова идут дальше. ",
        "文字还在继续。",
        "\"a\"\t\\ ",
    ] {
        let text = format!("{0} The zeppelin lands. {0}", padding.repeat(900 / padding.len()));
        let (_app, _node, client) = library((0..30).map(|n| document(&format!("d{n}"), &text))).await;
        let reply = client
            .send(
                "tools/call",
                json!({"name": "search", "arguments": {"query": "zeppelin"}}),
            )
            .await;
        assert!(
            reply.text.len() < 20 * 1024,
            "{} bytes with {padding}",
            reply.text.len()
        );
        let results = reply.body["result"]["structuredContent"]["results"].as_array().unwrap();
        assert_eq!(results[0]["text"], text.trim_end());
        assert!(results.len() >= 10 || padding.contains('"'), "{padding}");
        for result in results {
            let part = result["text"].as_str().unwrap();
            assert!(part.contains("zeppelin") && text.contains(part), "{part}");
            assert_eq!(result["partial"] == true, part != text.trim_end());
        }
    }
}

#[tokio::test]
async fn nothing_is_lost_where_a_text_is_divided() {
    let heading = "Что делать сотруднику, если во время командировки он потерял корпоративную банковскую карту?";
    let wrapped =
        String::from_iter((0..100).map(|n| format!("Line s{n} is here. It wraps at a{n}\nb{n} and so ends. ")));
    let (_app, _node, client) = library([
        document("faq", format!("## {heading}\n\nЗвоните.")),
        document("pdf", wrapped),
    ])
    .await;
    assert_holds!(search(&client, "карту").await, {"results": [{"headings": [heading]}]});
    for n in 0..100 {
        assert_eq!(found(&client, &format!("\"a{n} b{n}\"")).await.len(), 1, "{n}");
    }
}
