//! OAuth callbacks (redirect URIs): the addresses to which an authorisation code may be sent.

use url::Url;

use super::network;
use crate::model::{
    reason::Reason,
    validation::{ValidationError, quote},
};

const MAX_LENGTH: usize = 512;

/// An address that is https, on loopback, or of an app scheme that the operator allows.
#[derive(Clone, Debug)]
pub struct Callback {
    pub text: String,
    url: Url,
}

impl Callback {
    pub fn parse(text: &str, app_schemes: &[String]) -> Result<Self, ValidationError> {
        let has_no_user_or_fragment =
            |url: &Url| url.fragment().is_none() && url.username().is_empty() && url.password().is_none();
        let is_short_ascii = text.len() <= MAX_LENGTH && text.chars().all(|c| c.is_ascii_graphic());
        let url = match Url::parse(text) {
            Ok(url) if is_short_ascii && has_no_user_or_fragment(&url) => url,
            _ => {
                return Err(Reason::InvalidField.error(format!(
                    "the callback {} must be a URL of at most {MAX_LENGTH} characters, with no user or fragment",
                    quote(text)
                )));
            }
        };
        if !network::is_protected(text) && !app_schemes.iter().any(|scheme| scheme == url.scheme()) {
            let rule = "must be https, on loopback, or of a scheme that the operator allows (--app-scheme)";
            return Err(Reason::InvalidField.error(format!("the callback {} {rule}", quote(text))));
        }
        Ok(Self {
            text: text.to_owned(),
            url,
        })
    }

    /// Whether this matches a registered callback. For `http` on loopback the port may differ, because a program on the
    /// user's computer listens on whichever port is free.
    pub fn is_registered_as(&self, registered: &str) -> bool {
        let portless = |mut url: Url| url.set_port(None).ok().map(|()| url);
        self.text == registered
            || (network::is_loopback(&self.url)
                && self.url.scheme() == "http"
                && Url::parse(registered)
                    .ok()
                    .and_then(portless)
                    .is_some_and(|url| Some(url) == portless(self.url.clone())))
    }

    /// Whether the callback leads to the user's own computer, where any program could be receiving it.
    pub fn is_local(&self) -> bool {
        self.url.scheme() != "https" || network::is_loopback(&self.url)
    }

    /// Returns the callback URL with `pairs` appended to its query.
    pub fn with<'a>(&self, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
        let mut url = self.url.clone();
        url.query_pairs_mut().extend_pairs(pairs);
        url.into()
    }
}

/// Returns the part of a callback that the user is shown: its host, with the scheme if that is an app's. Non-ASCII host
/// names stay in punycode.
pub fn destination(callback: &str) -> String {
    match Url::parse(callback) {
        Ok(url) if url.is_special() => url.authority().to_owned(),
        Ok(url) => format!("{}://{}", url.scheme(), url.authority()),
        Err(_) => callback.to_owned(),
    }
}
