//! Arrow types for features, and Arrow arrays from columns.

use std::sync::Arc;

use arrow_array::types::{BinaryType, ByteArrayType, LargeBinaryType, LargeUtf8Type, Utf8Type};
use arrow_array::{
    ArrayRef, FixedSizeListArray, Float32Array, GenericByteArray, GenericListArray, Int64Array, NullArray,
    OffsetSizeTrait, RecordBatch, RecordBatchOptions,
};
use arrow_buffer::{ArrowNativeType, BooleanBufferBuilder, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Schema, SchemaRef};

use super::infer::Survey;
use super::{Batch, Column, ExampleError, Kind, Missing, Plan, Pooled, Seen, Spec, Values};

/// What a feature list's column is named with when a feature has the same key.
pub const SEQUENCE_PREFIX: &str = "feature_lists.";

fn large_list(element: DataType) -> DataType {
    DataType::LargeList(Arc::new(Field::new_list_field(element, true)))
}

/// A field for each feature. With `scalars` and `strings`, it is as plain as the values allow.
pub fn fields(survey: &Survey, scalars: bool, strings: bool) -> Vec<Field> {
    let field = |((key, sequence), seen): (&(String, bool), &Seen)| {
        let value = match seen.kind {
            None => DataType::Null,
            Some(Kind::Int64) => DataType::Int64,
            Some(Kind::Float) => DataType::Float32,
            Some(Kind::Bytes) if strings && !seen.not_utf8 => DataType::LargeUtf8,
            Some(Kind::Bytes) => DataType::LargeBinary,
        };
        let scalar = seen.kind.is_none() || (scalars && seen.lengths.is_none_or(|(_, most)| most <= 1));
        if !sequence {
            return Field::new(key, if scalar { value } else { large_list(value) }, true);
        }
        let prefix = if survey.contains_key(&(key.clone(), false)) { SEQUENCE_PREFIX } else { "" };
        Field::new(format!("{prefix}{key}"), large_list(large_list(value)), true)
    };
    survey.iter().map(field).collect()
}

/// The element of a list type, and the list's size if that is fixed.
fn element(data_type: &DataType) -> Option<(&FieldRef, Option<usize>)> {
    match data_type {
        DataType::List(element) | DataType::LargeList(element) => Some((element, None)),
        DataType::FixedSizeList(element, size) => Some((element, Some(usize::try_from(*size).ok()?))),
        _ => None,
    }
}

fn spec(field: &Field) -> Option<Spec> {
    let outer = element(field.data_type());
    let steps = outer.filter(|(_, size)| size.is_none()).and_then(|(step, _)| element(step.data_type()));
    let (value, width, missing) = match steps.or(outer) {
        Some((value, width)) => (value.data_type(), width, Missing::Null),
        None => (field.data_type(), Some(1), Missing::NullOrEmpty),
    };
    let kind = match value {
        DataType::Null => None,
        DataType::Int64 => Some(Kind::Int64),
        DataType::Float32 => Some(Kind::Float),
        DataType::Binary | DataType::LargeBinary | DataType::Utf8 | DataType::LargeUtf8 => Some(Kind::Bytes),
        _ => return None,
    };
    let sequence = steps.is_some();
    let key =
        field.name().strip_prefix(SEQUENCE_PREFIX).filter(|_| sequence).unwrap_or(field.name()).to_owned();
    let missing = if field.is_nullable() || sequence { missing } else { Missing::Refuse };
    Some(Spec {
        key,
        sequence,
        kind,
        width,
        missing,
        utf8: matches!(value, DataType::Utf8 | DataType::LargeUtf8),
    })
}

pub fn plan(schema: &Schema, complete: bool) -> Result<Plan, ExampleError> {
    let specs = schema.fields().iter().map(|field| {
        if field.name().contains('\0') {
            return Err(ExampleError::Usage(format!(
                "feature {:?} has a NUL in its name, which Arrow cannot export",
                field.name()
            )));
        }
        let choices = "int64, float32, binary or string, as a scalar, a list or a list of lists";
        spec(field).ok_or_else(|| {
            ExampleError::Usage(format!(
                "column {:?} cannot be {}: use {choices}",
                field.name(),
                field.data_type()
            ))
        })
    });
    Plan::new(specs.collect::<Result<_, _>>()?, complete)
}

pub fn record_batch(schema: &SchemaRef, batch: Batch) -> Result<RecordBatch, ExampleError> {
    let arrays = schema.fields().iter().zip(batch.columns).map(|(field, column)| {
        array(field.data_type(), column)
            .map_err(|error| ExampleError::Usage(format!("column {:?}: {error}", field.name())))
    });
    let options = RecordBatchOptions::new().with_row_count(Some(batch.rows));
    RecordBatch::try_new_with_options(schema.clone(), arrays.collect::<Result<_, _>>()?, &options)
        .map_err(|error| ExampleError::Usage(error.to_string()))
}

