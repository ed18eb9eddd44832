//! Text: names, placeholders, URIs and URI templates.

pub mod case;
pub mod dollars;
pub mod folding;
pub mod lookup;
pub mod names;
pub mod near_miss;
pub mod placeholder;
pub mod rewrite;
pub mod tokens;
pub mod uri;
pub mod uri_template;
