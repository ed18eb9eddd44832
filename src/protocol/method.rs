//! The MCP methods that a client can call.

use crate::model::item::kind::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Discover,
    List(Kind),
    Read,
    ReadDirectory,
    Get,
    GetSkill,
    Call,
    Complete,
    Listen,
    Initialize,
    Ping,
    SetLevel,
    Subscribe,
    Unsubscribe,
}

impl Method {
    const NAMES: [(&str, Self); 18] = [
        ("server/discover", Self::Discover),
        ("prompts/list", Self::List(Kind::Prompt)),
        ("resources/list", Self::List(Kind::Resource)),
        ("resources/templates/list", Self::List(Kind::Template)),
        ("tools/list", Self::List(Kind::Tool)),
        ("skills/list", Self::List(Kind::Skill)),
        ("resources/read", Self::Read),
        ("resources/directory/read", Self::ReadDirectory),
        ("skills/get", Self::GetSkill),
        ("prompts/get", Self::Get),
        ("tools/call", Self::Call),
        ("completion/complete", Self::Complete),
        ("subscriptions/listen", Self::Listen),
        ("initialize", Self::Initialize),
        ("ping", Self::Ping),
        ("logging/setLevel", Self::SetLevel),
        ("resources/subscribe", Self::Subscribe),
        ("resources/unsubscribe", Self::Unsubscribe),
    ];

    pub fn parse(name: &str) -> Option<Self> {
        Self::NAMES
            .into_iter()
            .find(|(known, _)| *known == name)
            .map(|(_, method)| method)
    }

    /// Whether a request of this method can lead to an elicitation.
    pub fn may_ask(self) -> bool {
        matches!(self, Self::Call | Self::Get)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES
            .into_iter()
            .find(|(_, method)| *method == self)
            .map_or("", |(name, _)| name)
    }
}
