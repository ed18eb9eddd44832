//! Answers `fetch`: the whole of a short text, and a section or a page of a long one.

use std::ops::Range;

use serde_json::json;

use super::{ids::PROMPT_PREFIX, search::usage_of_prompt, skills};
use crate::model::workspace::call::CallAction;
use crate::{
    catalog::Item,
    handler::context::RequestContext,
    model::{
        item::kind::Kind,
        search::{
            Outline, cutting,
            fragment::{self, Fragment},
        },
        skill::tree::{Node, NodeKind},
        validation::quote,
    },
    protocol::{Block, Contents, Payload, RpcError, ToolResult},
    store::digest,
};

const MAX_OUTLINE_BYTES: usize = 6000;
/// Dividing a longer text waits for a core, as a search does.
const QUICK_BYTES: usize = 16 * 1024;

/// What a fragment that names a section or a passage gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Section,
    /// The page of the whole document that has it, for a person who wants to see what is around it.
    Document,
}

/// One page of what an id names.
#[derive(Default)]
pub struct Page {
    /// The id without its fragment.
    pub uri: String,
    pub title: String,
    /// The kind and the id of the item that serves it.
    pub item: Option<(Kind, i64)>,
    /// That item is a library's.
    pub is_followed: bool,
    pub takes_suggestions: bool,
    pub media_type: String,
    pub text: String,
    /// The content in base64, if it is not text.
    pub blob: Option<String>,
    pub usage: Option<String>,
    /// The paths of the skill's files, if this is its SKILL.md.
    pub files: Option<String>,
    /// The headings that lead to the section.
    pub headings: Vec<String>,
    /// The header of the table that the page starts in the middle of.
    pub table_header: Option<String>,
    /// The bytes of `text` that the fragment names.
    pub passage: Option<Range<usize>>,
    /// The fragment names a section that the document does not have, so this is its first page.
    pub is_section_missing: bool,
    /// The page's number from 1, and how many there are.
    pub number: usize,
    pub count: usize,
    /// This names the next page.
    pub next: Option<Fragment>,
    pub outline: Vec<OutlineEntry>,
}

pub struct OutlineEntry {
    /// How many headings this one is below, not counting those outside the part that was asked for.
    pub depth: usize,
    pub heading: String,
    pub fragment: Fragment,
}

/// Lists the sections within these bytes, down to the deepest level that still fits.
fn entries(outline: &Outline, within: &Range<usize>) -> Vec<OutlineEntry> {
    let sections = outline
        .sections
        .iter()
        .enumerate()
        .skip(1)
        .filter(|(_, section)| within.contains(&section.range.start));
    let mut entries = Vec::from_iter(sections.map(|(index, section)| OutlineEntry {
        depth: outline.path(index).len(),
        heading: section.heading.clone(),
        fragment: Fragment::of_section(&section.slug),
    }));
    let top = entries.iter().map(|entry| entry.depth).min().unwrap_or(0);
    entries.iter_mut().for_each(|entry| entry.depth -= top);
    let size = |entry: &OutlineEntry| 8 + 2 * entry.depth + entry.heading.len() + entry.fragment.section.len();
    // A document's title is often its only heading at the top, so the level below that always stays.
    for depth in (2..6).rev() {
        if entries.iter().map(size).sum::<usize>() > MAX_OUTLINE_BYTES {
            entries.retain(|entry| entry.depth < depth);
        }
    }
    // An even choice of the remaining headings still leads to every part of the document.
    let every = entries
        .iter()
        .map(size)
        .sum::<usize>()
        .div_ceil(MAX_OUTLINE_BYTES)
        .max(1);
    entries.into_iter().step_by(every).collect()
}

