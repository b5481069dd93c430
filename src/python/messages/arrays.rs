//! Lists of numbers to and from arrays, in bulk.

use pyo3::buffer::{Element, PyUntypedBuffer};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyList, PyTuple};
use wire::schema::{FieldInfo, Kind};
use wire::{ListField, Value};

use super::repeated::Repeated;
use super::scalars;
use crate::python::errors::OrRaise;

/// Appends all that `source` yields to `list`, which Python code must not be able to reach.
#[inline]
pub fn gather(
    field: &FieldInfo,
    source: &Bound<'_, PyAny>,
    list: &mut dyn ListField,
    convert: impl Fn(&Bound<'_, PyAny>) -> PyResult<Value>,
) -> PyResult<()> {
    if let Ok(items) = source.cast_exact::<PyList>() {
        list.reserve(items.len());
        return items.iter().try_for_each(|item| convert(&item).map(|value| list.put(value)));
    }
    if source.is_exact_instance_of::<PyTuple>()
        || !(from_field(field, source, list)? || from_array(field, source, list)?)
    {
        source.try_iter()?.try_for_each(|item| convert(&item?).map(|value| list.put(value)))?;
    }
    Ok(())
}

/// Copies another repeated field of the same type, without opening its messages.
fn from_field(field: &FieldInfo, source: &Bound<'_, PyAny>, list: &mut dyn ListField) -> PyResult<bool> {
    let Ok(source) = source.cast::<Repeated>().map(|source| source.as_super().get()) else {
        return Ok(false);
    };
    let same = match (field.kind, source.field.kind) {
        (Kind::Message(ours), Kind::Message(theirs)) => ours == theirs,
        (Kind::LaxString, _) => false,
        _ => std::ptr::eq(field, source.field),
    };
    if same {
        source
            .read(|values| {
                (*values).values().try_for_each(|value| value.to_value().map(|value| list.put(value)))
            })
            .or_raise()?;
    }
    Ok(same)
}

/// Copies a flat buffer of native numbers, if the field takes numbers of its sort.
fn from_array(field: &FieldInfo, source: &Bound<'_, PyAny>, list: &mut dyn ListField) -> PyResult<bool> {
    fn copy<T: Element>(py: Python<'_>, buffer: &PyUntypedBuffer) -> Option<Vec<T>> {
        buffer.as_typed().ok()?.to_vec(py).ok()
    }
    // A masked array's buffer shows what it hides, so only plain arrays go this way.
    if !source.get_type().name().is_ok_and(|name| name == "ndarray" || name == "array") {
        return Ok(false);
    }
    let Some(buffer) = PyUntypedBuffer::get(source).ok().filter(|buffer| buffer.dimensions() == 1) else {
        return Ok(false);
    };
    let (py, buffer) = (source.py(), &buffer);
    macro_rules! integers {
        ($($native:ty),*) => { None$(.or_else(|| Some(append_integers(field, copy::<$native>(py, buffer)?, list))))* };
    }
    let done = match (buffer.format().to_bytes(), field.kind) {
        (b"f", Kind::Float | Kind::Double) => copy(py, buffer)
            .map(|values: Vec<f32>| append(values, list, |value| Ok(Value::Double(value.into())))),
        (b"d", Kind::Float | Kind::Double) => copy(py, buffer)
            .map(|values: Vec<f64>| append(values, list, |value| Ok(Value::Float(value as f32)))),
        ([b'b' | b'h' | b'i' | b'l' | b'q' | b'B' | b'H' | b'I' | b'L' | b'Q'], kind)
            if kind.integer(0).is_some() && !matches!(kind, Kind::Enum(_)) =>
        {
            integers!(i64, i32, i16, i8, u64, u32, u16, u8)
        }
        _ => None,
    };
    done.transpose().map(|done| done.is_some())
}

fn append_integers<T: Into<i128> + 'static>(
    field: &FieldInfo,
    values: Vec<T>,
    list: &mut dyn ListField,
) -> PyResult<()> {
    let checked =
        |number| field.kind.integer(number).ok_or_else(|| scalars::out_of_range(field, Some(number)));
    append(values, list, |value| checked(value.into()))
}

/// Moves `values` in whole if the list stores their type, and otherwise converts each.
fn append<T: 'static>(
    mut values: Vec<T>,
    list: &mut dyn ListField,
    convert: impl Fn(T) -> PyResult<Value>,
) -> PyResult<()> {
    match list.storage_mut().downcast_mut::<Vec<T>>() {
        Some(stored) if stored.is_empty() => *stored = values,
        Some(stored) => stored.append(&mut values),
        None => {
            list.reserve(values.len());
            values.into_iter().try_for_each(|value| convert(value).map(|value| list.put(value)))?;
        }
    }
    Ok(())
}

/// A copy of a list of numbers, and the name of their NumPy type.
pub fn to_buffer<'py>(
    py: Python<'py>,
    list: &dyn ListField,
) -> Option<(Bound<'py, PyByteArray>, &'static str)> {
    macro_rules! first_of {
        ($($native:ty: $name:literal),*) => {
            None$(.or_else(|| Some((bytemuck::cast_slice(list.storage().downcast_ref::<Vec<$native>>()?), $name))))*
        };
    }
    let (bytes, name): (&[u8], _) = first_of!(f32: "float32", f64: "float64", i32: "int32", i64: "int64", u32: "uint32", u64: "uint64", bool: "bool")?;
    Some((PyByteArray::new(py, bytes), name))
}
