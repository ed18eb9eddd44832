//! A seeded property test of search. `LECTERN_TEST_SEED` chooses other documents, edits and questions.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use super::{document, load, search, with};
use crate::support::{App, Engine};

const WORDS: [&str; 20] = [
    "tea",
    "teas",
    "Teapot",
    "the",
    "of",
    "refund",
    "refunded",
    "Häuser",
    "Haus",
    "und",
    "café",
    "cafe",
    "退货",
    "茶",
    "INV-1",
    "INV-12",
    "товары",
    "товар",
    "IT",
    "it",
];

fn words(random: &mut StdRng, most: usize) -> String {
    Vec::from_iter((0..random.random_range(1..=most)).map(|_| *WORDS.choose(random).unwrap())).join(" ")
}

fn random_document(random: &mut StdRng, number: usize) -> Value {
    let sections =
        (0..random.random_range(1..4)).map(|_| format!("# {}\n\n{}\n\n", words(random, 2), words(random, 40)));
    let text = String::from_iter(sections);
    with(
        document(&format!("d{number}"), text),
        "collections",
        [*["open", "closed"].choose(random).unwrap()],
    )
}

/// Returns the results without their addresses, which name the node.
fn comparable(mut reply: Value) -> Value {
    let results = reply["results"].as_array_mut().unwrap();
    results.truncate(10);
    results
        .iter()
        .map(|result| json!([result["id"], result["headings"]]))
        .collect()
}

/// The first installation has an index that has followed many edits, a neighbour, and documents that the caller may not
/// see. The second is on the other store, and is given only what that caller sees in the end.
#[tokio::test]
#[ignore = "needs a Postgres server, named by LECTERN_TEST_POSTGRES"]
async fn the_order_depends_only_on_what_the_caller_may_see() {
    let seed = std::env::var("LECTERN_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (random, edited) = (&mut StdRng::seed_from_u64(seed), App::new(Engine::Sqlite).await);
    let mut documents = Vec::from_iter((0..40).map(|number| random_document(random, number)));
    edited.run(&["workspace", "create", "neighbour"]).await;
    load(
        &edited,
        "neighbour",
        json!({"resources": [document("n", "tea refund 退货 ".repeat(50))]}),
        &[],
    )
    .await;
    let node = edited.serve(&[]).await;
    let client = edited.client(&node, &["--collection", "open"]).await;
    for round in 0..20 {
        for _ in 0..random.random_range(1..4) {
            let at = random.random_range(0..documents.len());
            match random.random_range(0..4) {
                0 => drop(documents.remove(at)),
                1 => documents.push(random_document(
                    random,
                    100 * (round + 1) + documents.len() + at * 10_000,
                )),
                _ => {
                    documents[at] = with(
                        with(random_document(random, 0), "name", documents[at]["name"].clone()),
                        "uri",
                        documents[at]["uri"].clone(),
                    )
                }
            }
        }
        load(
            &edited,
            "demo",
            json!({"bundle": "all", "resources": documents}),
            &["--prune"],
        )
        .await;
        search(&client, "tea").await;
    }

    let fresh = App::new(Engine::Postgres).await;
    documents.retain(|document| document["collections"][0] == "open");
    load(&fresh, "demo", json!({"resources": documents}), &[]).await;
    let other_node = fresh.serve(&[]).await;
    let (other, mut results) = (fresh.client(&other_node, &[]).await, 0);
    for number in 0..60 {
        let question = if number % 4 == 0 {
            format!("\"{}\"", words(random, 2))
        } else {
            words(random, 4)
        };
        let expected = comparable(search(&other, &question).await);
        assert_eq!(
            comparable(search(&client, &question).await),
            expected,
            "seed {seed}: {question}"
        );
        results += expected.as_array().unwrap().len();
    }
    assert!(results > 300, "the questions found too little to compare");
}