impl Page {
    /// Cuts the text down to the page that the fragment names.
    fn turn_to(&mut self, fragment: &Fragment, extent: Extent) -> Result<(), RpcError> {
        let text = std::mem::take(&mut self.text);
        let outline = Outline::of(&text, &self.media_type);
        let section = fragment.section_in(&outline);
        self.is_section_missing = section.is_none();
        let passage = fragment.passage_in(&outline);
        let is_part = extent == Extent::Section && passage.is_some();
        let (within, mut next) = match section.filter(|_| is_part) {
            Some(section) => {
                self.headings = outline.path(section).into_iter().map(str::to_owned).collect();
                let passage = (section == 0).then_some(1);
                (
                    outline.sections[section].range.clone(),
                    Fragment {
                        passage,
                        ..Fragment::of_section(&fragment.section)
                    },
                )
            }
            None => (0..text.len(), Fragment::default()),
        };
        let pages = fragment::pages(&text, within.clone(), &outline);
        let edition = || digest(&text)[..6].to_owned();
        if extent == Extent::Section && fragment.edition.as_ref().is_some_and(|given| *given != edition()) {
            let message = format!(
                "This has changed since the page before was read. Start again with {}{next}.",
                self.uri
            );
            return Err(RpcError::InvalidParams(message));
        }
        let of_passage = || {
            pages
                .iter()
                .position(|page| passage.as_ref().is_some_and(|passage| passage.start < page.end))
        };
        self.count = pages.len();
        self.number = match extent {
            // The page of a section has another number in the whole document.
            Extent::Document if passage.is_some() => of_passage().map(|index| index + 1),
            Extent::Document => fragment.page,
            Extent::Section => fragment
                .page
                .or_else(|| fragment.passage.and(of_passage()).map(|index| index + 1)),
        }
        .unwrap_or(1);
        let Some(page) = pages.get(self.number.wrapping_sub(1)) else {
            return Err(RpcError::InvalidParams(format!(
                "There is no such page. The pages are 1 to {}.",
                self.count
            )));
        };
        if self.number < self.count {
            (next.page, next.edition) = (Some(self.number + 1), Some(edition()));
            self.next = Some(next);
        }
        if extent == Extent::Document || self.is_section_missing || (self.count > 1 && self.number == 1) {
            self.outline = entries(&outline, &within);
        }
        self.passage = passage
            .filter(|passage| page.contains(&passage.start))
            .map(|passage| passage.start - page.start..passage.end.min(page.end) - page.start);
        self.table_header = cutting::table_header(text.as_bytes(), page.start).map(str::to_owned);
        text[page.clone()].clone_into(&mut self.text);
        Ok(())
    }

    fn outline_text(&self) -> String {
        let line =
            |entry: &OutlineEntry| format!("{}- {} ({})", "  ".repeat(entry.depth), entry.heading, entry.fragment);
        Vec::from_iter(self.outline.iter().map(line)).join("\n")
    }
}

fn page_of_contents(
    Contents {
        uri,
        mime_type,
        payload,
    }: Contents,
) -> Page {
    let (text, blob) = match payload {
        Payload::Text(text) => (text, None),
        Payload::Blob(data) => (format!("This is {mime_type} content, not text."), Some(data)),
    };
    Page {
        uri,
        media_type: mime_type,
        text,
        blob,
        ..Page::default()
    }
}

fn page_of_prompt(id: &str, item: &Item) -> Page {
    Page {
        uri: id.to_owned(),
        title: item.definition.label().to_owned(),
        item: Some((Kind::Prompt, item.id)),
        media_type: "text/plain".to_owned(),
        text: item.searched_text(&[]).into_owned(),
        usage: Some(usage_of_prompt(item)),
        ..Page::default()
    }
}

