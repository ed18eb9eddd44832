//! A browser without script, which opens pages and posts their forms.

use reqwest::{Response, header::HeaderMap, multipart};
use scraper::{ElementRef, Html, Selector};

use super::{Node, client::http};

/// A browser without script.
pub struct Visitor {
    http: reqwest::Client,
    /// A client that shares the cookies of `http` but follows no redirects.
    staying: reqwest::Client,
    base: String,
}

pub struct Page {
    pub status: u16,
    pub path: String,
    pub headers: HeaderMap,
    pub source: String,
    html: Html,
}

impl Page {
    async fn read(response: Response) -> Self {
        let (status, path, headers) = (
            response.status().as_u16(),
            response.url().path().to_owned(),
            response.headers().clone(),
        );
        let source = response.text().await.unwrap();
        Self {
            status,
            path,
            headers,
            html: Html::parse_document(&source),
            source,
        }
    }

    fn select(&self, selector: &str) -> Vec<ElementRef<'_>> {
        let is_inert = |element: &ElementRef<'_>| element.ancestors().any(|above| above.value().is_fragment());
        self.html
            .select(&Selector::parse(selector).unwrap())
            .filter(|element| !is_inert(element))
            .collect()
    }

    pub fn texts(&self, selector: &str) -> Vec<String> {
        let words = |element: ElementRef<'_>| {
            element
                .text()
                .collect::<String>()
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
        };
        self.select(selector).into_iter().map(words).collect()
    }

    pub fn text(&self, selector: &str) -> String {
        self.texts(selector).join(" ")
    }

    pub fn attribute(&self, selector: &str, name: &str) -> String {
        self.select(selector)
            .first()
            .and_then(|element| element.attr(name))
            .unwrap_or_else(|| panic!("no {selector}"))
            .to_owned()
    }

    /// Returns the `Location` header, or an empty string if there is none.
    pub fn location(&self) -> &str {
        self.headers.get("location").map_or("", |value| value.to_str().unwrap())
    }

    /// Reads the text of each matching element as a URL, and returns the paths.
    pub fn paths(&self, selector: &str) -> Vec<String> {
        self.texts(selector)
            .iter()
            .map(|address| url::Url::parse(address).unwrap().path().to_owned())
            .collect()
    }

    /// Returns the target of the link with this text.
    pub fn link(&self, text: &str) -> String {
        let found = self
            .select("main a")
            .into_iter()
            .find(|link| link.text().collect::<String>().trim() == text);
        found
            .unwrap_or_else(|| panic!("no link {text:?} in {}", self.text("main")))
            .attr("href")
            .unwrap()
            .to_owned()
    }

    /// Returns the value that a form control shows.
    pub fn value(&self, name: &str) -> String {
        value_of(
            *self
                .select(&format!("[name='{name}']"))
                .last()
                .unwrap_or_else(|| panic!("no field {name}")),
        )
        .unwrap_or_default()
    }

    /// Returns the path that this button posts to.
    pub fn target(&self, button: &str) -> String {
        self.submission(button).0.split('?').next().unwrap().to_owned()
    }

    /// Returns the address and the fields that pressing this button would send.
    fn submission(&self, button: &str) -> (String, Vec<(String, String)>) {
        let is_it = |element: &ElementRef<'_>| {
            element
                .attr("aria-label")
                .unwrap_or(element.text().collect::<String>().trim())
                == button
        };
        let pressed = self
            .select("button")
            .into_iter()
            .find(is_it)
            .unwrap_or_else(|| panic!("no button {button:?} in {}", self.text("main")));
        let around = pressed
            .ancestors()
            .filter_map(ElementRef::wrap)
            .find(|element| element.value().name() == "form");
        let form = pressed
            .attr("form")
            .map_or_else(|| around.unwrap(), |id| self.select(&format!("#{id}"))[0]);
        let controls = Selector::parse("input:not([type=file]), textarea, select").unwrap();
        let tied = self.select(&format!("input[form='{}']", form.attr("id").unwrap_or("-")));
        let sent = form
            .select(&controls)
            .chain(tied)
            .chain([pressed])
            .filter_map(|control| Some((control.attr("name")?.to_owned(), value_of(control)?)));
        (
            pressed
                .attr("formaction")
                .or(form.attr("action"))
                .unwrap_or(&self.path)
                .to_owned(),
            sent.collect(),
        )
    }
}

fn value_of(control: ElementRef<'_>) -> Option<String> {
    match (control.value().name(), control.attr("type")) {
        ("textarea", _) => Some(control.text().collect()),
        ("select", _) => {
            let options: Vec<_> = control.child_elements().collect();
            options
                .iter()
                .find(|option| option.attr("selected").is_some())
                .or(options.first())?
                .attr("value")
                .map(str::to_owned)
        }
        (_, Some("checkbox")) => control
            .attr("checked")
            .map(|_| control.attr("value").unwrap_or("on").to_owned()),
        _ => Some(control.attr("value").unwrap_or_default().to_owned()),
    }
}

impl Visitor {
    pub fn new(node: &Node) -> Self {
        Self::sending(node, &[])
    }

