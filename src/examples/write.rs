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
    out.push(tag);
    varint::write(len as u64, out);
}

/// The size of a field whose contents take `len` bytes.
#[inline(always)]
fn sized(len: usize) -> usize {
    1 + varint::len(len as u64) + len
}

#[inline(always)]
fn span(bounds: &[i64], index: usize) -> Range<usize> {
    bounds[index] as usize..bounds[index + 1] as usize
}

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

    /// The size of a cell's packed run, and of its whole list.
    #[inline]
    fn list_len(&self, cell: usize) -> (usize, usize) {
        let range = span(&self.cell_bounds, cell);
        let packed = |run| (run, if run == 0 { 0 } else { sized(run) });
        match &self.values {
            Values::None => (0, 0),
            Values::Int64(values) => {
                packed(values[range].iter().map(|&value| varint::len(value as u64)).sum())
            }
            Values::Float(_) => packed(4 * range.len()),
            Values::Bytes(_, bounds) => (0, range.map(|index| sized(span(bounds, index).len())).sum()),
        }
    }

    fn has_kind(&self, cell: usize) -> bool {
        !matches!(self.values, Values::None) && !is_null(&self.null_cells, cell)
    }

    #[inline]
    fn feature_len(&self, cell: usize) -> usize {
        if self.has_kind(cell) { sized(self.list_len(cell).1) } else { 0 }
    }

    #[inline]
    fn write_feature(&self, cell: usize, out: &mut Vec<u8>) {
        if !self.has_kind(cell) {
            return;
        }
        let (range, (run, list)) = (span(&self.cell_bounds, cell), self.list_len(cell));
        let mut start = |kind: Kind| {
            field((kind as u8) << 3 | 2, list, out);
            if run > 0 {
                field(FIELD_1, run, out);
            }
        };
        match &self.values {
            Values::None => {}
            Values::Int64(values) => {
                start(Kind::Int64);
                values[range].iter().for_each(|&value| varint::write(value as u64, out));
            }
            Values::Float(values) => {
                start(Kind::Float);
                out.extend(values[range].iter().flat_map(|value| value.to_le_bytes()));
            }
            Values::Bytes(data, bounds) => {
                start(Kind::Bytes);
                for string in range.map(|index| &data[span(bounds, index)]) {
                    field(FIELD_1, string.len(), out);
                    out.extend_from_slice(string);
                }
            }
        }
    }

    /// The size of a row's `Feature` or `FeatureList`. A null row has none.
    fn value_len(&self, sequence: bool, row: usize) -> Option<usize> {
        if !sequence {
            return self.has_kind(row).then(|| self.feature_len(row));
        }
        (!is_null(&self.null_rows, row))
            .then(|| span(&self.row_bounds, row).map(|cell| sized(self.feature_len(cell))).sum())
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
        let entry_len = |key: &str, value: usize| sized(key.len()) + sized(value);
        let mut lens: [Vec<Option<usize>>; 2] = Default::default();
        for row in rows {
            let mut map_lens = [0; 2];
            for (index, (map, lens)) in self.maps.iter().zip(&mut lens).enumerate() {
                lens.clear();
                lens.extend(map.iter().map(|(_, column)| column.value_len(index == 1, row)));
                map_lens[index] = map
                    .iter()
                    .zip(&*lens)
                    .filter_map(|((key, _), &len)| Some(sized(entry_len(key, len?))))
                    .sum();
            }
            let size = sized(map_lens[0]) + sized(map_lens[1]);
            if size as u64 > frame::MAX_RECORD_LEN {
                return Err(ExampleError::Usage("a row is above the limit of 2 GiB for a record".into()));
            }
            out.try_reserve(size + frame::HEADER_LEN + frame::FOOTER_LEN)
                .map_err(|_| ExampleError::Memory)?;
            frame::append(out, |out| {
                for (index, tag) in [FIELD_1, FIELD_2].into_iter().enumerate() {
                    if index == 0 || !self.maps[index].is_empty() {
                        field(tag, map_lens[index], out);
                    }
                    for ((key, column), len) in self.maps[index].iter().zip(&lens[index]) {
                        let Some(len) = *len else { continue };
                        field(FIELD_1, entry_len(key, len), out);
                        field(FIELD_1, key.len(), out);
                        out.extend_from_slice(key.as_bytes());
                        field(FIELD_2, len, out);
                        if index == 0 {
                            column.write_feature(row, out);
                            continue;
                        }
                        for cell in span(&column.row_bounds, row) {
                            field(FIELD_1, column.feature_len(cell), out);
                            column.write_feature(cell, out);
                        }
                    }
                }
            });
        }
        Ok(())
    }
}
