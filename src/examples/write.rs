//! Columns into framed records, with the bytes that a deterministic `SerializeToString` gives.

use std::ops::Range;

use wire::{Key, varint};

use super::{Column, ExampleError, Kind, Values};
use crate::records::frame;

const FIELD_1: u8 = 0x0a;
const FIELD_2: u8 = 0x12;

pub struct Encoder {
    /// Features, then feature lists, each with its key.
    maps: [Vec<(String, Column)>; 2],
}

/// Starts a field whose contents take `len` bytes.
#[inline(always)]
fn field(tag: u8, len: usize, out: &mut Vec<u8>) {
    if len < 0x80 {
        return out.extend_from_slice(&[tag, len as u8]);
    }
    out.push(tag);
    varint::write(len as u64, out);
}

/// An empty run is not written.
#[inline(always)]
fn start_run(len: usize, out: &mut Vec<u8>) {
    if len > 0 {
        field(FIELD_1, len, out);
    }
}

/// The size of a field whose contents take `len` bytes.
#[inline(always)]
fn sized(len: usize) -> usize {
    if len < 0x80 { 2 + len } else { 1 + varint::len(len as u64) + len }
}

#[inline(always)]
fn span(bounds: &[i64], index: usize) -> Range<usize> {
    bounds[index] as usize..bounds[index + 1] as usize
}

/// The size of a cell's packed run, and of its whole list.
type ListLen = (usize, usize);

/// The size of a map's entry whose value takes `len` bytes.
#[inline(always)]
fn entry_len(key: &str, len: usize) -> usize {
    sized(key.len()) + sized(len)
}

/// Writes a map's entry up to its value, which takes `len` bytes.
#[inline(always)]
fn start_entry(key: &str, len: usize, out: &mut Vec<u8>) {
    field(FIELD_1, entry_len(key, len), out);
    field(FIELD_1, key.len(), out);
    out.extend_from_slice(key.as_bytes());
    field(FIELD_2, len, out);
}

#[inline(always)]
fn is_null(nulls: &[usize], index: usize) -> bool {
    nulls.binary_search(&index).is_ok()
}

impl Column {
    /// Whether the bounds rise within what they point into, so that encoding cannot fail.
    fn is_consistent(&self, sequence: bool, rows: usize) -> bool {
        let rises = |bounds: &[i64], end: usize| {
            bounds.is_sorted()
                && bounds.first().is_some_and(|&first| first >= 0)
                && bounds[bounds.len() - 1] as usize <= end
        };
        let strings =
            if let Values::Bytes(data, bounds) = &self.values { rises(bounds, data.len()) } else { true };
        let outer = if sequence { &self.row_bounds } else { &self.cell_bounds };
        strings
            && rises(
                &self.cell_bounds,
                if matches!(self.values, Values::None) { usize::MAX } else { self.values.len() },
            )
            && outer.len() == rows + 1
            && (!sequence || rises(outer, self.cell_bounds.len() - 1))
    }

    /// A cell with no kind has no list.
    #[inline(always)]
    fn list_len(&self, cell: usize) -> Option<ListLen> {
        let range = span(&self.cell_bounds, cell);
        let packed = |run| (run, if run == 0 { 0 } else { sized(run) });
        let len = match &self.values {
            Values::None => return None,
            Values::Int64(values) => {
                packed(values[range].iter().map(|&value| varint::len(value as u64)).sum())
            }
            Values::Float(_) => packed(4 * range.len()),
            Values::Bytes(_, bounds) if range.len() == 1 => (0, sized(span(bounds, range.start).len())),
            Values::Bytes(_, bounds) => (0, range.map(|index| sized(span(bounds, index).len())).sum()),
        };
        (!is_null(&self.null_cells, cell)).then_some(len)
    }

