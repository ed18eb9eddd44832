//! Tests that the text extracted from a Word, OpenDocument, RTF or PDF file is what a reader of the file sees.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::support::{
    App, Engine,
    files::{annotated_pdf, docx, pdf, pdf_text},
};

const WORDS: [&str; 8] = ["refund", "parcel", "invoice", "within", "days", "stock", "order", "the"];
const SUPERSCRIPTS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
const RAISED: &str = r#"<w:vertAlign w:val="superscript"/>"#;
const NUMBERING: (&str, &str, &str) = (
    "numbering",
    "numbering.xml",
    r#"<w:abstractNum w:abstractNumId="0"><w:lvl w:ilvl="0"><w:start w:val="1"/><w:numFmt w:val="decimal"/><w:lvlText w:val="%1."/>
    </w:lvl></w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>"#,
);

/// Imports a file. Returns its text on one line, and what the import printed.
async fn convert(app: &App, ending: &str, bytes: impl AsRef<[u8]>) -> (String, String) {
    let name = format!("file.{ending}");
    app.write(&name, bytes);
    let printed = app.import_files(&[&name, "--same-name", "replace"]).await;
    let text = app.exported().await["resources"][0]["text"]
        .as_str()
        .unwrap_or_default()
        .to_owned();
    (Vec::from_iter(text.split_whitespace()).join(" "), printed)
}

fn words(text: &str) -> Vec<&str> {
    text.split([' ', '|', '#', '*'])
        .filter(|word| word.chars().any(char::is_alphanumeric))
        .collect()
}

