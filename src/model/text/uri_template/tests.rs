//! Tests of parsing, matching and expanding URI templates.

use proptest::prelude::*;

use super::*;

fn matched(template: &str, uri: &str) -> Option<String> {
    let found = template.parse::<UriTemplate>().unwrap().matches(uri)?;
    Some(
        found
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect::<Vec<_>>()
            .join(" "),
    )
}

#[test]
fn matches_and_decodes_once() {
    let cases = [
        ("kb://tags/{t}", "kb://tags/c++%20tips", Some("t=c++ tips")),
        ("kb://tags/{t}", "kb://tags/5%2541", Some("t=5%41")),
        ("kb://tags/{t}", "kb://tags/a%2Fb", Some("t=a/b")),
        ("kb://tags/{t}", "kb://tags/a/b", None),
        ("kb://tags/{t}", "kb://tags/", None),
        ("kb://tags/{t}", "kb://tags/a?x=1", None),
        ("kb://tags/{t}", "kb://tags/a#x", None),
        ("kb://tags/{t}", "kb://tags/%FF", None),
        ("kb://{t}0", "kb://a%20", None),
        ("kb://doc/{+path}/raw", "kb://doc/a/raw/b/raw", Some("path=a/raw/b")),
        (
            "kb://{owner}/tree/{+path}",
            "kb://me/tree/a/tree/b",
            Some("owner=me path=a/tree/b"),
        ),
        (
            "kb://f{/name}{.ext}",
            "kb://f/report.v2.pdf",
            Some("ext=pdf name=report.v2"),
        ),
        ("kb://notes{?tag,max}", "kb://notes", Some("")),
        ("kb://notes{?tag}{&max}", "kb://notes?max=2&tag=x", Some("max=2 tag=x")),
        ("kb://notes{?tag}", "kb://notes?tag=a&tag=b", None),
        ("kb://notes{?tag}", "kb://notes?other=a", None),
        ("kb://notes?v=1&id={id}{&max}", "kb://notes?id=7&v=1", Some("id=7")),
        ("kb://notes?v=1&id={id}", "kb://notes?id=7&v=2", None),
        ("KB://büro/{id}", "kB://b%c3%bcro/1", Some("id=1")),
        ("kb://{doc}#{part}", "kb://a#b", Some("doc=a part=b")),
    ];
    for (template, uri, expected) in cases {
        assert_eq!(matched(template, uri).as_deref(), expected, "{template} against {uri}");
    }
}

#[test]
fn refuses_what_is_malformed_or_doubtful() {
    let refused = [
        "{id",
        "id}",
        "{}",
        "{a}{b}",
        "{a}-{b}",
        "{+a}/{+b}",
        "{+a}{b}",
        "{a}:{+b}",
        "{é}",
        "{x:1}",
        "{x*}",
        "{#x}",
        "{;x}",
        "{a,b}",
        "{a}/{a}",
        "{&a}",
        "{?a}/b",
        "{?a}{?b}",
        "?a=1{&a}",
        "?{a}",
        "?a={+b}",
        "{a b}",
        "{{a}}",
    ];
    for tail in refused {
        assert!(format!("kb://x/{tail}").parse::<UriTemplate>().is_err(), "{tail}");
    }
    assert!("{scheme}://x".parse::<UriTemplate>().is_err());
}

#[test]
fn a_shape_ignores_the_names_of_path_variables() {
    let shape = |text: &str| text.parse::<UriTemplate>().unwrap().shape();
    assert_eq!(shape("kb://x/{a}"), shape("KB://x{/b}"));
    assert_ne!(shape("kb://x/{a}"), shape("kb://x/{+a}"));
}

fn templates() -> impl Strategy<Value = String> {
    let literals = [
        "/", "/x/", ",", ":", ".", "-", "é", "/v", "%2F", "41", "?k=", "&j=", "#",
    ];
    let expressions = ["{N}", "{N}", "{+N}", "{/N}", "{.N}", "{?N}", "{&N}"];
    let piece = prop::sample::select([&literals[..], &expressions[..]].concat());
    prop::collection::vec(piece, 1..7).prop_map(|pieces| {
        let named = pieces
            .iter()
            .enumerate()
            .map(|(index, piece)| piece.replace('N', &format!("v{index}")));
        format!("kb://{}", named.collect::<String>())
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, max_global_rejects: 100_000, ..Default::default() })]

    #[test]
    fn what_is_expanded_matches_back(
        text in templates(),
        values in prop::collection::vec(prop_oneof!["[/?#&=%.,:+ 41xvé-]{1,6}", "\\PC{1,6}"], 7),
        optional_given in any::<bool>(),
    ) {
        let Ok(template) = text.parse::<UriTemplate>() else { return Err(TestCaseError::reject("refused")) };
        let chosen = template.variables().filter(|(_, required)| *required || optional_given);
        let given: Variables = chosen.map(|(name, _)| name.to_owned()).zip(values).collect();
        let uri = template.expand(|name| given.get(name).cloned()).unwrap();
        prop_assert_eq!(template.matches(&uri), Some(given), "{} gave {}", text, uri);
    }

    #[test]
    fn a_match_of_any_text_expands_to_an_equal_match(text in templates(), uri in "kb://[/?#&=%.,:kj41xé]{0,12}") {
        if let Ok(template) = text.parse::<UriTemplate>()
            && let Some(found) = template.matches(&uri)
        {
            let again = template.expand(|name| found.get(name).cloned()).unwrap();
            prop_assert_eq!(template.matches(&again), Some(found));
        }
    }
}

#[test]
fn reserved_expansion_agrees_with_the_crate() {
    let every_character = String::from_iter((0..=127).map(char::from).chain(['é', '語']));
    for value in [every_character.as_str(), "a%2Fb/%", "%25"] {
        let protected = value.replace('%', "%25").replace('?', "%3F").replace('#', "%23");
        let expected = uritemplate::UriTemplate::new("{+v}").set("v", protected).build();
        assert_eq!(super::sequence::expand_reserved(value.to_owned()), expected);
    }
}
