//! The values of a summary's tensor.

use messages::tensorflow::{DataType, TensorProto};

/// How many elements the shape has, if that is at most `limit`.
fn size(tensor: &TensorProto, limit: usize) -> Option<usize> {
    let shape = tensor.tensor_shape.get().ok()?;
    let product = shape
        .dim
        .iter()
        .try_fold(1usize, |product, dim| product.checked_mul((*dim.ok()?.size).try_into().ok()?));
    product.filter(|&size| size <= limit)
}

/// A list that is shorter than the shape repeats its last value.
fn padded<T: Clone + Default>(mut values: Vec<T>, size: usize) -> Option<Vec<T>> {
    let filler = values.last().cloned().unwrap_or_default();
    (values.len() <= size).then(|| values.resize(size, filler)).map(|()| values)
}

/// The elements of a tensor of real numbers that has at most `limit`.
pub fn numbers(tensor: &TensorProto, limit: usize) -> Option<Vec<f64>> {
    let (size, content) = (size(tensor, limit)?, &**tensor.tensor_content);
    macro_rules! read {
        ($native:ty, $list:ident, $widen:expr) => {
            match content.as_chunks() {
                ([], []) => {
                    padded(tensor.$list.iter().map(|&value| value as $native).map($widen).collect(), size)
                }
                (all, []) if all.len() == size => {
                    Some(all.iter().copied().map(<$native>::from_le_bytes).map($widen).collect())
                }
                _ => None,
            }
        };
    }
    match DataType::try_from(*tensor.dtype).ok()? {
        DataType::DtFloat => read!(f32, float_val, f64::from),
        DataType::DtDouble => read!(f64, double_val, f64::from),
        DataType::DtHalf => read!(u16, half_val, |bits| half::f16::from_bits(bits).to_f64()),
        DataType::DtBfloat16 => read!(u16, half_val, |bits| half::bf16::from_bits(bits).to_f64()),
        DataType::DtInt8 => read!(i8, int_val, f64::from),
        DataType::DtInt16 => read!(i16, int_val, f64::from),
        DataType::DtInt32 => read!(i32, int_val, f64::from),
        DataType::DtInt64 => read!(i64, int64_val, |value| value as f64),
        DataType::DtUint8 => read!(u8, int_val, f64::from),
        DataType::DtUint16 => read!(u16, int_val, f64::from),
        DataType::DtUint32 => read!(u32, uint32_val, f64::from),
        DataType::DtUint64 => read!(u64, uint64_val, |value| value as f64),
        DataType::DtBool => read!(u8, bool_val, f64::from),
        _ => None,
    }
}

/// The elements of a tensor of strings. Summaries list every one.
pub fn strings(tensor: &TensorProto) -> Option<&[wire::Blob]> {
    (*tensor.dtype == DataType::DtString as i32 && tensor.tensor_content.is_empty())
        .then_some(&tensor.string_val)
}
