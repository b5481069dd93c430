//! Training logs as tables.

mod points;
mod table;
mod tensor;
mod walk;

pub use points::Topic;
pub use table::{LogFile, LogOptions, LogTable, Run};

use crate::records::{Place, RecordError};

#[derive(Debug, thiserror::Error)]
pub enum EventError {
    #[error(transparent)]
    Record(#[from] RecordError),
    #[error("{0}: {1}")]
    Decode(Place, wire::DecodeError),
    /// A summary is not what its plugin says.
    #[error("{0}: {1}")]
    Summary(Place, String),
}
