//! The summaries of one event file, each with its topic.
//!
//! An event is checked whole and then read where it lies: its structs would cost more than all the rest.

use std::collections::HashMap;

use foldhash::fast::RandomState;
use messages::tensorflow::{DataClass, Event, SummaryMetadata};
use smallvec::SmallVec;
use wire::scan::{DELIMITED, FIXED32, FIXED64, VARINT};
use wire::{Blob, Generated};

use super::{EventError, Topic};
use crate::records::Records;
use crate::reflect::unknown::{Raw, TopLevel};

/// Each tag's latest metadata and topic, in one run. A writer may name the plugin on a tag's first event only.
#[derive(Default)]
pub struct Topics(HashMap<Box<[u8]>, Metadata, RandomState>);

type Metadata = (Vec<u8>, Option<Topic>);

impl Topics {
    fn of(&mut self, summary: &Summary) -> Option<Topic> {
        match summary.payload? {
            Payload::Simple(_) => return Some(Topic::Scalars),
            Payload::Histogram(_) => return Some(Topic::Histograms),
            Payload::Image(_) => return Some(Topic::Images),
            Payload::Tensor(_) => {}
        }
        let known = self.0.get(summary.tag);
        if summary.metadata.is_empty() || known.is_some_and(|(metadata, _)| metadata == summary.metadata) {
            return known?.1;
        }
        let metadata: SummaryMetadata = decode(summary.metadata).ok()?;
        let topic = match &**metadata.plugin_data.get().ok()?.plugin_name {
            b"" if *metadata.data_class == DataClass::Scalar as i32 => Some(Topic::Scalars),
            b"" => return known?.1,
            name => Topic::named(name),
        };
        self.0.insert(summary.tag.into(), (summary.metadata.into(), topic));
        topic
    }
}

/// Decodes a part of a checked event.
pub fn decode<M: Generated>(bytes: &[u8]) -> Result<M, &'static str> {
    Blob::copy(bytes).map(|bytes| M::from_checked(&bytes)).map_err(|_| "does not fit in memory")
}

/// A summary's value. The messages are still encoded.
#[derive(Clone, Copy)]
pub enum Payload<'a> {
    Simple(f32),
    Histogram(&'a [u8]),
    Image(&'a [u8]),
    Tensor(&'a [u8]),
}

#[derive(Default)]
struct Summary<'a> {
    tag: &'a [u8],
    metadata: &'a [u8],
    payload: Option<Payload<'a>>,
}

pub struct Point<'a> {
    pub topic: Topic,
    pub tag: &'a [u8],
    pub step: i64,
    pub wall_time: f64,
    pub payload: Payload<'a>,
}

#[derive(Default)]
struct Contents<'a> {
    step: i64,
    wall_time: f64,
    summaries: SmallVec<[Summary<'a>; 2]>,
}

/// Fails if a message field or a oneof occurs twice, which needs the decoder's rules for merging.
#[inline(always)]
fn find_contents<'a>(event: &'a [u8], contents: &mut Contents<'a>) -> Option<()> {
    let mut members = 0;
    for (tag, raw) in TopLevel(event) {
        match (tag.number(), tag.wire_type(), raw) {
            (1, FIXED64, Raw::Number(bits)) => contents.wall_time = f64::from_bits(bits),
            (2, VARINT, Raw::Number(step)) => contents.step = step.cast_signed(),
            (5, DELIMITED, Raw::Bytes(values)) => {
                members += 1;
                for (tag, raw) in TopLevel(values) {
                    if let (1, Raw::Bytes(value)) = (tag.number(), raw) {
                        contents.summaries.push(summary(value)?);
                    }
                }
            }
            (3..=9, DELIMITED, _) => members += 1,
            _ => {}
        }
    }
    (members <= 1).then_some(())
}

#[inline(always)]
fn summary(value: &[u8]) -> Option<Summary<'_>> {
    let (mut summary, mut node_name, mut members) = (Summary::default(), &[][..], 0);
    for (tag, raw) in TopLevel(value) {
        let mut member = |payload| (members, summary.payload) = (members + 1, payload);
        match (tag.number(), raw) {
            (2, Raw::Number(bits)) if tag.wire_type() == FIXED32 => {
                member(Some(Payload::Simple(f32::from_bits(bits as u32))))
            }
            (4, Raw::Bytes(image)) => member(Some(Payload::Image(image))),
            (5, Raw::Bytes(histogram)) => member(Some(Payload::Histogram(histogram))),
            (8, Raw::Bytes(tensor)) => member(Some(Payload::Tensor(tensor))),
            (3 | 6, Raw::Bytes(_)) => member(None),
            (1, Raw::Bytes(name)) => summary.tag = name,
            (7, Raw::Bytes(name)) => node_name = name,
            (9, Raw::Bytes(metadata)) => {
                summary.metadata = summary.metadata.is_empty().then_some(metadata)?
            }
            _ => {}
        }
    }
    if summary.tag.is_empty() {
        summary.tag = node_name;
    }
    (members <= 1).then_some(summary)
}

/// Shows `visit` the points of the next event, and returns the event's size, or `None` at the end.
pub fn next_event(
    records: &mut Records,
    topics: &mut Topics,
    mut visit: impl FnMut(Point) -> Result<(), &'static str>,
) -> Result<Option<usize>, EventError> {
    let Some(record) = records.next_record()? else { return Ok(None) };
    let size = record.len();
    if let Err(error) = wire::check::message(Event::type_info(), record) {
        let tolerated = records.tolerates(error.to_string())?;
        return if tolerated { Ok(Some(size)) } else { Err(EventError::Decode(records.place(), error)) };
    }
    let merged;
    let (mut contents, mut faults) = (Contents::default(), Vec::new());
    if find_contents(record, &mut contents).is_none() {
        merged = decode::<Event>(record).ok().and_then(|event| wire::encode::deterministic(&event).ok());
        contents = Contents::default();
        if merged.as_deref().and_then(|merged| find_contents(merged, &mut contents)).is_none() {
            faults.push("the event does not fit in memory".into());
        }
    }
    let Contents { step, wall_time, ref summaries } = contents;
    for summary in summaries {
        if let (Some(topic), Some(payload)) = (topics.of(summary), summary.payload)
            && let Err(reason) = visit(Point { topic, tag: summary.tag, step, wall_time, payload })
        {
            let tag = String::from_utf8_lossy(summary.tag);
            faults.push(format!("the summary with tag {tag:?} {reason}"));
        }
    }
    drop(contents);
    for fault in faults {
        if !records.tolerates(fault.clone())? {
            return Err(EventError::Summary(records.place(), fault));
        }
    }
    Ok(Some(size))
}
