//! Looks up how to parse the Postgres types that are not built in, such as arrays and domains.

use super::{
    render::Parameter,
    values::{MAX_DEPTH, TextFormat},
    wire::Connection,
};
use crate::source::error::Result;

/// Looks up a domain's base type, or an array's element type and delimiter.
pub(super) const INNER_TYPE: &str = "
    SELECT CASE WHEN t.typtype = 'd' THEN t.typbasetype ELSE t.typelem END, CASE WHEN t.typtype <> 'd' THEN e.typdelim END
    FROM pg_catalog.pg_type t LEFT JOIN pg_catalog.pg_type e ON e.oid = t.typelem
    WHERE t.oid = $1 AND (t.typtype = 'd' OR t.typoutput = 'pg_catalog.array_out'::regproc)";

impl Connection {
    fn known_form(&self, oid: u32) -> Option<TextFormat> {
        TextFormat::built_in(oid).or_else(|| self.known_forms.get(&oid).cloned())
    }

    pub(super) fn knows_all(&self, columns: &[(String, u32)]) -> bool {
        columns.iter().all(|(_, oid)| self.known_form(*oid).is_some())
    }

    /// Returns how to parse each of these types. A type that is new to this connection is looked up in `pg_type`.
    pub(super) async fn forms(&mut self, oids: Vec<u32>) -> Result<Vec<TextFormat>> {
        let mut forms = Vec::with_capacity(oids.len());
        for oid in oids {
            forms.push(match self.known_form(oid) {
                Some(form) => form,
                None => Box::pin(self.look_up(oid)).await?,
            });
        }
        Ok(forms)
    }

    async fn look_up(&mut self, oid: u32) -> Result<TextFormat> {
        let (mut inner, mut delimiters) = (oid, Vec::new());
        for _ in 0..MAX_DEPTH {
            let found = self
                .texts(INNER_TYPE, &[Parameter::untyped(inner.to_string())])
                .await?
                .concat();
            let [next, delimiter] = found.as_slice() else { break };
            inner = next.parse().unwrap_or(0);
            delimiters.extend(delimiter.bytes().next());
        }
        let innermost = TextFormat::built_in(inner).unwrap_or(TextFormat::Text);
        let form = delimiters
            .into_iter()
            .rfold(innermost, |form, delimiter| TextFormat::Array(form.into(), delimiter));
        self.known_forms.insert(oid, form.clone());
        Ok(form)
    }
}
