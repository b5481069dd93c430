//! Look-ups by name, and what the Python side builds modules and descriptors from.

use messages::{ENUMS, FILES, MESSAGES};
use pyo3::exceptions::{PyKeyError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyString, PyType};
use wire::schema::{FieldInfo, MessageInfo};

use super::classes::class_of;
use super::scalars::type_name;
use crate::reflect::unknown::{self, Raw};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(message_class, module)?)?;
    module.add_function(wrap_pyfunction!(declared_in, module)?)?;
    module.add_function(wrap_pyfunction!(enum_values, module)?)?;
    module.add_function(wrap_pyfunction!(file_names, module)?)?;
    module.add_function(wrap_pyfunction!(message_names, module)?)?;
    module.add_function(wrap_pyfunction!(file_of, module)?)?;
    module.add_function(wrap_pyfunction!(serialized_file, module)?)?;
    module.add_function(wrap_pyfunction!(split_fields, module)?)
}

fn missing(what: &str, name: &str) -> PyErr {
    PyKeyError::new_err(format!("no {what} is named {name}"))
}

pub fn info_named(full_name: &str) -> PyResult<&'static MessageInfo> {
    messages::message_named(full_name).ok_or_else(|| missing("message type", full_name))
}

#[inline]
pub fn name_bytes<'a>(name: &'a Bound<'_, PyAny>) -> PyResult<&'a [u8]> {
    match name.cast::<PyString>() {
        Ok(text) => text.to_str().map(str::as_bytes),
        Err(_) => name
            .extract()
            .map_err(|_| PyTypeError::new_err(format!("a field's name is a str, not {}", type_name(name)))),
    }
}

#[inline]
pub fn field_named(info: &MessageInfo, name: &Bound<'_, PyAny>) -> PyResult<&'static FieldInfo> {
    let missing = || PyValueError::new_err(format!("{} has no field named \"{name}\"", info.full_name));
    info.field_by_name(name_bytes(name)?).ok_or_else(missing)
}

/// Interned, since programs hand it to `getattr` or compare it with a literal.
#[inline]
pub fn field_name(py: Python<'_>, info: &MessageInfo, field: &FieldInfo) -> &'static Py<PyString> {
    static NAMES: [PyOnceLock<Vec<Py<PyString>>>; MESSAGES.len()] =
        [const { PyOnceLock::new() }; MESSAGES.len()];
    let all = || info.fields.iter().map(|field| PyString::intern(py, field.name).unbind()).collect();
    &NAMES[info.id].get_or_init(py, all)[field.slot]
}

/// In the order of declaration.
pub fn field_descriptors<'py>(py: Python<'py>, info: &'static MessageInfo) -> PyResult<Bound<'py, PyAny>> {
    class_of(py, info)?.getattr(intern!(py, "DESCRIPTOR"))?.getattr(intern!(py, "fields"))
}

/// The class of a message type, such as "tensorflow.GPUOptions.Experimental". Raises KeyError if there is none.
#[pyfunction]
fn message_class<'py>(py: Python<'py>, full_name: &str) -> PyResult<Bound<'py, PyType>> {
    class_of(py, info_named(full_name)?).cloned()
}

/// The full names of the messages and of the enums directly in a package or message, in one file or in all.
#[pyfunction]
fn declared_in(scope: &str, file: Option<&str>) -> (Vec<&'static str>, Vec<&'static str>) {
    let inside = |(full_name, in_file): (&'static str, usize)| {
        let directly = full_name.starts_with(scope) && full_name.rfind('.').unwrap_or(0) == scope.len();
        (directly && file.is_none_or(|file| FILES[in_file].name == file)).then_some(full_name)
    };
    let messages = MESSAGES.iter().map(|info| (info.full_name, info.file)).filter_map(inside);
    (messages.collect(), ENUMS.iter().map(|info| (info.full_name, info.file)).filter_map(inside).collect())
}

#[pyfunction]
fn enum_values(full_name: &str) -> PyResult<Vec<(&'static str, i32)>> {
    Ok(messages::enum_named(full_name).ok_or_else(|| missing("enum", full_name))?.values.to_vec())
}

#[pyfunction]
fn file_names() -> Vec<&'static str> {
    FILES.iter().map(|file| file.name).collect()
}

#[pyfunction]
fn message_names() -> Vec<&'static str> {
    MESSAGES.iter().map(|info| info.full_name).collect()
}

/// The name of the file that declares a message or an enum.
#[pyfunction]
fn file_of(full_name: &str) -> PyResult<&'static str> {
    let message = messages::message_named(full_name).map(|info| info.file);
    let file = message.or_else(|| Some(messages::enum_named(full_name)?.file));
    Ok(FILES[file.ok_or_else(|| missing("type", full_name))?].name)
}

#[pyfunction]
fn serialized_file(name: &str) -> PyResult<&'static [u8]> {
    let found = FILES.iter().zip(messages::file_descriptors()).find(|(file, _)| file.name == name);
    Ok(found.ok_or_else(|| missing("file", name))?.1)
}

/// Each field's number, with an int or bytes, read with no schema.
#[pyfunction]
fn split_fields<'py>(py: Python<'py>, data: &[u8]) -> PyResult<Vec<(u32, Bound<'py, PyAny>)>> {
    let fields = unknown::split(data).map_err(|fault| PyValueError::new_err(fault.to_string()))?;
    let convert = |raw| match raw {
        Raw::Number(number) => Ok(number.into_pyobject(py)?.into_any()),
        Raw::Bytes(bytes) => Ok(PyBytes::new(py, bytes).into_any()),
        Raw::Group(_) => Err(PyValueError::new_err("a descriptor has no groups")),
    };
    fields.into_iter().map(|(tag, raw)| Ok((tag.number(), convert(raw)?))).collect()
}
