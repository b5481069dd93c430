//! Records into a batch of columns.

use std::collections::HashMap;
use std::sync::Arc;

use foldhash::fast::RandomState;

use super::ExampleError;
use super::column::{Column, REMEDY, Spec, Stock};
use super::spelling::{self, Problem};
use crate::records::Place;

/// The columns to read.
pub struct Plan {
    pub specs: Vec<Spec>,
    /// Whether a feature with no column is an error, and not skipped.
    complete: bool,
    /// Positions in `specs`: of features, then of feature lists.
    by_key: [HashMap<Box<[u8]>, usize, RandomState>; 2],
}

impl Plan {
    pub fn new(specs: Vec<Spec>, complete: bool) -> Result<Self, ExampleError> {
        let mut by_key: [HashMap<_, _, _>; 2] = Default::default();
        for (position, spec) in specs.iter().enumerate() {
            if by_key[usize::from(spec.sequence)].insert(spec.key.as_bytes().into(), position).is_some() {
                return Err(ExampleError::Usage(format!("feature {:?} is asked for twice", spec.key)));
            }
        }
        Ok(Self { specs, complete, by_key })
    }
}

pub struct Batch {
    pub rows: usize,
    pub columns: Vec<Column>,
    /// Whether a record had feature lists although no column reads any.
    pub ignored_feature_lists: bool,
}

/// One thread's parser.
pub struct Parser {
    plan: Arc<Plan>,
    stocks: Vec<Stock>,
    /// The column that each position in a record had last time. Most writers keep one order of keys.
    guesses: Vec<usize>,
}

/// Keys are short, and a call to memcmp costs more than comparing them does.
#[inline(always)]
fn same_key(left: &[u8], right: &[u8]) -> bool {
    let len = left.len();
    len == right.len()
        && match len {
            0 => true,
            1..4 => (left[0], left[len / 2], left[len - 1]) == (right[0], right[len / 2], right[len - 1]),
            4..8 => {
                left.first_chunk::<4>() == right.first_chunk() && left.last_chunk::<4>() == right.last_chunk()
            }
            8..=16 => {
                left.first_chunk::<8>() == right.first_chunk() && left.last_chunk::<8>() == right.last_chunk()
            }
            _ => left == right,
        }
}

impl Parser {
    pub fn new(plan: Arc<Plan>) -> Self {
        Self { stocks: plan.specs.iter().map(|_| Stock::default()).collect(), guesses: Vec::new(), plan }
    }

    /// Parses records until one fails. `place` says where the one at a position came from.
    pub fn parse<'a>(
        &mut self,
        records: impl ExactSizeIterator<Item = &'a [u8]>,
        place: impl Fn(usize) -> Place,
    ) -> (Batch, Option<ExampleError>) {
        let Self { plan, stocks, guesses } = self;
        let columns = plan.specs.iter().zip(&*stocks).map(|(spec, stock)| stock.column(spec, records.len()));
        let mut batch = Batch { rows: 0, columns: columns.collect(), ignored_feature_lists: false };
        let mut found = vec![NOT_FOUND; plan.specs.len()];
        let mut error = None;
        for (row, record) in records.enumerate() {
            let add = |record: &[u8]| {
                add_row(plan, guesses, &mut found, record, &mut batch).inspect_err(|_| {
                    found.fill(NOT_FOUND);
                    batch
                        .columns
                        .iter_mut()
                        .zip(&plan.specs)
                        .for_each(|(column, spec)| column.truncate(spec, row));
                })
            };
            error = spelling::with_usual(record, || place(row), add).err();
            if error.is_some() {
                break;
            }
        }
        stocks.iter_mut().zip(&batch.columns).for_each(|(stock, column)| stock.note(column));
        (batch, error)
    }
}

/// Where a column's value lies in the record at hand.
type Span = (u32, u32);
const NOT_FOUND: Span = (u32::MAX, 0);

/// Finds all values before it adds any, because the last of a repeated key wins.
#[inline(always)]
fn add_row(
    plan: &Plan,
    guesses: &mut Vec<usize>,
    found: &mut [Span],
    record: &[u8],
    batch: &mut Batch,
) -> Result<(), Problem> {
    let mut position = 0;
    for (mut map, sequence) in spelling::maps(record)?.into_iter().zip([false, true]) {
        let by_key = &plan.by_key[usize::from(sequence)];
        batch.ignored_feature_lists |= sequence && !map.is_empty() && by_key.is_empty();
        while !map.is_empty() {
            let (key, value) = spelling::entry(&mut map)?;
            let fits = |spec: &Spec| same_key(spec.key.as_bytes(), key) && spec.sequence == sequence;
            let column = match guesses.get(position) {
                Some(&guess) if plan.specs.get(guess).is_some_and(fits) => guess,
                _ => {
                    let column =
                        by_key.get(key).copied().map_or_else(|| unlisted(plan, key, sequence, found), Ok)?;
                    guesses.resize(guesses.len().max(position + 1), usize::MAX);
                    guesses[position] = column;
                    column
                }
            };
            if let Some(span) = found.get_mut(column) {
                let start = (value.as_ptr().addr() - record.as_ptr().addr()) as u32;
                *span = (start, start + value.len() as u32);
            }
            position += 1;
        }
    }
    for ((column, spec), span) in batch.columns.iter_mut().zip(&plan.specs).zip(found) {
        let (start, end) = std::mem::replace(span, NOT_FOUND);
        column.push_row(spec, record.get(start as usize..end as usize))?;
    }
    batch.rows += 1;
    Ok(())
}

/// Decides on a key that has no column, and returns a position that no column has.
#[inline]
fn unlisted(plan: &Plan, key: &[u8], sequence: bool, found: &[Span]) -> Result<usize, Problem> {
    if plan.complete {
        let what = format!("was not in the records that gave the schema: {REMEDY}, or choose with columns=");
        return Err(if str::from_utf8(key).is_ok() {
            spelling::about(key, sequence, what)
        } else {
            Problem::Unusual
        });
    }
    if sequence && plan.by_key[0].get(key).is_some_and(|&column| found[column] == NOT_FOUND) {
        let remedy = "use FixedLenSequence or VarLenSequence, or an Arrow list of lists";
        return Err(spelling::about(key, true, format!("is asked for as a plain feature: {remedy}")));
    }
    Ok(usize::MAX)
}
