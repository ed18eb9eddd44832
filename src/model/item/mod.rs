//! Items: their kinds, definitions, plans and lifecycle.

pub mod defect;
pub mod definition;
pub mod kind;
pub mod lifecycle;
pub mod plan;
pub mod reference;
pub mod review;
pub mod suggestion;
