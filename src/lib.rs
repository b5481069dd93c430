//! TensorFlow's protocol buffers, and the files made of them, without TensorFlow.

pub use tfproto_wire as wire;

pub mod examples;
pub mod records;

#[cfg(feature = "python")]
mod python;
