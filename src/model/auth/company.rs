//! A workspace's own OpenID provider, and the rights that a person's groups there give them here.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    attributes::{self, AttributeTypes, Attributes},
    issuer::{Claims, attribute, claim},
    network,
    rights::{self, Grant, Role},
};
use crate::model::{
    json::coerce::JsonType,
    text::names,
    validation::{ValidationError, quote, require},
};

const MAX_RULES: usize = 500;
/// A rule for this group applies to everyone whom the provider signs in.
const EVERYONE: &str = "*";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Company {
    /// What follows "Sign in with" on the button.
    pub name: String,
    /// Exactly as the provider names itself.
    pub issuer: String,
    pub client_id: String,
    /// What is asked for besides `openid` and `email`, such as `groups`.
    pub scopes: Vec<String>,
    /// The claim that lists a person's groups.
    pub groups_claim: String,
    /// With none, only members and invited people get in, with the rights that an owner gave them.
    pub groups: Vec<GroupRule>,
    /// The claim that each attribute comes from.
    pub attributes: BTreeMap<String, String>,
    /// No password, and no other provider, opens the workspace.
    pub required: bool,
}

/// What the people of one group get. A rule with neither a role nor collections lets nobody in by itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct GroupRule {
    /// As the claim spells it, or `*` for everyone.
    pub group: String,
    /// A rule that has collections and no role makes members.
    pub role: Option<Role>,
    /// Empty means the whole workspace.
    pub collections: BTreeSet<String>,
    pub attributes: Attributes,
}

impl Default for Company {
    fn default() -> Self {
        Self {
            name: "your company".to_owned(),
            issuer: String::new(),
            client_id: String::new(),
            scopes: Vec::new(),
            groups_claim: "groups".to_owned(),
            groups: Vec::new(),
            attributes: BTreeMap::new(),
            required: false,
        }
    }
}

impl GroupRule {
    fn admits_as(&self) -> Option<Role> {
        self.role.or((!self.collections.is_empty()).then_some(Role::Member))
    }

    /// Reads a rule such as `Support: editor; in sales; region=EU`.
    pub fn parse(line: &str) -> Result<Self, ValidationError> {
        let example = "write a rule such as Support: editor; in sales; region=EU";
        // A group's name may have colons of its own, as a URN does, but none with a space after it.
        let (group, rights) = line
            .split_once(": ")
            .or_else(|| line.rsplit_once(':'))
            .ok_or_else(|| ValidationError::new("groups", example))?;
        let mut rule = Self {
            group: group.trim().to_owned(),
            ..Self::default()
        };
        for part in rights.split(';').map(str::trim).filter(|part| !part.is_empty()) {
            if let Some(names) = part.strip_prefix("in ") {
                rule.collections
                    .extend(names.split(',').map(|name| name.trim().to_owned()));
            } else if let Some((key, value)) = part.split_once('=') {
                rule.attributes.insert(key.trim().to_owned(), value.trim().to_owned());
            } else {
                let unknown = |_| ValidationError::new("groups", format!("{} is no role; {example}", quote(part)));
                rule.role = Some(part.to_ascii_lowercase().parse().map_err(unknown)?);
            }
        }
        Ok(rule)
    }

    /// Returns the rule as `parse` reads it.
    pub fn line(&self) -> String {
        let names = Vec::from_iter(self.collections.iter().map(String::as_str)).join(", ");
        let collections = (!names.is_empty()).then(|| format!("in {names}"));
        let attributes = self.attributes.iter().map(|(key, value)| format!("{key}={value}"));
        let parts = self
            .role
            .map(|role| role.to_string())
            .into_iter()
            .chain(collections)
            .chain(attributes);
        format!("{}: {}", self.group, Vec::from_iter(parts).join("; "))
    }
}

impl Company {
    pub fn check(&self, types: &AttributeTypes) -> Result<(), ValidationError> {
        require(
            network::is_protected(&self.issuer),
            "issuer",
            "write an https:// address, or an http:// one on loopback",
        )?;
        for (field, line) in [
            ("name", &self.name),
            ("clientId", &self.client_id),
            ("groupsClaim", &self.groups_claim),
        ] {
            names::check_line(field, line)?;
        }
        let is_scope = |scope: &String| !scope.is_empty() && scope.chars().all(|c| c.is_ascii_graphic());
        require(self.scopes.iter().all(is_scope), "scopes", "a scope has no space")?;
        for (key, name) in &self.attributes {
            attributes::check_key(key)?;
            names::check_line("attributes", name)?;
        }
        require(
            self.groups.len() <= MAX_RULES,
            "groups",
            format!("write at most {MAX_RULES} rules"),
        )?;
        self.groups.iter().try_for_each(|rule| {
            let checked = names::check_line("", &rule.group)
                .and_then(|()| rights::check_collections(&rule.collections))
                .and_then(|()| attributes::check_values(&rule.attributes, types));
            checked.map_err(|problem| {
                ValidationError::new(
                    "groups",
                    format!("in the rule for {}: {}", quote(&rule.group), problem.message),
                )
            })?;
            let gives_something = rule.admits_as().is_some() || !rule.attributes.is_empty();
            require(
                gives_something,
                "groups",
                format!("the rule for {} gives nothing", quote(&rule.group)),
            )
        })
    }