    #[inline(always)]
    fn write_feature(&self, cell: usize, (run, list): ListLen, out: &mut Vec<u8>) {
        let range = span(&self.cell_bounds, cell);
        let start = |kind: Kind, out: &mut Vec<u8>| field((kind as u8) << 3 | 2, list, out);
        match &self.values {
            Values::None => {}
            Values::Int64(values) => {
                start(Kind::Int64, out);
                start_run(run, out);
                values[range].iter().for_each(|&value| varint::write(value as u64, out));
            }
            Values::Float(values) => {
                start(Kind::Float, out);
                start_run(run, out);
                match &values[range] {
                    [only] => out.extend_from_slice(&only.to_le_bytes()),
                    many => out.extend(many.iter().flat_map(|value| value.to_le_bytes())),
                }
            }
            Values::Bytes(data, bounds) => {
                start(Kind::Bytes, out);
                for string in range.map(|index| &data[span(bounds, index)]) {
                    field(FIELD_1, string.len(), out);
                    out.extend_from_slice(string);
                }
            }
        }
    }

    /// The size of a row's `FeatureList`. A null row has none.
    fn steps_len(&self, row: usize) -> Option<usize> {
        let step_len = |cell| sized(self.list_len(cell).map_or(0, |(_, list)| sized(list)));
        (!is_null(&self.null_rows, row)).then(|| span(&self.row_bounds, row).map(step_len).sum())
    }

    fn write_steps(&self, row: usize, out: &mut Vec<u8>) {
        for cell in span(&self.row_bounds, row) {
            let len = self.list_len(cell);
            field(FIELD_1, len.map_or(0, |(_, list)| sized(list)), out);
            if let Some(len) = len {
                self.write_feature(cell, len, out);
            }
        }
    }
}

impl Encoder {
    /// Each column comes with its key and with whether it is a feature list. Widths are in `cell_bounds`.
    pub fn new(columns: Vec<(String, bool, Column)>, rows: usize) -> Result<Self, ExampleError> {
        let mut maps: [Vec<_>; 2] = Default::default();
        for (key, sequence, column) in columns {
            if !column.is_consistent(sequence, rows) {
                return Err(ExampleError::Usage(format!("column {key:?} does not have {rows} whole rows")));
            }
            maps[usize::from(sequence)].push((key, column));
        }
        for map in &mut maps {
            map.sort_by(|left, right| Key::Text(left.0.as_bytes()).cmp(&Key::Text(right.0.as_bytes())));
            if let Some(pair) = map.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                return Err(ExampleError::Usage(format!("two columns would have the key {:?}", pair[0].0)));
            }
        }
        Ok(Self { maps })
    }

    /// Appends one framed record for each of `rows`, which the columns must have.
    pub fn encode(&self, rows: Range<usize>, out: &mut Vec<u8>) -> Result<(), ExampleError> {
        let [features, feature_lists] = &self.maps;
        let (mut list_lens, mut steps_lens) = (vec![None; features.len()], vec![None; feature_lists.len()]);
        for row in rows {
            let mut map_lens = [0; 2];
            for ((key, column), len) in features.iter().zip(&mut list_lens) {
                *len = column.list_len(row);
                map_lens[0] += len.map_or(0, |(_, list)| sized(entry_len(key, sized(list))));
            }
            for ((key, column), len) in feature_lists.iter().zip(&mut steps_lens) {
                *len = column.steps_len(row);
                map_lens[1] += len.map_or(0, |len| sized(entry_len(key, len)));
            }
            let size = sized(map_lens[0]) + sized(map_lens[1]);
            if size as u64 > frame::MAX_RECORD_LEN {
                return Err(ExampleError::Usage("a row is above the limit of 2 GiB for a record".into()));
            }
            out.try_reserve(size + frame::HEADER_LEN + frame::FOOTER_LEN)
                .map_err(|_| ExampleError::Memory)?;
            frame::append(out, |out| {
                field(FIELD_1, map_lens[0], out);
                for ((key, column), &len) in features.iter().zip(&list_lens) {
                    let Some(len @ (_, list)) = len else { continue };
                    start_entry(key, sized(list), out);
                    column.write_feature(row, len, out);
                }
                if !feature_lists.is_empty() {
                    field(FIELD_2, map_lens[1], out);
                }
                for ((key, column), &len) in feature_lists.iter().zip(&steps_lens) {
                    let Some(len) = len else { continue };
                    start_entry(key, len, out);
                    column.write_steps(row, out);
                }
            });
        }
        Ok(())
    }
}