impl RequestContext<'_> {
    /// Splits an id into a URI and a fragment. An item's own address may have a `#` too, and then that wins.
    fn split_id<'a>(&self, id: &'a str) -> (&'a str, Fragment) {
        let grant = &self.caller.grant;
        let Some((uri, written)) = id
            .rsplit_once('#')
            .filter(|_| self.catalog.resource_at(id, grant).is_none())
        else {
            return (id, Fragment::default());
        };
        let fragment = Fragment::parse(written);
        let is_ours = fragment.page.is_some() || self.catalog.resource_at(uri, grant).is_some();
        if is_ours || self.catalog.resolve(id, grant).is_none() {
            (uri, fragment)
        } else {
            (id, Fragment::default())
        }
    }

    /// Reads a file of a skill, or lists a folder.
    async fn page_of_skill(&self, item: &Item, node: &Node) -> Result<Page, RpcError> {
        let skill = self.serve_skill(item)?;
        let (uri, label) = (skill.uri(&node.path), item.definition.label());
        let mut page = match node.kind {
            NodeKind::Folder => Page {
                media_type: "text/plain".to_owned(),
                text: skills::listing(&skill, node),
                ..Page::default()
            },
            NodeKind::Manifest | NodeKind::File(_) => page_of_contents(self.skill_contents(&uri, item, node).await?.0),
        };
        page.title = if node.kind == NodeKind::Manifest {
            label.to_owned()
        } else {
            format!("{label}: {}", node.path)
        };
        if page.blob.is_some() {
            page.usage = Some("To hand this file to the person, give them its url.".to_owned());
        }
        if node.kind == NodeKind::Manifest && skill.files.len() > 1 {
            page.usage = Some(format!(
                "Read every page of these instructions, and follow them. To read a file that they name, fetch {}/PATH.",
                skill.uri("")
            ));
            page.files = skill.plan.tree.get("").map(|root| skills::listing(&skill, root));
        }
        Ok(Page {
            uri,
            item: Some((Kind::Skill, item.id)),
            ..page
        })
    }

    async fn whole(&self, uri: &str) -> Result<Page, RpcError> {
        if let Some((item, node)) = self.find_in_skills(uri)? {
            return self.page_of_skill(item, node).await;
        }
        let Some(resolved) = self.catalog.resolve(uri, &self.caller.grant) else {
            if let Some((item, row)) = self.row_without_key(uri).await? {
                return Ok(Page {
                    uri: uri.to_owned(),
                    title: row.result.title,
                    item: Some((Kind::Table, item.id)),
                    media_type: "text/plain".to_owned(),
                    text: row.passage,
                    ..Page::default()
                });
            }
            let prompt = uri
                .strip_prefix(PROMPT_PREFIX)
                .and_then(|name| self.item(Kind::Prompt, name));
            let item = prompt.ok_or_else(|| self.no_such_resource(uri))?;
            return Ok(self
                .start_use(item, CallAction::Read)
                .at(uri)
                .succeeded(page_of_prompt(uri, item)));
        };
        let item = resolved.item;
        let page = page_of_contents(self.contents_of(uri, resolved).await?.0);
        let (link, label) = (self.link(uri.to_owned()), super::rows::label_of(item, &page.text));
        Ok(Page {
            title: label.or(link.title).unwrap_or(link.name),
            item: Some((item.definition.kind(), item.id)),
            ..page
        })
    }

    /// Reads the page that an id names.
    pub async fn page_at(&self, id: &str, extent: Extent) -> Result<Page, RpcError> {
        let (uri, fragment) = self.split_id(id);
        let mut page = self.whole(uri).await?;
        if let Some((kind, id)) = page.item {
            let own = self.catalog.with_id(kind, id);
            page.is_followed = own.is_none();
            page.takes_suggestions = own.is_some_and(|item| item.definition.takes_suggestions());
        }
        let is_quick = page.text.len() <= QUICK_BYTES;
        let turn = move || page.turn_to(&fragment, extent).map(|()| page);
        if is_quick {
            return turn();
        }
        self.handler
            .search_indexes
            .turns
            .run(self.caller.workspace, self.limits().time(None), turn)
            .await?
    }

    pub(super) async fn fetch(&self, id: &str) -> Result<ToolResult, RpcError> {
        let page = self.page_at(id, Extent::Section).await?;
        if page.is_section_missing {
            let sections = if page.outline.is_empty() {
                String::new()
            } else {
                format!(" Its sections:\n{}", page.outline_text())
            };
            return Err(RpcError::InvalidParams(format!(
                "{} has no such section.{sections}",
                quote(&page.uri)
            )));
        }
        // One of OpenAI's examples takes only strings here.
        let mut metadata = json!({"mimeType": page.media_type});
        let optional = [
            (
                "headings",
                (!page.headings.is_empty()).then(|| page.headings.join(" > ")),
            ),
            (
                "page",
                (page.count > 1).then(|| format!("{} of {}", page.number, page.count)),
            ),
            ("next", page.next.as_ref().map(|next| format!("{}{next}", page.uri))),
            ("outline", (!page.outline.is_empty()).then(|| page.outline_text())),
            ("tableHeader", page.table_header),
            ("use", page.usage),
            ("files", page.files.filter(|_| page.number == 1)),
        ];
        for (key, value) in optional {
            value.into_iter().for_each(|value| metadata[key] = value.into());
        }
        // A path of a skill may have been given in short, and the reply says which file that led to.
        let id = if id.starts_with(&page.uri) { id } else { &page.uri };
        let document =
            json!({"id": id, "title": page.title, "text": page.text, "url": self.citation(id), "metadata": metadata});
        Ok(ToolResult {
            content: page
                .blob
                .and_then(|data| Block::media(data, page.media_type))
                .into_iter()
                .collect(),
            ..ToolResult::of_object(&document)
        })
    }
}
