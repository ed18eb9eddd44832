//! Records what converting a document to text leaves out, to tell the user who uploaded it.

const MAX_LISTED_PAGES: usize = 10;

#[derive(Default)]
pub struct Omissions {
    pub hidden_text: bool,
    pub tracked_changes: bool,
    pub comments: bool,
    pub pictures: bool,
    pub embedded_files: bool,
    /// This list and the next two hold page numbers, which start at 1.
    pub scanned_pages: Vec<u32>,
    pub pages_with_large_pictures: Vec<u32>,
    pub garbled_pages: Vec<u32>,
}

impl Omissions {
    pub fn sentences(&self, text: &str) -> Vec<String> {
        let anywhere = [
            (self.hidden_text, "Hidden text is left out."),
            (self.tracked_changes, "Tracked changes are taken as accepted."),
            (self.comments, "Comments are left out."),
            (self.pictures, "Pictures are left out, with any text in them."),
            (self.embedded_files, "Files that are embedded in it are left out."),
            (
                text.contains('\u{fffd}'),
                "Some symbols could not be read, and stand as \u{fffd}.",
            ),
        ];
        let on_pages = [
            (
                &self.scanned_pages,
                "Part of it looks like a scan, so its text is missing",
            ),
            (
                &self.pages_with_large_pictures,
                "Large pictures are left out, with any text in them",
            ),
            (
                &self.garbled_pages,
                "A font does not say which letters it draws, so the text may be wrong",
            ),
        ];
        let anywhere = anywhere
            .into_iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, sentence)| sentence.to_owned());
        let on_pages = on_pages.into_iter().filter(|(pages, _)| !pages.is_empty());
        anywhere
            .chain(on_pages.map(|(pages, what)| format!("{what}: {}.", name_pages(pages))))
            .collect()
    }
}

fn name_pages(pages: &[u32]) -> String {
    let named = Vec::from_iter(pages.iter().take(MAX_LISTED_PAGES).map(u32::to_string)).join(", ");
    let more = if pages.len() > MAX_LISTED_PAGES {
        " and more"
    } else {
        ""
    };
    format!("{} {named}{more}", if pages.len() == 1 { "page" } else { "pages" })
}
