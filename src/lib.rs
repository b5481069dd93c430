//! TensorFlow's protocol buffers, and the files made of them, without TensorFlow.

pub use {messages, wire};

pub mod examples;
pub mod records;

#[cfg(feature = "python")]
mod python;
