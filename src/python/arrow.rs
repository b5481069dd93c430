//! `tfproto_rs._native.arrow`: schemas and streams over Arrow's PyCapsule interface.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, LargeStringArray, RecordBatch, RecordBatchIterator,
};
use arrow_schema::ffi::FFI_ArrowSchema;
use arrow_schema::{ArrowError, DataType, Field, SchemaRef};
use pyo3::exceptions::{PyBaseException, PyKeyboardInterrupt, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::errors::Exception;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Schema>()?;
    module.add_class::<Batches>()?;
    module.add_function(wrap_pyfunction!(table, module)?)
}

fn value_error(error: ArrowError) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// The type of anything with `__arrow_c_schema__`. That of a schema is a struct.
#[allow(unsafe_code, reason = "the interface is a C struct")]
pub fn import_type(object: &Bound<'_, PyAny>) -> PyResult<DataType> {
    let Some(export) = object.getattr_opt("__arrow_c_schema__")? else {
        return Err(PyTypeError::new_err(format!("{} is not an Arrow schema or type", object.repr()?)));
    };
    let capsule = export.call0()?.cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(c"arrow_schema"))?;
    // SAFETY: a capsule of this name holds an ArrowSchema, and owns it for as long as we hold the capsule.
    DataType::try_from(unsafe { pointer.cast::<FFI_ArrowSchema>().as_ref() }).map_err(value_error)
}

/// An Arrow schema, which any Arrow library can import.
#[pyclass(frozen, module = "tfproto_rs._native.arrow")]
pub struct Schema(pub SchemaRef);

#[pymethods]
impl Schema {
    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        PyCapsule::new_with_value(
            py,
            FFI_ArrowSchema::try_from(&*self.0).map_err(value_error)?,
            c"arrow_schema",
        )
    }

    #[getter]
    fn names(&self) -> Vec<&String> {
        self.0.fields().iter().map(|field| field.name()).collect()
    }

    fn __repr__(&self) -> String {
        let lines = self.0.fields().iter().map(|field| format!("{}: {}", field.name(), field.data_type()));
        lines.collect::<Vec<_>>().join("\n")
    }
}

type Source = Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>> + Send>;

/// One pass over some batches, which can be exported once.
#[pyclass(frozen, module = "tfproto_rs._native.arrow")]
pub struct Batches {
    schema: SchemaRef,
    source: Mutex<Option<Source>>,
    /// The C interface carries only an error's text, so the exception waits here.
    failure: Arc<Mutex<Option<PyErr>>>,
}

impl Batches {
    fn take_failure(&self) -> Option<PyErr> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    pub fn new<E: Exception + Display>(
        schema: SchemaRef,
        mut batches: impl Iterator<Item = Result<RecordBatch, E>> + Send + 'static,
    ) -> Self {
        let failure = Arc::<Mutex<_>>::default();
        let slot = failure.clone();
        let fail = move |error: E| {
            let (text, exception) = (error.to_string().replace('\0', "\\0"), error.exception());
            if text.ends_with("KeyboardInterrupt: ") {
                interrupt_again(&exception);
            }
            *slot.lock().unwrap_or_else(PoisonError::into_inner) = Some(exception);
            ArrowError::ExternalError(text.into())
        };
        // Unwinding into the consumer's C code would abort the process.
        let source = std::iter::from_fn(move || match catch_unwind(AssertUnwindSafe(|| batches.next())) {
            Ok(batch) => batch.map(|batch| batch.map_err(&fail)),
            Err(_) => Some(Err(ArrowError::ExternalError("tfproto_rs failed: please report this".into()))),
        });
        Self { schema, source: Mutex::new(Some(Box::new(source))), failure }
    }
}

/// The consumer will raise an error of its own, so Ctrl-C is set to be raised once more, after that.
fn interrupt_again(exception: &PyErr) {
    Python::try_attach(|py| {
        if exception.is_instance_of::<PyKeyboardInterrupt>(py) {
            let _ = py.import("_thread").and_then(|module| module.call_method0("interrupt_main"));
        }
    });
}

