//! What the operator decides about a workspace. Its owners cannot change any of it.

use std::{
    collections::BTreeSet,
    num::{NonZeroU16, NonZeroU32},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{
    auth::{issuer::Issuer, rights::Role},
    validation::{ValidationError, quote, require},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Hosting {
    pub suspended: bool,
    pub quotas: Quotas,
    pub issuer: Option<Issuer>,
    /// People of these domains join when they first come by single sign-on.
    pub mail_domains: BTreeSet<String>,
    pub joining_role: Role,
}

/// `None` is no limit. The first three hold for each node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Quotas {
    /// Requests a second.
    pub requests: Option<NonZeroU32>,
    /// Takes the place of `--workspace-queries`.
    pub queries: Option<NonZeroU16>,
    pub streams: Option<u32>,
    pub items: Option<u32>,
    pub bytes: Option<usize>,
}

impl Quotas {
    pub const NAMES: [&str; 5] = ["requests", "queries", "streams", "items", "bytes"];

    /// Sets the quota called `name` from text. An empty text or `none` removes the limit.
    pub fn set(&mut self, name: &str, text: &str) -> Result<(), ValidationError> {
        fn read<T>(
            name: &str,
            text: &str,
            parse: fn(&str) -> Option<T>,
            example: &str,
        ) -> Result<Option<T>, ValidationError> {
            let text = text.trim().to_ascii_lowercase();
            let invalid =
                || ValidationError::new(name, format!("{} does not fit; write {example}, or none", quote(&text)));
            if ["", "none"].contains(&text.as_str()) {
                return Ok(None);
            }
            parse(&text).map(Some).ok_or_else(invalid)
        }
        match name {
            "requests" => self.requests = read(name, text, |text| text.parse().ok(), "a whole number above 0")?,
            "queries" => self.queries = read(name, text, |text| text.parse().ok(), "a number from 1 to 65535")?,
            "streams" => self.streams = read(name, text, |text| text.parse().ok(), "a whole number")?,
            "items" => self.items = read(name, text, |text| text.parse().ok(), "a whole number")?,
            "bytes" => self.bytes = read(name, text, parse_size, "a size such as 500 MB or 1.5 GB")?,
            _ => {
                return Err(ValidationError::new(
                    "",
                    format!("the quotas are {}", Self::NAMES.join(", ")),
                ));
            }
        }
        Ok(())
    }

    /// Returns each quota as text that `set` accepts, in the order of `NAMES`.
    pub fn texts(&self) -> [Option<String>; 5] {
        [
            self.requests.map(|limit| limit.to_string()),
            self.queries.map(|limit| limit.to_string()),
            self.streams.map(|limit| limit.to_string()),
            self.items.map(|limit| limit.to_string()),
            self.bytes.map(size_text),
        ]
    }
}

const UNITS: [(&str, usize); 8] = [
    ("TB", 1_000_000_000_000),
    ("TiB", 1 << 40),
    ("GB", 1_000_000_000),
    ("GiB", 1 << 30),
    ("MB", 1_000_000),
    ("MiB", 1 << 20),
    ("KB", 1_000),
    ("KiB", 1 << 10),
];

/// Parses a size such as "1.5 gb" into bytes. Commas are rejected, since "1,500 MB" is ambiguous.
fn parse_size(text: &str) -> Option<usize> {
    let (number, unit) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(text.len()),
    );
    let factor = match unit.trim() {
        "" | "bytes" => 1,
        unit => UNITS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(unit))?.1,
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let scale = 10_u128.checked_pow(fraction.len().try_into().ok()?)?;
    (format!("{whole}{fraction}")
        .parse::<u128>()
        .ok()?
        .checked_mul(factor as u128)?
        / scale)
        .try_into()
        .ok()
}

/// Formats a size with the shortest number that `parse_size` reads back exactly.
fn size_text(bytes: usize) -> String {
    let candidates = UNITS.into_iter().filter(|(_, factor)| bytes >= *factor);
    let candidates =
        candidates.map(|(unit, factor)| format!("{} {unit}", (bytes as f64 / factor as f64 * 1000.0).round() / 1000.0));
    let exact = candidates.filter(|text| parse_size(text) == Some(bytes));
    exact
        .min_by_key(|text| text.find(' '))
        .unwrap_or_else(|| format!("{bytes} bytes"))
}

impl Hosting {
    /// Sets the mail domains, which may be given in any letter case and with or without a leading `@`.
    pub fn set_mail_domains<'a>(&mut self, domains: impl IntoIterator<Item = &'a str>) {
        let tidy = domains
            .into_iter()
            .map(|domain| domain.trim().trim_start_matches('@').to_ascii_lowercase());
        self.mail_domains = tidy.filter(|domain| !domain.is_empty()).collect();
    }

    pub fn check(&self) -> Result<(), ValidationError> {
        for domain in &self.mail_domains {
            let fits = domain.contains('.') && domain.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
            require(
                fits,
                "domains",
                format!("{} is no domain; write one such as example.com", quote(domain)),
            )?;
        }
        self.issuer.iter().try_for_each(Issuer::check)
    }
}
