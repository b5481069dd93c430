//! The methods of every message, under google.protobuf's names.

#![allow(non_snake_case, reason = "the names are google.protobuf's")]

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString, PyTuple, PyType};
use wire::encode::{self, Measured};
use wire::schema::{MessageInfo, Shape};
use wire::{Blob, Cell};

use super::schema::{field_descriptors, field_name, name_bytes};
use super::{Message, attribute, construct, field_named, info_of_class};
use crate::python::buffers;
use crate::python::errors::{OrRaise, encode_error};
use crate::{reflect, text};

/// From this size on, other threads run while input is checked.
const LONG_CHECK: usize = 1 << 20;

#[inline]
fn checked(info: &'static MessageInfo, data: &Bound<'_, PyAny>) -> PyResult<Blob> {
    let owner = buffers::immutable(data)?;
    let bytes = owner.as_bytes();
    let check = || wire::check::message(info, bytes);
    if bytes.len() < LONG_CHECK { check() } else { data.py().detach(check) }.or_raise()?;
    buffers::share(owner).or_raise()
}

#[inline]
fn concrete(class: &Bound<'_, PyType>) -> PyResult<&'static MessageInfo> {
    info_of_class(class)
        .ok_or_else(|| PyTypeError::new_err("only the generated message classes have instances"))
}

#[pymethods]
impl Message {
    #[new]
    #[classmethod]
    #[pyo3(signature = (*arguments, **fields))]
    fn new<'py>(
        class: &Bound<'py, PyType>,
        arguments: &Bound<'py, PyTuple>,
        fields: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, Self>> {
        if !arguments.is_empty() {
            return Err(PyTypeError::new_err("a message takes its fields as keywords only"));
        }
        Self::view(class.py(), construct::from_keywords(concrete(class)?, fields)?)
    }

    #[classmethod]
    #[pyo3(signature = (data, /))]
    fn FromString<'py>(class: &Bound<'py, PyType>, data: &Bound<'py, PyAny>) -> PyResult<Bound<'py, Self>> {
        let info = concrete(class)?;
        Self::view(class.py(), Cell::from_checked(info, &checked(info, data)?))
    }

    #[pyo3(signature = (data, /))]
    fn ParseFromString(&self, data: &Bound<'_, PyAny>) -> PyResult<usize> {
        let bytes = checked(self.cell.info(), data)?;
        self.clear(data.py(), true)?;
        self.cell.merge_checked(&bytes).or_raise().map(|()| bytes.len())
    }

    #[pyo3(signature = (data, /))]
    fn MergeFromString(&self, data: &Bound<'_, PyAny>) -> PyResult<usize> {
        let bytes = checked(self.cell.info(), data)?;
        self.cell.merge_checked(&bytes).or_raise().map(|()| bytes.len())
    }

    #[pyo3(signature = (deterministic=None))]
    fn SerializeToString<'py>(
        &self,
        py: Python<'py>,
        deterministic: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let deterministic = deterministic.map_or(Ok(false), |flag| flag.is_truthy())?;
        let message = &*self.cell.borrow();
        if deterministic {
            let bytes = encode::deterministic(message).map_err(encode_error)?;
            return buffers::copy_bytes(py, &bytes);
        }
        let measured = Measured::new(message).map_err(encode_error)?;
        buffers::fill_bytes(py, measured.size(), |out| measured.write(out))
    }

    #[pyo3(signature = (deterministic=None))]
    fn SerializePartialToString<'py>(
        &self,
        py: Python<'py>,
        deterministic: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyBytes>> {
        self.SerializeToString(py, deterministic)
    }

    fn ByteSize(&self) -> PyResult<usize> {
        Measured::new(&*self.cell.borrow()).map(|measured| measured.size()).map_err(encode_error)
    }

    #[pyo3(signature = (other, /))]
    fn MergeFrom(&self, other: &Bound<'_, PyAny>) -> PyResult<()> {
        self.cell.merge_checked(&construct::encoded(self.cell.info(), other)?).or_raise()
    }

    #[pyo3(signature = (other, /))]
    fn CopyFrom(slf: &Bound<'_, Self>, other: &Bound<'_, PyAny>) -> PyResult<()> {
        if slf.is(other) {
            return Ok(());
        }
        let bytes = construct::encoded(slf.get().cell.info(), other)?;
        slf.get().clear(slf.py(), false)?;
        slf.get().cell.merge_checked(&bytes).or_raise()
    }

    fn Clear(&self, py: Python<'_>) -> PyResult<()> {
        self.clear(py, true)
    }

    #[pyo3(signature = (name, /))]
    fn ClearField(&self, name: &Bound<'_, PyAny>) -> PyResult<()> {
        self.SetInParent();
        let field = match self.cell.info().oneof_by_name(name_bytes(name)?) {
            Some(oneof) => self.cell.borrow().which(oneof),
            None => Some(field_named(self.cell.info(), name)?),
        };
        field.map_or(Ok(()), |field| self.clear_field(name.py(), field))
    }

    #[pyo3(signature = (name, /))]
    fn HasField(&self, name: &Bound<'_, PyAny>) -> PyResult<bool> {
        let info = self.cell.info();
        if let Some(oneof) = info.oneof_by_name(name_bytes(name)?) {
            return Ok(self.cell.borrow().which(oneof).is_some());
        }
        let field = field_named(info, name)?;
        if field.shape != Shape::Optional {
            return Err(PyValueError::new_err(format!(
                "field \"{}\" of {} does not have presence",
                field.name, info.full_name
            )));
        }
        Ok(!self.cell.borrow().field(field.slot).is_empty())
    }

    #[pyo3(signature = (name, /))]
    fn WhichOneof(&self, name: &Bound<'_, PyAny>) -> PyResult<Option<&'static Py<PyString>>> {
        let info = self.cell.info();
        let missing = || PyValueError::new_err(format!("{} has no oneof named \"{name}\"", info.full_name));
        let oneof = info.oneof_by_name(name_bytes(name)?).ok_or_else(missing)?;
        let member = self.cell.borrow().which(oneof);
        Ok(member.map(|field| field_name(name.py(), info, field)))
    }

    fn ListFields<'py>(slf: &Bound<'py, Self>) -> PyResult<Vec<(Bound<'py, PyAny>, Bound<'py, PyAny>)>> {
        let descriptors = field_descriptors(slf.py(), slf.get().cell.info())?;
        let present: Vec<_> = slf.get().cell.borrow().present().map(|(field, _)| field).collect();
        present
            .into_iter()
            .map(|field| Ok((descriptors.get_item(field.index)?, attribute::read(slf, field)?)))
            .collect()
    }

    fn SetInParent(&self) {
        self.cell.edit();
    }

    /// The generator refuses required fields, so every message is initialised.
    #[pyo3(signature = (errors=None))]
    fn IsInitialized(&self, errors: Option<&Bound<'_, PyAny>>) -> bool {
        let _ = errors;
        true
    }

    fn FindInitializationErrors(&self) -> Vec<String> {
        Vec::new()
    }

    fn DiscardUnknownFields(&self) -> PyResult<()> {
        reflect::discard_unknown(&self.cell).or_raise()
    }

    fn _unknown_size(&self) -> PyResult<usize> {
        reflect::unknown_size(&*self.cell.borrow()).or_raise()
    }

    fn __contains__(&self, name: &Bound<'_, PyAny>) -> PyResult<bool> {
        self.HasField(name)
    }

    fn __eq__(&self, other: &Self) -> PyResult<bool> {
        Ok(self.cell.is(&other.cell)
            || reflect::equal(&*self.cell.borrow(), &*other.cell.borrow()).or_raise()?)
    }

    fn __repr__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyString>> {
        let mut printer = text::Printer::like_upb();
        printer.document(&*self.cell.borrow()).or_raise()?;
        PyString::from_bytes(py, &printer.finish())
    }

    fn __getstate__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let state = PyDict::new(py);
        state.set_item("serialized", self.SerializeToString(py, None)?).map(|()| state)
    }

    #[pyo3(signature = (state, /))]
    fn __setstate__(&self, state: &Bound<'_, PyAny>) -> PyResult<()> {
        self.ParseFromString(&state.get_item("serialized")?).map(drop)
    }

    fn __reduce__<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyTuple>> {
        (slf.get_type(), (), slf.get().__getstate__(slf.py())?).into_pyobject(slf.py())
    }

    fn __copy__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, Self>> {
        Self::view(py, self.copy()?)
    }

    #[pyo3(signature = (memo=None))]
    fn __deepcopy__<'py>(
        &self,
        py: Python<'py>,
        memo: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, Self>> {
        let _ = memo;
        self.__copy__(py)
    }
}
