//! `tfproto_rs._native.checkpoint`.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::numpy::Array;
use crate::checkpoint::{self, Entry};
use crate::records::frame;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(index_entries, module)?)?;
    module.add_function(wrap_pyfunction!(split_lengths, module)?)?;
    module.add_function(wrap_pyfunction!(read_span, module)?)?;
    module.add_function(wrap_pyfunction!(checksum, module)?)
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

/// Some bytes of a file, or fewer if it ends, and their checksum as files store it.
#[pyfunction]
fn read_span(py: Python<'_>, path: PathBuf, offset: u64, len: usize) -> PyResult<(Array, u32)> {
    let (bytes, checksum) = py.detach(|| checkpoint::read_span(&path, offset, len))?;
    Ok((Array::new(bytes.into(), "|u1"), checksum))
}

#[pyfunction]
fn checksum(data: &[u8]) -> u32 {
    frame::checksum(data)
}