fn nulls(positions: &[usize], len: usize) -> Option<NullBuffer> {
    positions.first()?;
    let mut valid = BooleanBufferBuilder::new(len);
    valid.append_n(len, true);
    positions.iter().for_each(|&position| valid.set_bit(position, false));
    Some(valid.finish().into())
}

fn array(data_type: &DataType, column: Column) -> Result<ArrayRef, ArrowError> {
    let Column { values, cell_bounds, null_cells, cells, row_bounds, null_rows } = column;
    let cell_nulls = nulls(&null_cells, cells);
    let Some((outer, _)) = element(data_type) else { return leaves(data_type, values, cells, cell_nulls) };
    let (cell_type, (leaf, width)) = match element(outer.data_type()) {
        Some(inner) => (outer.data_type(), inner),
        None => (data_type, element(data_type).unwrap_or((outer, None))),
    };
    let leaves = leaves(leaf.data_type(), values, cells * width.unwrap_or(0), None)?;
    let lists = list(cell_type, cell_bounds, leaves, cells, cell_nulls)?;
    if std::ptr::eq(cell_type, data_type) {
        return Ok(lists);
    }
    let rows = row_bounds.len() - 1;
    list(data_type, row_bounds, lists, rows, nulls(&null_rows, rows))
}

fn list(
    data_type: &DataType,
    bounds: Vec<i64>,
    values: ArrayRef,
    len: usize,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef, ArrowError> {
    Ok(match data_type.clone() {
        DataType::List(field) => {
            Arc::new(GenericListArray::<i32>::try_new(field, offsets(bounds)?, values, nulls)?)
        }
        DataType::LargeList(field) => {
            Arc::new(GenericListArray::<i64>::try_new(field, offsets(bounds)?, values, nulls)?)
        }
        DataType::FixedSizeList(field, size) => {
            Arc::new(FixedSizeListArray::try_new_with_length(field, size, values, nulls, len)?)
        }
        other => unreachable!("{other} is not a list"),
    })
}

/// `null_len` is the length of an array of the null type, which has no values to count.
fn leaves(
    data_type: &DataType,
    values: Values,
    null_len: usize,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef, ArrowError> {
    fn strings<T: ByteArrayType>(
        data: Pooled<u8>,
        bounds: Vec<i64>,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef, ArrowError> {
        Ok(Arc::new(GenericByteArray::<T>::try_new(offsets(bounds)?, buffer(data).into_inner(), nulls)?))
    }
    match (values, data_type) {
        (Values::None, _) => Ok(Arc::new(NullArray::new(null_len))),
        (Values::Int64(values), _) => Ok(Arc::new(Int64Array::try_new(buffer(values), nulls)?)),
        (Values::Float(values), _) => Ok(Arc::new(Float32Array::try_new(buffer(values), nulls)?)),
        (Values::Bytes(data, bounds), DataType::Binary) => strings::<BinaryType>(data, bounds, nulls),
        (Values::Bytes(data, bounds), DataType::Utf8) => strings::<Utf8Type>(data, bounds, nulls),
        (Values::Bytes(data, bounds), DataType::LargeUtf8) => strings::<LargeUtf8Type>(data, bounds, nulls),
        (Values::Bytes(data, bounds), _) => strings::<LargeBinaryType>(data, bounds, nulls),
    }
}

fn buffer<T: ArrowNativeType + bytemuck::NoUninit>(values: Pooled<T>) -> ScalarBuffer<T> {
    if values.is_empty() { Vec::new().into() } else { Buffer::from(bytes::Bytes::from_owner(values)).into() }
}

#[allow(unsafe_code, reason = "Arrow's own check of the order was a twentieth of reading a table")]
fn offsets<O: OffsetSizeTrait>(bounds: Vec<i64>) -> Result<OffsetBuffer<O>, ArrowError> {
    // With no early exit, so that the compiler tests several at once.
    let falls = bounds
        .iter()
        .zip(&bounds[1..])
        .fold(bounds[0], |signs, (before, after)| signs | after | after.wrapping_sub(*before));
    if O::IS_LARGE && falls >= 0 {
        // SAFETY: there is a first bound, and none is negative or below the one before it.
        return Ok(unsafe { OffsetBuffer::new_unchecked(Buffer::from_vec(bounds).into()) });
    }
    let narrow = bounds
        .iter()
        .map(|&bound| O::from_usize(bound as usize).ok_or(ArrowError::OffsetOverflowError(bound as usize)));
    Ok(OffsetBuffer::new(narrow.collect::<Result<Vec<_>, _>>()?.into()))
}
