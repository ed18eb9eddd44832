//! Builds Word, Excel and PDF files, so that a test knows exactly what each one shows.

use std::io::{Cursor, Write};

const OFFICE: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
const WORD: &str = "http://schemas.openxmlformats.org/wordprocessingml/2006/main";
const EXCEL: &str = "http://schemas.openxmlformats.org/spreadsheetml/2006/main";

pub fn zip(parts: Vec<(String, Vec<u8>)>) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        writer
            .start_file(name, zip::write::SimpleFileOptions::default())
            .unwrap();
        writer.write_all(&content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// Builds an Office relationships part from pairs of kind and target. The target also serves as the id.
pub fn relationships(name: &str, related: &[(&str, &str)]) -> (String, Vec<u8>) {
    let entry = |(kind, target): &(&str, &str)| {
        format!(r#"<Relationship Id="{target}" Type="{OFFICE}/{kind}" Target="{target}"/>"#)
    };
    let entries = String::from_iter(related.iter().map(entry));
    let xml = format!(
        r#"<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{entries}</Relationships>"#
    );
    (name.to_owned(), xml.into())
}

/// Builds a Word file. Each entry of `parts` gives an extra part's kind, file name and content.
pub fn docx(body: &str, parts: &[(&str, &str, &str)]) -> Vec<u8> {
    let xml = |root: &str, inner: &str| {
        format!(r#"<w:{root} xmlns:w="{WORD}" xmlns:r="{OFFICE}" xmlns:v="urn:schemas-microsoft-com:vml">{inner}</w:{root}>"#).into_bytes()
    };
    let mut all = vec![
        relationships("_rels/.rels", &[("officeDocument", "word/document.xml")]),
        relationships(
            "word/_rels/document.xml.rels",
            &Vec::from_iter(parts.iter().map(|(kind, name, _)| (*kind, *name))),
        ),
        (
            "word/document.xml".to_owned(),
            xml("document", &format!("<w:body>{body}</w:body>")),
        ),
    ];
    all.extend(
        parts
            .iter()
            .map(|(kind, name, inner)| (format!("word/{name}"), xml(kind, inner))),
    );
    zip(all)
}

/// A workbook with one sheet, `db`. A cell is given as a text, a number, `number|format`, or its inner XML.
#[derive(Default)]
pub struct Workbook<'a> {
    pub rows: &'a [&'a [&'a str]],
    /// The numbers of the hidden rows, counted from 1.
    pub hidden: &'a [usize],
    pub before_rows: &'a str,
    pub after_rows: &'a str,
    pub settings: &'a str,
}

impl Workbook<'_> {
    pub fn xlsx(&self) -> Vec<u8> {
        let (mut rows, mut formats, mut styles) =
            (String::new(), String::new(), vec![r#"<xf numFmtId="0"/>"#.to_owned()]);
        for (number, row) in (1..).zip(self.rows) {
            rows += &format!(
                r#"<row r="{number}" hidden="{}">"#,
                u8::from(self.hidden.contains(&number))
            );
            for (letter, cell) in ('A'..).zip(*row).filter(|(_, cell)| !cell.is_empty()) {
                let (value, format) = cell.split_once('|').unwrap_or((cell, "General"));
                let id = 164 + styles.len();
                formats += &format!(
                    r#"<numFmt numFmtId="{id}" formatCode="{}"/>"#,
                    quick_xml::escape::escape(format)
                );
                let start = format!(r#"<c r="{letter}{number}" s="{}""#, styles.len());
                styles.push(format!(r#"<xf numFmtId="{id}" applyNumberFormat="1"/>"#));
                rows += &match value.parse::<f64>() {
                    Ok(_) => format!("{start}><v>{value}</v></c>"),
                    _ if value.starts_with('<') => format!("{start}>{value}</c>"),
                    _ => format!(r#"{start} t="inlineStr"><is><t>{value}</t></is></c>"#),
                };
            }
            rows += "</row>";
        }
        let part = |name: &str, root: &str, inner: String| {
            (
                format!("xl/{name}.xml"),
                format!(r#"<{root} xmlns="{EXCEL}" xmlns:r="{OFFICE}">{inner}</{root}>"#).into(),
            )
        };
        zip(vec![
            relationships("_rels/.rels", &[("officeDocument", "xl/workbook.xml")]),
            relationships("xl/_rels/workbook.xml.rels", &[("worksheet", "worksheets/sheet1.xml")]),
            part(
                "workbook",
                "workbook",
                format!(
                    r#"{}<sheets><sheet name="db" sheetId="1" r:id="worksheets/sheet1.xml"/></sheets>"#,
                    self.settings
                ),
            ),
            part(
                "styles",
                "styleSheet",
                format!("<numFmts>{formats}</numFmts><cellXfs>{}</cellXfs>", styles.concat()),
            ),
            part(
                "worksheets/sheet1",
                "worksheet",
                format!("{}<sheetData>{rows}</sheetData>{}", self.before_rows, self.after_rows),
            ),
        ])
    }
}

/// Builds a PDF with one A4 page for each content stream. The font `/F` is Courier, whose letters are 0.6 em wide, and
/// `/Hebrew` is the same with Hebrew letters in place of the lower case. `/Picture` is a grey image.
pub fn pdf(pages: &[String]) -> Vec<u8> {
    annotated_pdf(pages, "")
}

/// Builds a PDF as `pdf` does, with these annotations on every page.
pub fn annotated_pdf(pages: &[String], annotations: &str) -> Vec<u8> {
    let stream =
        |keys: &str, content: &str| format!("<< {keys} /Length {} >>\nstream\n{content}\nendstream", content.len());
    let kids = String::from_iter((0..pages.len()).map(|page| format!("{} 0 R ", 7 + page * 2)));
    let courier = "/Type /Font /Subtype /Type1 /BaseFont /Courier /Encoding /WinAnsiEncoding";
    let ranges =
        "1 begincodespacerange <00> <ff> endcodespacerange 2 beginbfrange <20> <60> <0020> <61> <7b> <05d0> endbfrange";
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} >>", pages.len()),
        format!("<< {courier} >>"),
        stream(
            "/Subtype /Image /Width 1 /Height 1 /ColorSpace /DeviceGray /BitsPerComponent 8",
            "x",
        ),
        format!("<< {courier} /ToUnicode 6 0 R >>"),
        stream(
            "",
            &format!(
                "/CIDInit /ProcSet findresource begin 12 dict begin begincmap /CMapName /Own def {ranges} endcmap end end"
            ),
        ),
    ];
    for content in pages {
        let resources = "<< /Font << /F 3 0 R /Hebrew 5 0 R >> /XObject << /Picture 4 0 R >> >>";
        let next = objects.len() + 2;
        objects.push(format!(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Annots [{annotations}] /Resources {resources} /Contents {next} 0 R >>"
        ));
        objects.push(stream("", content));
    }
    let (mut file, mut table) = (
        "%PDF-1.4\n".to_owned(),
        format!("xref\n0 {}\n0000000000 65535 f \n", objects.len() + 1),
    );
    for (number, object) in (1..).zip(&objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!(
        "{file}{table}trailer\n<< /Size {} /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n",
        objects.len() + 1,
        file.len()
    )
    .into()
}

pub fn pdf_text(x: f64, y: f64, size: f64, text: &str) -> String {
    format!("BT /F {size} Tf {x} {y} Td ({text}) Tj ET\n")
}
