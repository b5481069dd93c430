//! The core's errors as Python exceptions.

use pyo3::exceptions::{PyRecursionError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::import_exception;
use pyo3::prelude::*;
use wire::Limit;

use crate::{json, text};

import_exception!(tfproto_rs.message, DecodeError);
import_exception!(tfproto_rs.message, EncodeError);

mod json_format {
    pyo3::import_exception!(tfproto_rs.json_format, ParseError);
    pyo3::import_exception!(tfproto_rs.json_format, SerializeToJsonError);
}

mod text_format {
    pyo3::import_exception!(tfproto_rs.text_format, ParseError);
}

pub trait Exception {
    fn exception(self) -> PyErr;
}

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T, E: Exception> OrRaise<T> for Result<T, E> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(Exception::exception)
    }
}

/// While encoding, every limit is an `EncodeError`, as in upb.
pub fn encode_error(limit: Limit) -> PyErr {
    EncodeError::new_err(limit.to_string())
}

impl Exception for Limit {
    fn exception(self) -> PyErr {
        match self {
            Self::Depth => PyRecursionError::new_err(self.to_string()),
            Self::Size => encode_error(self),
        }
    }
}

impl Exception for wire::DecodeError {
    fn exception(self) -> PyErr {
        DecodeError::new_err((self.to_string(), self.path, self.offset))
    }
}

impl Exception for text::PrintError {
    fn exception(self) -> PyErr {
        match self {
            Self::Limit(limit) => limit.exception(),
            Self::Packed(error) => error.exception(),
            Self::Formatter(error) => error
                .downcast()
                .map_or_else(|other| PyRuntimeError::new_err(other.to_string()), |raised| *raised),
        }
    }
}

impl Exception for Box<text::ParseError> {
    fn exception(self) -> PyErr {
        text_format::ParseError::new_err((self.reason, self.line, self.column))
    }
}

impl Exception for json::PrintError {
    fn exception(self) -> PyErr {
        match self {
            Self::Limit(limit) => limit.exception(),
            Self::Packed(error) => error.exception(),
            Self::UnknownType(_) => PyTypeError::new_err(self.to_string()),
            Self::Invalid(reason) => PyValueError::new_err(reason),
            Self::InField(..) => json_format::SerializeToJsonError::new_err(self.to_string()),
        }
    }
}

impl Exception for json::ParseError {
    fn exception(self) -> PyErr {
        json_format::ParseError::new_err(self.to_string())
    }
}
