//! The settings of a workspace's language model, and the providers that Lectern knows.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::model::validation::{ValidationError, require};

pub const DEFAULT_DAILY_CALLS: u32 = 500;
const MAX_ADDRESS_BYTES: usize = 500;

/// Each provider's name and base address, from its own documentation. Any workspace may use those with https.
pub const PROVIDERS: [(&str, &str); 10] = [
    ("OpenAI", "https://api.openai.com/v1"),
    ("Anthropic", "https://api.anthropic.com/v1"),
    (
        "Google Gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
    ),
    ("Mistral", "https://api.mistral.ai/v1"),
    ("Groq", "https://api.groq.com/openai/v1"),
    ("OpenRouter", "https://openrouter.ai/api/v1"),
    ("Ollama", "http://localhost:11434/v1"),
    ("LM Studio", "http://localhost:1234/v1"),
    ("llama.cpp", "http://localhost:8080/v1"),
    ("vLLM", "http://localhost:8000/v1"),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelSettings {
    /// The base address, without `/chat/completions`.
    pub address: String,
    pub name: String,
    pub daily_calls: u32,
    /// The operator gave this address, so its host need not be on the list of allowed hosts.
    pub trusted: bool,
}

impl ModelSettings {
    /// Returns the provider's name, or else the host, for saying where text is sent.
    pub fn destination(&self) -> String {
        let host = self.address.split('/').nth(2).unwrap_or_default();
        match PROVIDERS
            .iter()
            .find(|(_, address)| *address == self.address && address.starts_with("https:"))
        {
            Some((provider, _)) => format!("{provider} ({host})"),
            None => host.to_owned(),
        }
    }

    pub fn is_hosted_provider(&self) -> bool {
        self.address.starts_with("https:") && PROVIDERS.iter().any(|(_, address)| *address == self.address)
    }
}

/// Reads an address as providers print it: with or without `/chat/completions`, or only a server's host and port.
pub fn base_address(written: &str) -> Result<String, ValidationError> {
    let advice = "write an address such as https://models.example.com/v1";
    let url = Url::parse(written.trim())
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()) && url.as_str().len() <= MAX_ADDRESS_BYTES);
    let url = url.ok_or_else(|| ValidationError::new("address", advice))?;
    // Everyone who edits is shown the address, so it must hold no secret.
    let is_bare =
        url.username().is_empty() && url.password().is_none() && url.query().is_none() && url.fragment().is_none();
    require(
        is_bare,
        "address",
        "leave out any password, and anything from ? or # on; a key has its own field",
    )?;
    let whole = url.as_str().trim_end_matches('/');
    Ok(match whole.strip_suffix("/chat/completions") {
        Some(base) => base.to_owned(),
        None if url.path() == "/" => format!("{whole}/v1"),
        None => whole.to_owned(),
    })
}