    /// Whether the groups decide who gets in, and not the owners.
    pub fn decides_rights(&self) -> bool {
        self.groups.iter().any(|rule| rule.admits_as().is_some())
    }

    /// Whether some rule needs to know a person's groups.
    pub fn needs_groups(&self) -> bool {
        self.groups.iter().any(|rule| rule.group != EVERYONE)
    }

    pub fn has_groups(&self, claims: &Claims) -> bool {
        claim(claims, &self.groups_claim).is_some()
    }

    /// Whether any claim is missing that the rules or the attributes read.
    pub fn lacks_claims(&self, claims: &Claims) -> bool {
        (self.needs_groups() && !self.has_groups(claims))
            || self.attributes.values().any(|name| claim(claims, name).is_none())
    }

    /// Entra ID leaves the groups out of a token when there are many, and says only where to ask for them.
    pub fn has_too_many_groups(&self, claims: &Claims) -> bool {
        let elsewhere = claims
            .get("_claim_names")
            .and_then(|names| names.get(&self.groups_claim));
        self.needs_groups() && !self.has_groups(claims) && elsewhere.is_some()
    }

    fn rules_for<'a>(&'a self, claims: &'a Claims) -> impl Iterator<Item = &'a GroupRule> + Clone {
        let groups = match claim(claims, &self.groups_claim) {
            Some(Value::Array(groups)) => groups.as_slice(),
            single => single.map_or(&[][..], std::slice::from_ref),
        };
        self.groups
            .iter()
            .filter(move |rule| rule.group == EVERYONE || groups.iter().any(|group| *group == *rule.group))
    }

    /// Returns the highest role that the person's groups give, with the collections of the rules for that role. A lower
    /// role's collections do not count, or reading one would become editing it.
    pub fn rights_of(&self, claims: &Claims) -> Option<(Role, BTreeSet<String>)> {
        let role = self.rules_for(claims).filter_map(GroupRule::admits_as).max()?;
        let rules = self.rules_for(claims).filter(|rule| rule.admits_as() == Some(role));
        let reaches_all = rules.clone().any(|rule| rule.collections.is_empty());
        Some((
            role,
            rules
                .filter(|_| !reaches_all)
                .flat_map(|rule| rule.collections.clone())
                .collect(),
        ))
    }

    /// Sets the attributes that the provider decides, and takes away those that it no longer gives. A list gets the
    /// values of all the person's groups, and any other attribute that of the first rule. A claim wins over a group.
    pub fn set_attributes(&self, claims: &Claims, types: &AttributeTypes, grant: &mut Grant) {
        for key in self
            .groups
            .iter()
            .flat_map(|rule| rule.attributes.keys())
            .chain(self.attributes.keys())
        {
            grant.attributes.remove(key);
        }
        for (key, value) in self.rules_for(claims).flat_map(|rule| &rule.attributes) {
            let is_list = types.get(key).is_some_and(|declared| declared.kind == JsonType::Array);
            match grant.attributes.get_mut(key) {
                Some(known) if is_list => *known += &format!(",{value}"),
                Some(_) => {}
                None => drop(grant.attributes.insert(key.clone(), value.clone())),
            }
        }
        let read = |(key, name): (&String, &String)| Some((key.clone(), attribute(claim(claims, name)?)?));
        grant.attributes.extend(self.attributes.iter().filter_map(read));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn company(lines: &[&str]) -> Company {
        Company {
            groups: lines.iter().map(|line| GroupRule::parse(line).unwrap()).collect(),
            ..Company::default()
        }
    }

    #[test]
    fn the_highest_role_counts_with_only_its_own_collections() {
        let company = company(&[
            "staff: member",
            "sales: editor; in sales",
            "eu: editor; in eu, law",
            "emea: region=EU",
        ]);
        let rights = |groups: Value| {
            let found = company.rights_of(json!({"groups": groups}).as_object().unwrap());
            found.map(|(role, collections)| (role, Vec::from_iter(collections).join(" ")))
        };
        assert_eq!(rights(json!("staff")), Some((Role::Member, String::new())));
        assert_eq!(
            rights(json!(["staff", "sales"])),
            Some((Role::Editor, "sales".to_owned()))
        );
        assert_eq!(
            rights(json!(["eu", "sales"])),
            Some((Role::Editor, "eu law sales".to_owned()))
        );
        assert_eq!(rights(json!(["emea", "Staff"])), None);
    }

    #[test]
    fn a_rule_reads_back_as_it_was_written() {
        for line in [
            "urn:acme:support: editor; in a, b; region=EU",
            "*: member",
            "CN=Sales,OU=Groups: team=a,b",
        ] {
            assert_eq!(GroupRule::parse(line).unwrap().line(), line);
        }
        assert!(GroupRule::parse("support: writer").is_err());
    }
}
