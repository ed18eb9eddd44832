//! Tests uploading files as documents.

use crate::support::App;

on_both_stores!(
    word_and_pdf_become_text,
    a_bad_file_says_why,
    an_upload_is_never_a_page,
    users_are_named_first
);

const WORD: &[u8] = include_bytes!("../../files/Returns policy.docx");
const PDF: &[u8] = include_bytes!("../../files/Shipping.pdf");

async fn word_and_pdf_become_text(app: App) {
    let (node, client) = app.start("prompts: []").await;
    let editor = app.member(&node, "editor", &[]).await;
    let word = editor
        .upload(
            &editor.open("/w/demo/resources/new").await,
            "Publish",
            "Terms.DOCX",
            WORD,
        )
        .await;
    let text = client.text_at("docs://terms").await.unwrap();
    assert!(
        text.starts_with("# Returns policy") && text.contains("**30 days**. Café") && text.contains("| 日本 | 45 |"),
        "{text}"
    );
    let mended = editor.press(&word, "Publish", &[("text", "Mended by hand")]).await;
    assert_eq!(editor.download(&mended.link("Terms.DOCX, 2 KB")).await.1, WORD);

    let pdf = editor.upload(&mended, "Publish", "other name.pdf", PDF).await;
    assert!(
        client
            .text_at("docs://terms")
            .await
            .unwrap()
            .contains("within two working days")
    );
    assert_eq!(
        editor
            .open(&format!("{}/history", pdf.path))
            .await
            .texts(".versions li")
            .len(),
        3
    );

    let partly = editor
        .upload(
            &pdf,
            "Publish",
            "partly.pdf",
            include_bytes!("../../files/Partly scanned.pdf"),
        )
        .await;
    assert!(partly.text(".notice").contains("missing: page 2.") && partly.value("text").contains("working days"));
    let scan = editor
        .upload(&partly, "Publish", "scan.pdf", include_bytes!("../../files/Scan.pdf"))
        .await;
    assert!(scan.text(".notice").contains("may be a scan"));
    assert_holds!(client.read("docs://terms").await, {"contents": [{"mimeType": "application/pdf", "blob": "~JVBER"}]});
}

async fn a_bad_file_says_why(app: App) {
    let node = app.serve(&[]).await;
    let editor = app.member(&node, "editor", &[]).await;
    let form = editor
        .fill("/w/demo/resources/new", "Refresh", &[("title", "Typed first")])
        .await;
    let cases: [(&[&str], &str, &[u8], &str); 8] = [
        (&[], "cut.docx", &WORD[..900], "damaged"),
        (&[], "cut.pdf", &PDF[..300], "damaged"),
        (&[], "text.docx", b"Only text", "damaged"),
        (&[], "empty.pdf", b"", "empty"),
        (&[], "locked.pdf", include_bytes!("../../files/Locked.pdf"), "password"),
        (&["--max-resource-bytes", "50"], "long.docx", WORD, "limit of 50 bytes"),
        (&["--convert-seconds", "0"], "slow.docx", WORD, "0 seconds"),
        (
            &["--convert-bytes", "1024"],
            "greedy.pdf",
            PDF,
            if cfg!(target_os = "linux") {
                "1 KiB of memory"
            } else {
                ""
            },
        ),
    ];
    for (flags, name, bytes, cause) in cases {
        let node = app.serve(flags).await;
        let page = editor.at(&node).upload(&form, "Publish", name, bytes).await;
        assert!(
            page.text("#field-file-error").contains(cause),
            "{name}: {}",
            page.text(".notice")
        );
    }
    assert_eq!(
        editor
            .upload(&form, "Publish", "cut.pdf", &PDF[..300])
            .await
            .value("title"),
        "Typed first"
    );
    let list = editor
        .upload(
            &editor.open("/w/demo/resources").await,
            "Upload",
            "cut.pdf",
            &PDF[..300],
        )
        .await;
    assert!(
        list.text("[role=alert]")
            .starts_with("cut.pdf was not added. The file is damaged")
    );
}

async fn an_upload_is_never_a_page(app: App) {
    let node = app.serve(&[]).await;
    let editor = app.member(&node, "editor", &[]).await;
    let svg = br#"<svg xmlns="http://www.w3.org/2000/svg"><script>go()</script></svg>"#;
    let page = editor
        .upload(&editor.open("/w/demo/resources").await, "Upload", "logo.svg", svg)
        .await;
    assert!(
        page.attribute("#outcome img", "src")
            .starts_with("data:image/svg+xml;base64,")
    );
    let (headers, bytes) = editor.download(&format!("{}/file", page.path)).await;
    assert_eq!(bytes, svg);
    assert_eq!(headers["content-type"], "application/octet-stream");
    assert_eq!(headers["content-disposition"], "attachment; filename*=UTF-8''logo.svg");
}

async fn users_are_named_first(app: App) {
    let (node, client) = app
        .start(
            r#"
            resources: [{name: voice, uri: "docs://voice", text: Kind, collections: [a]}]
            templates: [{name: row, uriTemplate: "rows://{id}", text: "{{id}}"}]
            prompts:
              - {name: includes, text: "{{> voice}}", collections: [a]}
              - {name: embeds, messages: [{resource: "DOCS://voice"}, {resource: "rows://{{n}}"}]}
              - {name: unrelated, text: voice}
            tools: [{name: links, sql: SELECT 1 AS id, link: "rows://{id}"}]"#,
        )
        .await;
    let (developer, limited) = (
        app.member(&node, "developer", &[]).await,
        app.member(&node, "editor", &["--collection", "a"]).await,
    );
    let voice = developer.open_item("resources", "voice").await;
    assert_eq!(
        limited.open(&voice.path).await.texts("#used-by li"),
        ["includes", "1 outside your collections"]
    );
    assert_eq!(
        developer.open_item("templates", "row").await.texts("#used-by li"),
        ["embeds", "links"]
    );
    assert_eq!(
        developer
            .press(&voice, "Publish", &[("uri", "docs://tone")])
            .await
            .texts("#concerns a"),
        ["embeds"]
    );
    let asked = developer.press(&voice, "Delete", &[]).await;
    assert_eq!(asked.texts("#concerns a"), ["includes", "embeds"]);
    assert!(client.text_at("docs://voice").await.is_some());
    let gone = developer.press(&asked, "Delete anyway", &[]).await;
    assert!(client.text_at("docs://voice").await.is_none());
    developer.press(&gone, "Undo", &[]).await;
    let renaming = developer.press(&voice, "Publish", &[("name", "tone")]).await;
    assert!(
        developer
            .press(&renaming, "Publish anyway", &[])
            .await
            .text("main")
            .contains("This breaks the prompt \"includes\"")
    );
}
