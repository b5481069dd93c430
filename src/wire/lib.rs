//! What the prost-derived code calls: varints, containers, children, unknown fields, validation.

pub mod scan;
pub mod varint;
