//! Each message's class: a thin subclass of [`Message`], made on first use.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::{LazyLock, PoisonError, RwLock};

use foldhash::fast::RandomState;
use messages::{FILES, MESSAGES};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;
use wire::schema::MessageInfo;

use super::Message;
use super::attribute::Attribute;

static CLASSES: [PyOnceLock<Py<PyType>>; MESSAGES.len()] = [const { PyOnceLock::new() }; MESSAGES.len()];

/// By the address of a class. Classes are never freed.
static INFOS: LazyLock<RwLock<HashMap<usize, &MessageInfo, RandomState>>> = LazyLock::new(RwLock::default);

#[inline]
pub fn class_of<'py>(py: Python<'py>, info: &'static MessageInfo) -> PyResult<&'py Bound<'py, PyType>> {
    match CLASSES[info.id].get(py) {
        Some(class) => Ok(class.bind(py)),
        None => create(py, info),
    }
}

/// The message type of one of our classes.
#[inline]
pub fn info_of_class(class: &Bound<'_, PyAny>) -> Option<&'static MessageInfo> {
    INFOS.read().unwrap_or_else(PoisonError::into_inner).get(&class.as_ptr().addr()).copied()
}

/// Another thread may make the same class meanwhile. Then the first to finish is kept.
#[cold]
fn create<'py>(py: Python<'py>, info: &'static MessageInfo) -> PyResult<&'py Bound<'py, PyType>> {
    let file = &FILES[info.file];
    let class = subclass(py, &format!("tfproto_rs.protos.{}.{}", file.module, info.name()))?;
    class.setattr("__qualname__", info.full_name[file.package.len()..].trim_start_matches('.'))?;
    class.setattr("_full_name", info.full_name)?;
    for field in info.fields {
        class.setattr(field.name, Attribute::new(info, field))?;
        class.setattr(format!("{}_FIELD_NUMBER", field.name.to_uppercase()), field.number)?;
    }
    py.import("tfproto_rs._classes")?.call_method1("complete_class", (&class, info.full_name, file.name))?;
    let class = CLASSES[info.id].get_or_init(py, || class.unbind());
    INFOS.write().unwrap_or_else(PoisonError::into_inner).insert(class.as_ptr().addr(), info);
    Ok(class.bind(py))
}

/// A final subclass whose instances the cycle collector does not track, which `type()` cannot make.
#[allow(unsafe_code, reason = "tracked views would start collections, and so run finalizers, during borrows")]
fn subclass<'py>(py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyType>> {
    let name = CString::new(name)?;
    let base = py.get_type::<Message>();
    // The default would look for the base's on every call.
    // SAFETY: `base` is a heap type.
    let dealloc = unsafe { ffi::PyType_GetSlot(base.as_type_ptr(), ffi::Py_tp_dealloc) };
    let mut slots =
        [ffi::PyType_Slot { slot: ffi::Py_tp_dealloc, pfunc: dealloc }, ffi::PyType_Slot::default()];
    let (flags, slots) = (ffi::Py_TPFLAGS_DEFAULT as _, slots.as_mut_ptr());
    let mut spec = ffi::PyType_Spec { name: name.as_ptr(), basicsize: 0, itemsize: 0, flags, slots };
    // SAFETY: the slots end with a zeroed one, and Python 3.11 and later copy the name.
    let class =
        unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyType_FromSpecWithBases(&mut spec, base.as_ptr())) };
    Ok(class?.cast_into()?)
}
