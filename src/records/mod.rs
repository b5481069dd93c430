//! TFRecord files: each record is a length, its checksum, the data, and the data's checksum.

mod error;
mod file;
pub mod frame;
mod index;
mod inflate;
mod reader;
mod window;

pub use error::{Damage, Place, RecordError};
pub use index::RecordIndex;
pub use inflate::Compression;
pub use reader::{Chunk, Observer, Opener, ReadOptions, Records, Source};