fn run(properties: &str, text: &str) -> String {
    format!(r#"<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>"#)
}

fn paragraph(properties: &str, runs: &str) -> String {
    format!("<w:p><w:pPr>{properties}</w:pPr>{runs}</w:p>")
}

fn field(data: &str, instruction: &str) -> String {
    format!(
        r#"<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{data}</w:ffData></w:fldChar></w:r>
        <w:r><w:instrText>{instruction}</w:instrText></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>"#
    )
}

#[tokio::test]
async fn each_feature_of_word_reads_as_it_is_shown() {
    let app = App::new(Engine::Sqlite).await;
    let plain = |text| run("", text);
    let symbol = |font, code| format!(r#"<w:r><w:sym w:font="{font}" w:char="{code}"/></w:r>"#);
    let styles = r#"<w:style w:styleId="Secret"><w:rPr><w:vanish/></w:rPr></w:style>
        <w:style w:styleId="Aside"><w:basedOn w:val="Secret"/></w:style>
        <w:style w:styleId="Mark"><w:rPr><w:vertAlign w:val="superscript"/></w:rPr></w:style>"#;
    let control = |state: &str, content: &str| {
        format!("<w:sdt><w:sdtPr>{state}</w:sdtPr><w:sdtContent>{content}</w:sdtContent></w:sdt>")
    };
    let cases = [
        (
            vec![plain("3"), "<w:r><w:noBreakHyphen/></w:r>".into(), plain("5 days")],
            "3-5 days",
            "",
        ),
        (
            vec![
                field("", "MACROBUTTON None Add"),
                plain(" 1"),
                field("", r"EQ \f(1,2)"),
                plain(" cups"),
            ],
            "Add 1 1/2 cups",
            "",
        ),
        (
            vec![
                plain("10"),
                run(RAISED, "-"),
                run(RAISED, "6"),
                plain(" or $250"),
                run(r#"<w:rStyle w:val="Mark"/>"#, "1"),
            ],
            "10⁻⁶ or $250¹",
            "",
        ),
        (
            vec![
                plain("1"),
                run(RAISED, "st"),
                plain(" x"),
                run(RAISED, "2a"),
                plain(" m"),
                run(r#"<w:position w:val="6"/>"#, "3"),
            ],
            "1st x<sup>2a</sup> m³",
            "",
        ),
        (
            vec![plain("CO"), run(r#"<w:vertAlign w:val="subscript"/>"#, "2")],
            "CO₂",
            "",
        ),
        (
            vec![
                symbol("Symbol", "F0A3"),
                plain("50 "),
                run(r#"<w:rFonts w:ascii="Symbol"/>"#, "m"),
                plain("g"),
            ],
            "≤50 μg",
            "",
        ),
        (
            vec![
                symbol("Wingdings", "F0FE"),
                field("", r#"SYMBOL 176 \f "Symbol" \s 10"#),
            ],
            "☑°",
            "",
        ),
        (
            vec![plain("Go "), symbol("Webdings", "F034")],
            "Go \u{fffd}",
            "could not be read",
        ),
        (
            vec![
                field(r#"<w:checkBox><w:default w:val="1"/></w:checkBox>"#, "FORMCHECKBOX"),
                plain(" Yes"),
            ],
            "☒ Yes",
            "",
        ),
        (
            vec![field(
                r#"<w:ddList><w:result w:val="1"/><w:listEntry w:val="A"/><w:listEntry w:val="B&amp;B"/></w:ddList>"#,
                "FORMDROPDOWN",
            )],
            "B&B",
            "",
        ),
        (
            vec![
                control(r#"<w:checkbox><w:checked w:val="1"/></w:checkbox>"#, ""),
                control("<w:dropDownList/>", &plain(" Gold")),
            ],
            "☒ Gold",
            "",
        ),
        (
            vec![
                plain("90"),
                run(r#"<w:rStyle w:val="Aside"/>"#, " or 60"),
                run(r#"<w:rStyle w:val="Aside"/><w:vanish w:val="0"/>"#, " net"),
            ],
            "90 net",
            "Hidden text",
        ),
        (
            vec![plain("Seen"), r#"<w:r><w:commentReference w:id="1"/></w:r>"#.into()],
            "Seen",
            "Comments are left out",
        ),
    ];
    for (runs, expected, remark) in cases {
        let (text, printed) = convert(
            &app,
            "docx",
            docx(&paragraph("", &runs.concat()), &[("styles", "styles.xml", styles)]),
        )
        .await;
        assert_eq!(text, expected);
        assert!(
            printed.contains(remark) && printed.contains("warning") != remark.is_empty(),
            "{expected}: {printed}"
        );
    }

    let item = |mark: &str, runs: &str| {
        paragraph(
            &format!(r#"<w:numPr><w:ilvl w:val="0"/><w:numId w:val="1"/></w:numPr><w:rPr>{mark}</w:rPr>"#),
            runs,
        )
    };
    let row = |mark: &str, text| {
        format!(
            "<w:tr><w:trPr>{mark}</w:trPr><w:tc>{}</w:tc></w:tr>",
            paragraph("", &plain(text))
        )
    };
    let body = [
        item("", &plain("Mix")),
        item("<w:del/>", "<w:del><w:r><w:delText>Boil</w:delText></w:r></w:del>"),
        item("<w:vanish/>", &run("<w:vanish/>", "Taste")),
        item("<w:del/>", &plain("Let it ")),
        item("", &plain("cool")),
        format!("<w:tbl>{}{}</w:tbl>", row("", "Kept"), row("<w:del/>", "Gone")),
        r#"<w:sectPr><w:headerReference w:type="default" r:id="top.xml"/><w:headerReference w:type="first" r:id="unused.xml"/>
        <w:footerReference w:type="default" r:id="bottom.xml"/></w:sectPr>"#.into(),
    ];
    let watermark = paragraph(
        "",
        r#"<w:r><w:pict><v:shape><v:textpath string="DRAFT"/></v:shape></w:pict></w:r>"#,
    );
    let footer = paragraph("", &plain("Valid until June"))
        + &paragraph(
            "",
            &format!(r#"<w:fldSimple w:instr="PAGE">{}</w:fldSimple>"#, plain("1")),
        );
    let parts = [
        NUMBERING,
        ("header", "top.xml", &watermark),
        ("header", "unused.xml", &paragraph("", &plain("Old"))),
        ("footer", "bottom.xml", &footer),
    ];
    let (text, printed) = convert(&app, "docx", docx(&body.concat(), &parts)).await;
    assert_eq!(
        words(&text).join(" "),
        "DRAFT 1. Mix 2. Let it cool Kept Valid until June"
    );
    assert!(printed.contains("Tracked changes are taken as accepted"), "{printed}");
}

/// The files are one document, saved by LibreOffice in each format.
#[tokio::test]
async fn the_other_formats_of_a_document_read_alike() {
    let app = App::new(Engine::Sqlite).await;
    let everywhere = [
        "SUPERSEDED edition",
        "Valid until June",
        "Allow 3-5 days for 10⁶ cells in H₂O at $250¹.",
        "50 μg at −20 °C",
        "Plan: Gold",
        "Price 90.",
    ];
    let files: [(&str, &[u8], &[&str]); 4] = [
        (
            "doc",
            include_bytes!("../../files/Dosing.doc"),
            &[
                "with α low. Café.",
                "☒ Approved ☐ Refused",
                "1. Mix 2. Cool",
                "| Large | 12 |",
            ],
        ),
        (
            "odt",
            include_bytes!("../../files/Dosing.odt"),
            &[
                "with α low. Café.",
                "☒ Approved ☐ Refused",
                "1. Mix 2. Cool",
                "| Large | 12 |",
            ],
        ),
        // LibreOffice does not save the state of a check box in RTF.
        (
            "rtf",
            include_bytes!("../../files/Dosing.rtf"),
            &[
                "with α low. Café.",
                "\u{fffd} Approved",
                "1. Mix 2. Cool",
                "| Large | 12 |",
            ],
        ),
        ("pdf", include_bytes!("../../files/Dosing.pdf"), &["Boil</s>"]),
    ];
    for (ending, bytes, own) in files {
        let (text, _) = convert(&app, ending, bytes).await;
        everywhere
            .iter()
            .chain(own)
            .for_each(|part| assert_eq!(text.matches(part).count(), 1, "{ending}: {part}: {text}"));
    }
    let ticked = r"{\rtf1{\field{\*\fldinst FORMCHECKBOX {\*\formfield{\fftype1\ffres25\ffdefres1}}}{\fldrslt}} Yes{\v  no}\u8364\'80}";
    assert_eq!(convert(&app, "rtf", ticked).await.0, "☒ Yes€");
}

#[tokio::test]
async fn every_visible_word_of_a_generated_word_file_arrives_in_order() {
    let (app, mut random) = (App::new(Engine::Sqlite).await, StdRng::seed_from_u64(1));
    let (mut body, mut shown) = (String::new(), String::new());
    for _ in 0..60 {
        let mut runs = String::new();
        for _ in 0..random.random_range(1..12) {
            let (word, number, digit) = (
                WORDS.choose(&mut random).unwrap(),
                random.random_range(1..9999),
                random.random_range(0..10),
            );
            let (written, seen) = match random.random_range(0..8) {
                0 => (run("<w:vanish/>", word), String::new()),
                1 => (
                    format!("<w:del><w:r><w:delText>{word}</w:delText></w:r></w:del>"),
                    String::new(),
                ),
                2 => (format!("<w:ins>{}</w:ins>", run("", word)), word.to_string()),
                3 => (
                    run("", &number.to_string()) + &run(RAISED, &digit.to_string()),
                    format!("{number}{}", SUPERSCRIPTS[digit]),
                ),
                4 => (
                    format!(
                        "{}<w:r><w:noBreakHyphen/></w:r>{}",
                        run("", word),
                        run("", &number.to_string())
                    ),
                    format!("{word}-{number}"),
                ),
                5 => (run("<w:b/>", word), word.to_string()),
                _ => (run("", &word[..2]) + &run("", &word[2..]), word.to_string()),
            };
            runs += &(written + &run("", " "));
            shown += &(seen + " ");
        }
        let block = paragraph("", &runs);
        body += &if random.random_bool(0.2) {
            format!("<w:tbl><w:tr><w:tc>{block}</w:tc></w:tr></w:tbl><w:p/>")
        } else {
            block
        };
    }
    assert_eq!(words(&convert(&app, "docx", docx(&body, &[])).await.0), words(&shown));
}

#[tokio::test]
async fn every_word_and_number_of_a_generated_pdf_arrives_in_order() {
    let app = App::new(Engine::Sqlite).await;
    for seed in 0..6 {
        let (mut random, mut pages, mut shown) = (StdRng::seed_from_u64(seed), Vec::new(), String::new());
        for page in 1..=4 {
            let mut content = pdf_text(72.0, 810.0, 10.0, "Terms of sale");
            shown += "Terms of sale ";
            for y in (0..random.random_range(3..36)).map(|line| 780.0 - f64::from(line) * 20.0) {
                let sentence = Vec::from_iter(WORDS.sample(&mut random, 4).copied()).join(" ");
                let (number, digit) = (random.random_range(1..9999).to_string(), random.random_range(0..10));
                // Even seeds make a price list, in which every line is a text and a number.
                let (drawn, seen) = match if seed % 2 == 0 { 0 } else { random.random_range(0..6) } {
                    0 => (
                        pdf_text(72.0, y, 10.0, &sentence) + &pdf_text(450.0, y, 10.0, &number),
                        format!("{sentence} {number}"),
                    ),
                    1 => (pdf_text(72.0, y, 10.0, &number), number),
                    2 => (
                        pdf_text(72.0, y, 10.0, "Damaged goods are replaced."),
                        "Damaged goods are replaced.".to_owned(),
                    ),
                    3 => {
                        let (start, end) = (
                            format!("{sentence} {number}"),
                            72.0 + 6.0 * (sentence.len() + 1 + number.len()) as f64,
                        );
                        let parts = [
                            pdf_text(72.0, y, 10.0, &start),
                            pdf_text(end, y + 5.0, 6.0, &digit.to_string()),
                            pdf_text(end + 3.6, y, 10.0, " each"),
                        ];
                        (parts.concat(), format!("{start}{} each", SUPERSCRIPTS[digit]))
                    }
                    _ => (pdf_text(72.0, y, 10.0, &sentence), sentence),
                };
                content += &drawn;
                shown += &(seen + " ");
            }
            pages.push(content + &pdf_text(290.0, 30.0, 10.0, &page.to_string()));
            shown += &format!("{page} ");
        }
        assert_eq!(
            words(&convert(&app, "pdf", pdf(&pages)).await.0),
            words(&shown),
            "seed {seed}"
        );
    }
}

#[tokio::test]
async fn text_from_right_to_left_keeps_its_order() {
    let app = App::new(Engine::Sqlite).await;
    let (text, _) = convert(&app, "pdf", include_bytes!("../../files/Arabic.pdf")).await;
    for sentence in [
        "يمكن إرجاع السلع خلال 30 يوما (من تاريخ الشراء) بسعر 12.50 USD فقط.",
        "שלום עולם, המחיר 250 ש\"ח.",
    ] {
        assert!(text.contains(sentence), "{text}");
    }
    // Some programs draw a line's letters one by one from the right, and others from the left.
    let letter = |(index, code): (usize, char)| format!("BT /Hebrew 10 Tf {} 700 Td ({code}) Tj ET\n", 400 - index * 6);
    let from_right = String::from_iter("zmfn sfmn".chars().enumerate().map(letter));
    for content in [from_right, "BT /Hebrew 10 Tf 300 700 Td (nmfs nfmz) Tj ET".to_owned()] {
        assert_eq!(words(&convert(&app, "pdf", pdf(&[content])).await.0), ["שלום", "עולם"]);
    }
}

#[tokio::test]
async fn a_page_is_a_scan_only_if_it_has_no_text() {
    let app = App::new(Engine::Sqlite).await;
    let picture = "q 560 0 0 740 20 80 cm /Picture Do Q\n";
    let captioned = format!("{picture}{}", pdf_text(72.0, 50.0, 10.0, "The new warehouse"));
    let (text, printed) = convert(&app, "pdf", pdf(std::slice::from_ref(&captioned))).await;
    assert!(
        text.contains("The new warehouse") && !printed.contains("scan") && printed.contains("pictures are left out"),
        "{printed}"
    );

    let recognised = format!("{picture}3 Tr {}", pdf_text(72.0, 500.0, 10.0, "Recognised words"));
    let unseen = format!(
        "{}3 Tr {}",
        pdf_text(72.0, 500.0, 10.0, "Seen"),
        pdf_text(72.0, 400.0, 10.0, "Unseen")
    );
    let (text, printed) = convert(
        &app,
        "pdf",
        pdf(&[captioned, picture.to_owned(), recognised, String::new(), unseen]),
    )
    .await;
    assert_eq!(words(&text).join(" "), "The new warehouse Recognised words Seen");
    assert!(printed.contains("its text is missing: page 2."), "{printed}");
}

#[tokio::test]
async fn what_a_pdf_does_not_show_is_left_out() {
    let app = App::new(Engine::Sqlite).await;
    let line = |y, text| pdf_text(72.0, y, 12.0, text);
    let page = [
        line(760.0, "Shown"),
        format!("{} 70 716 200 16 re f\n", line(720.0, "SECRET under a bar")),
        format!("q 0 0 10 10 re W n {} Q\n", line(680.0, "SECRET cut off")),
        format!("q 1 g {} Q\n", line(640.0, "SECRET in white")),
        format!("q 70 596 200 16 re f 1 g {} Q\n", line(600.0, "white on black")),
        format!("{} 70 556 200 16 re S 70 563 200 1 re f\n", line(560.0, "framed")),
    ];
    let (text, printed) = convert(&app, "pdf", pdf(&[page.concat()])).await;
    assert_eq!(
        words(&text.replace("<s>", "").replace("</s>", "")),
        ["Shown", "white", "on", "black", "framed"]
    );
    assert!(printed.contains("Hidden text is left out"), "{printed}");
}

#[tokio::test]
async fn a_pdf_form_has_its_answers_beside_its_labels() {
    let app = App::new(Engine::Sqlite).await;
    let labels = [
        (72.0, 700.0, "Name:"),
        (90.0, 660.0, "Approved"),
        (240.0, 660.0, "Rejected"),
    ];
    let fields = [
        "/FT /Tx /T (n) /V (Ann Lee) /Rect [130 695 300 713]",
        "/FT /Btn /T (a) /V /Yes /AS /Yes /Rect [72 657 84 669]",
        "/FT /Btn /T (r) /AS /Off /Rect [222 657 234 669]",
        "/FT /Tx /T (h) /F 2 /V (SECRET) /Rect [72 600 300 618]",
    ];
    let page = String::from_iter(labels.map(|(x, y, label)| pdf_text(x, y, 12.0, label)));
    let form = annotated_pdf(
        &[page],
        &String::from_iter(fields.map(|field| format!("<< /Subtype /Widget {field} >>"))),
    );
    let text = convert(&app, "pdf", form).await.0;
    assert_eq!(text.replace(' ', ""), "Name:AnnLee☒Approved☐Rejected");
}