#[pymethods]
impl Batches {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The interface lets a producer keep its own schema, and the consumer then casts.
        drop(requested_schema);
        let source = self.source.lock().unwrap_or_else(PoisonError::into_inner).take();
        let source =
            source.ok_or_else(|| PyValueError::new_err("these batches have been exported already"))?;
        let stream =
            FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(source, self.schema.clone())));
        PyCapsule::new_with_value(py, stream, c"arrow_array_stream")
    }

    #[getter]
    fn schema(&self) -> Schema {
        Schema(self.schema.clone())
    }

    /// The exception that ended the batches, if one did.
    fn failure(&self, py: Python<'_>) -> Option<Py<PyBaseException>> {
        self.take_failure().map(|exception| exception.into_value(py))
    }

    /// The next batch of a table of plain types, as lists, for code that has no Arrow library.
    fn next_columns<'py>(&self, py: Python<'py>) -> PyResult<Option<Vec<Bound<'py, PyAny>>>> {
        let batch = py.detach(|| self.source.lock().unwrap_or_else(PoisonError::into_inner).as_mut()?.next());
        let batch =
            batch.transpose().map_err(|error| self.take_failure().unwrap_or_else(|| value_error(error)))?;
        batch.map(|batch| batch.columns().iter().map(|column| to_list(py, column)).collect()).transpose()
    }
}

fn to_list<'py>(py: Python<'py>, column: &ArrayRef) -> PyResult<Bound<'py, PyAny>> {
    fn list<'py, T: IntoPyObject<'py>>(
        py: Python<'py>,
        values: impl IntoIterator<Item = T>,
    ) -> PyResult<Bound<'py, PyAny>> {
        values.into_iter().collect::<Vec<_>>().into_pyobject(py)
    }
    match column.data_type() {
        DataType::Int64 => list(py, column.as_primitive::<Int64Type>()),
        DataType::Float64 => list(py, column.as_primitive::<Float64Type>()),
        DataType::Boolean => list(py, column.as_boolean()),
        DataType::LargeUtf8 => list(py, column.as_string::<i64>()),
        DataType::LargeBinary => list(py, column.as_binary::<i64>()),
        DataType::LargeList(_) => {
            let rows = column.as_list::<i64>().iter().map(|row| row.map(|row| to_list(py, &row)).transpose());
            list(py, rows.collect::<PyResult<Vec<_>>>()?)
        }
        other => Err(PyTypeError::new_err(format!("a column of {other} needs an Arrow library"))),
    }
}

/// One batch, from each column's name, Python type and list of values.
#[pyfunction]
fn table(columns: Vec<(String, String, Bound<'_, PyAny>)>) -> PyResult<Batches> {
    let (mut fields, mut arrays) = (Vec::new(), Vec::new());
    for (name, kind, values) in columns {
        let array: ArrayRef = match kind.as_str() {
            "int" => Arc::new(Int64Array::from(values.extract::<Vec<Option<i64>>>()?)),
            "float" => Arc::new(Float64Array::from(values.extract::<Vec<Option<f64>>>()?)),
            "bool" => Arc::new(BooleanArray::from(values.extract::<Vec<Option<bool>>>()?)),
            _ => Arc::new(LargeStringArray::from(values.extract::<Vec<Option<String>>>()?)),
        };
        // The C interface ends a name at a NUL.
        fields.push(Field::new(name.replace('\0', "\\0"), array.data_type().clone(), true));
        arrays.push(array);
    }
    let batch =
        RecordBatch::try_new(Arc::new(arrow_schema::Schema::new(fields)), arrays).map_err(value_error)?;
    Ok(Batches::new::<wire::Limit>(batch.schema(), std::iter::once(Ok(batch))))
}
