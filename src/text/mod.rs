//! The text format, as google.protobuf reads and writes it.

mod escape;
pub mod number;
mod parse;
mod print;
mod tokens;

pub use parse::{ParseOptions, parse};
pub use print::{Formatter, PrintError, PrintOptions, Printer};
pub use tokens::ParseError;

const ANY: &str = "google.protobuf.Any";

/// Indents a line. A copy of fixed size, cut afterwards, needs no call to memset.
#[inline(always)]
pub(crate) fn write_spaces(count: usize, out: &mut Vec<u8>) {
    let end = out.len() + count;
    out.extend_from_slice(&[b' '; 32]);
    out.resize(end, b' ');
}
