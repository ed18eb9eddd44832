//! Property tests of dividing and indexing any text.

use proptest::{prelude::*, test_runner::RngSeed};

use super::{Document, Part, PostingsBuilder, SearchQuery, cutting, fragment, rank, words};

const PIECES: [&str; 25] = [
    "# ",
    "### ",
    "\n",
    "\r\n",
    "\r",
    "\n\n",
    "---",
    "===",
    "```",
    "| a |",
    " ",
    ". ",
    "word",
    "É",
    "e\u{301}",
    "茶",
    "น้ำ",
    "\u{feff}",
    "\u{ad}",
    "C#",
    "INV-7",
    "\"",
    "\u{3000}",
    "الطلب",
    "😀",
];

fn text() -> impl Strategy<Value = String> {
    let run = (
        prop::sample::select(&PIECES[..]),
        prop_oneof![9 => Just(1), 1 => 1..900_usize],
    );
    prop::collection::vec(run, 0..60).prop_map(|runs| runs.iter().map(|(piece, count)| piece.repeat(*count)).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_passage_can_be_found_named_and_shortened(text in text(), focus in 0..300_usize) {
        let mut builder = PostingsBuilder::default();
        let outline = Document { title: "", about: &[], text: &text, media_type: "text/markdown" }.add_to(&mut builder);
        let postings = builder.finish();
        let pages = fragment::pages(&text, 0..text.len(), &outline);
        prop_assert_eq!(String::from_iter(pages.into_iter().map(|page| &text[page])), text.as_str());
        for (number, passage) in outline.passages.iter().enumerate() {
            let (body, id) = (&text[passage.range.clone()], fragment::Fragment::of_passage(&outline, number).to_string());
            let named = fragment::Fragment::parse(id.trim_start_matches('#')).passage_in(&outline);
            prop_assert!(id.is_empty() || named == Some(passage.range.clone()), "{}", id);
            let excerpt = cutting::excerpt(body, focus, 180);
            prop_assert!(body.len() <= 2000 && excerpt.len() <= 180 && body.contains(excerpt));

            if let Some(word) = words(body).last() {
                let hits = rank(&[Part { postings: &postings, visible: &[true] }], &SearchQuery::parse(word.text));
                prop_assert!(hits.iter().any(|hit| hit.passage == number), "{:?}", word);
            }
        }
    }
}
