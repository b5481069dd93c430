//! `tfproto_rs._native.checkpoint`.

use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::checkpoint::{self, Entry};
use crate::records::frame;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(index_entries, module)?)?;
    module.add_function(wrap_pyfunction!(split_lengths, module)?)?;
    module.add_class::<Checksum>()
}

#[pyfunction]
fn index_entries(file: &[u8]) -> PyResult<Vec<Entry>> {
    checkpoint::entries(file).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// Reads `count` varints, and returns them with the number of bytes that they took.
#[pyfunction]
fn split_lengths(data: &[u8], count: usize) -> PyResult<(Vec<u64>, usize)> {
    let mut rest = data;
    let lengths = (0..count).map(|_| wire::varint::read(&mut rest)).collect::<Result<_, _>>();
    Ok((lengths.map_err(|fault| PyValueError::new_err(fault.to_string()))?, data.len() - rest.len()))
}

/// A running CRC32C.
#[pyclass(module = "tfproto_rs._native.checkpoint")]
struct Checksum(crc_fast::Digest);

#[pymethods]
impl Checksum {
    #[new]
    fn new() -> Self {
        Self(crc_fast::Digest::new(crc_fast::CrcAlgorithm::Crc32Iscsi))
    }

    #[allow(unsafe_code, reason = "a copy of the tensor would double the time and the memory of reading it")]
    fn update(&mut self, data: PyBuffer<u8>) -> PyResult<()> {
        let bytes =
            data.as_slice_ptr().ok_or_else(|| PyValueError::new_err("the buffer is not contiguous"))?;
        // SAFETY: `data` keeps the memory alive, and holding the GIL keeps Python code from changing it.
        self.0.update(unsafe { bytes.as_ref() });
        Ok(())
    }

    /// As files store it.
    fn masked(&self) -> u32 {
        frame::masked(self.0.finalize() as u32)
    }
}
