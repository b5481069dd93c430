//! TensorFlow's protocol buffers, and the files made of them, without TensorFlow.

pub use {messages, wire};

pub mod json;
pub mod reflect;
pub mod text;

#[cfg(feature = "python")]
mod python;
