//! What the prost-derived code calls: varints, containers, children, unknown fields, validation.
//!
//! Input is checked whole by [`check`], then decoded one level at a time: see [`Child`].

mod blob;
mod canonical;
mod cell;
pub mod check;
mod child;
pub mod codec;
mod decode;
pub mod derive;
pub mod encode;
mod field;
mod map;
mod message;
mod repeated;
mod repeats;
pub mod scan;
pub mod schema;
mod single;
pub mod stock;
mod teardown;
mod typed;
mod unknown;
mod value;
pub mod varint;

pub use blob::Blob;
pub use cell::Cell;
pub use check::DecodeError;
pub use child::Child;
pub use field::{Field, ListField, MapField};
pub use map::{Key, Map};
pub use message::{Fields, Generated, Message, no_such_slot};
pub use repeated::{Packed, Repeated};
pub use repeats::{Recall, Repeats};
pub use single::{Nested, Optional, Plain};
pub use typed::{ChildList, ChildMap, ChildOf};
pub use unknown::UnknownFields;
pub use value::{Value, ValueRef};

/// How deep a whole-tree operation goes. Edits can build deeper trees than input may be.
pub const MAX_WALK_DEPTH: u32 = 1000;

/// A limit that a message built in memory has passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    #[error("messages are nested more than {MAX_WALK_DEPTH} deep")]
    Depth,
    #[error("the message or value is larger than the format's limit of 2 GiB")]
    Size,
    #[error("there is not enough memory for a copy of the message or value")]
    Memory,
}

/// Room for a whole message or value. These are the allocations large enough to fail on their own.
fn reserve(len: usize) -> Result<Vec<u8>, Limit> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len).map(|()| bytes).map_err(|_| Limit::Memory)
}
