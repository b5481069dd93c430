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
        let mut error = None;
        for (row, record) in records.enumerate() {
            let add = |record: &[u8]| {
                add_row(plan, guesses, record, &mut batch).inspect_err(|_| {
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

fn add_row(plan: &Plan, guesses: &mut Vec<usize>, record: &[u8], batch: &mut Batch) -> Result<(), Problem> {
    let (row, mut position, mut filled) = (batch.rows, 0, 0);
    for (mut map, sequence) in spelling::maps(record)?.into_iter().zip([false, true]) {
        batch.ignored_feature_lists |= sequence && !map.is_empty() && plan.by_key[1].is_empty();
        while !map.is_empty() {
            let onwards = map;
            let (key, value) = spelling::entry(&mut map)?;
            let fits =
                |spec: &Spec| spelling::same_key(spec.key.as_bytes(), key) && spec.sequence == sequence;
            let index = match guesses.get(position) {
                Some(&guess) if plan.specs.get(guess).is_some_and(fits) => guess,
                _ => look_up(plan, key, sequence, batch, guesses, position)?,
            };
            position += 1;
            let (Some(column), Some(spec)) = (batch.columns.get_mut(index), plan.specs.get(index)) else {
                continue;
            };
            if column.rows(spec) > row {
                // The last value of a repeated key wins, which the message decoder sees to.
                return Err(Problem::Unusual);
            }
            filled += 1;
            let value_onwards = &onwards[onwards.len() - map.len() - value.len()..];
            if sequence || !column.push_single(spec, value.len(), value_onwards) {
                column.push_row(spec, Some(value))?;
            }
        }
    }
    if filled < plan.specs.len() {
        let mut absent =
            batch.columns.iter_mut().zip(&plan.specs).filter(|(column, spec)| column.rows(spec) == row);
        absent.try_for_each(|(column, spec)| column.push_row(spec, None))?;
    }
    batch.rows += 1;
    Ok(())
}

/// The key's column, or a position that no column has if the key is to be skipped. It is the next guess.
#[inline]
fn look_up(
    plan: &Plan,
    key: &[u8],
    sequence: bool,
    batch: &Batch,
    guesses: &mut Vec<usize>,
    position: usize,
) -> Result<usize, Problem> {
    let found = plan.by_key[usize::from(sequence)].get(key).copied();
    if found.is_none() && plan.complete {
        let what = format!("was not in the records that gave the schema: {REMEDY}, or choose with columns=");
        return Err(spelling::about(key, sequence, what));
    }
    if found.is_none()
        && sequence
        && plan.by_key[0].get(key).is_some_and(|&plain| batch.columns[plain].cells == batch.rows)
    {
        let remedy = "use FixedLenSequence or VarLenSequence, or an Arrow list of lists";
        return Err(spelling::about(key, true, format!("is asked for as a plain feature: {remedy}")));
    }
    guesses.resize(guesses.len().max(position + 1), usize::MAX);
    guesses[position] = found.unwrap_or(usize::MAX);
    Ok(guesses[position])
}
