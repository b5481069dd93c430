//! The JSON form of messages, as google.protobuf reads and writes it.

mod parse;
mod print;
mod scalars;
pub mod time;
mod writer;

pub use parse::{ParseError, ParseOptions, parse};
pub use print::{PrintError, PrintOptions, print};
use wire::schema::{Kind, MessageInfo};

/// How a message type is written. Only the well-known types are not plain objects.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Object,
    Any,
    Time,
    Value,
    /// As its one field: a wrapper, a `Struct` or a `ListValue`.
    OnlyField,
}

impl Form {
    #[inline]
    fn of(info: &MessageInfo) -> Self {
        match info.full_name.strip_prefix("google.protobuf.") {
            None => Self::Object,
            Some("Any") => Self::Any,
            Some("Duration" | "Timestamp") => Self::Time,
            Some("Value") => Self::Value,
            Some(name) if name == "Struct" || name.ends_with("Value") => Self::OnlyField,
            Some(_) => Self::Object,
        }
    }
}

fn is_null_type(kind: Kind) -> bool {
    matches!(kind, Kind::Enum(info) if info.full_name == "google.protobuf.NullValue")
}