    /// Makes a browser that sends these headers with every request.
    pub fn sending(node: &Node, headers: &[(&str, &str)]) -> Self {
        let jar = std::sync::Arc::new(reqwest::cookie::Jar::default());
        let headers: HeaderMap = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect();
        let client = || http().cookie_provider(jar.clone()).default_headers(headers.clone());
        let staying = client().redirect(reqwest::redirect::Policy::none()).build().unwrap();
        Self {
            http: client().build().unwrap(),
            staying,
            base: node.base.clone(),
        }
    }

    /// Returns the same browser, set to follow no redirects.
    pub fn staying(&self) -> Self {
        Self {
            http: self.staying.clone(),
            staying: self.staying.clone(),
            base: self.base.clone(),
        }
    }

    pub async fn sign_in(&self, email: &str, password: &str) -> Page {
        self.fill("/login", "Sign in", &[("email", email), ("password", password)])
            .await
    }

    pub async fn signed_in(node: &Node, email: &str, password: &str) -> Self {
        let visitor = Self::new(node);
        let page = visitor.sign_in(email, password).await;
        assert_ne!(page.path, "/login", "{}", page.text("main"));
        visitor
    }

    /// Returns the same browser, pointed at another node. It stays signed in, because cookies ignore the port.
    pub fn at(&self, node: &Node) -> Self {
        Self {
            http: self.http.clone(),
            staying: self.staying.clone(),
            base: node.base.clone(),
        }
    }

    pub async fn open(&self, path: &str) -> Page {
        Page::read(self.http.get(format!("{}{path}", self.base)).send().await.unwrap()).await
    }

    pub async fn download(&self, path: &str) -> (HeaderMap, Vec<u8>) {
        let response = self.http.get(format!("{}{path}", self.base)).send().await.unwrap();
        (response.headers().clone(), response.bytes().await.unwrap().to_vec())
    }

    /// Opens an item from its list in the workspace `demo`.
    pub async fn open_item(&self, list: &str, label: &str) -> Page {
        self.open(&self.open(&format!("/w/demo/{list}")).await.link(label))
            .await
    }

    /// Opens the page of a member of `demo`.
    pub async fn open_member(&self, email: &str) -> Page {
        self.open_item("settings/members", email).await
    }

    /// Invites these addresses, and returns the path of the first invitation link.
    pub async fn invite(&self, workspace: &str, emails: &str, role: &str) -> String {
        let fields = [("emails", emails), ("role", role)];
        let page = self
            .fill(&format!("/w/{workspace}/settings/members"), "Invite", &fields)
            .await;
        page.paths("#new-links .link code").remove(0)
    }

    pub async fn accept(&self, invitation: &str, password: &str) -> Page {
        self.fill(invitation, "Accept invitation", &[("password", password)])
            .await
    }

    pub async fn fill(&self, path: &str, button: &str, changes: &[(&str, &str)]) -> Page {
        self.press(&self.open(path).await, button, changes).await
    }

    /// Sends a page's form, with these fields changed or added.
    pub async fn press(&self, page: &Page, button: &str, changes: &[(&str, &str)]) -> Page {
        Page::read(self.begin(page, button, changes).await).await
    }

    /// Does what `press` does, and returns as soon as the response begins.
    pub async fn begin(&self, page: &Page, button: &str, changes: &[(&str, &str)]) -> Response {
        let (action, fields) = Self::changed(page, button, changes);
        self.http
            .post(format!("{}{action}", self.base))
            .form(&fields)
            .send()
            .await
            .unwrap()
    }

    /// Sends a form and returns as soon as it is accepted, without following the redirect.
    pub async fn press_and_stay(&self, page: &Page, button: &str, changes: &[(&str, &str)]) {
        let (action, fields) = Self::changed(page, button, changes);
        assert_eq!(
            self.staying
                .post(format!("{}{action}", self.base))
                .form(&fields)
                .send()
                .await
                .unwrap()
                .status(),
            303
        );
    }

    pub async fn upload(&self, page: &Page, button: &str, name: &str, bytes: &[u8]) -> Page {
        let (action, fields) = Self::changed(page, button, &[]);
        let form = fields
            .into_iter()
            .fold(multipart::Form::new().percent_encode_noop(), |form, (name, value)| {
                form.text(name, value)
            });
        let form = form.part(
            "file",
            multipart::Part::bytes(bytes.to_vec()).file_name(name.to_owned()),
        );
        Page::read(
            self.http
                .post(format!("{}{action}", self.base))
                .multipart(form)
                .send()
                .await
                .unwrap(),
        )
        .await
    }

    /// Posts fields with a valid CSRF token, whether or not a page offers such a form.
    pub async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Page {
        let csrf = self.open("/login").await.value("csrf");
        let fields = [fields, &[("csrf", csrf.as_str())]].concat();
        Page::read(
            self.http
                .post(format!("{}{path}", self.base))
                .form(&fields)
                .send()
                .await
                .unwrap(),
        )
        .await
    }

    /// Returns a form's address and fields with `changes` applied. Line breaks become CRLF, as browsers send them.
    fn changed(page: &Page, button: &str, changes: &[(&str, &str)]) -> (String, Vec<(String, String)>) {
        let (action, mut fields) = page.submission(button);
        fields.retain(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
        fields.extend(
            changes
                .iter()
                .map(|(name, value)| ((*name).to_owned(), (*value).to_owned())),
        );
        (
            action,
            fields
                .into_iter()
                .map(|(name, value)| (name, value.replace('\n', "\r\n")))
                .collect(),
        )
    }
}
