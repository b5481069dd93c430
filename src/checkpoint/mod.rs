//! Tensor bundles: an index, and shards that hold the tensors' bytes.

mod index;
mod shard;

pub use index::{Entry, IndexError, entries};
pub use shard::read_span;
