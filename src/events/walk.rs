//! The summaries of one event file, each with its topic.

use std::collections::HashMap;
use std::io::ErrorKind;

use foldhash::fast::RandomState;
use messages::tensorflow::summary::Value;
use messages::tensorflow::{DataClass, Event};
use wire::{Blob, Generated};

use super::{EventError, Topic};
use crate::records::{Place, RecordError, Records};

/// Each tag's topic in one run. A writer may name the plugin on a tag's first event only.
#[derive(Default)]
pub struct Topics(HashMap<Box<[u8]>, Option<Topic>, RandomState>);

impl Topics {
    fn of(&mut self, tag: &[u8], value: &Value) -> Option<Topic> {
        if value.simple_value.is_some() {
            return Some(Topic::Scalars);
        }
        if value.tensor.is_empty() {
            let old = [(value.histo.is_empty(), Topic::Histograms), (value.image.is_empty(), Topic::Images)];
            return old.into_iter().find_map(|(absent, topic)| (!absent).then_some(topic));
        }
        let known = self.0.get(tag).copied();
        if value.metadata.is_empty() {
            return known?;
        }
        let metadata = value.metadata.get().ok()?;
        let plugin = metadata.plugin_data.get().ok()?;
        let topic = match &**plugin.plugin_name {
            b"" if *metadata.data_class == DataClass::Scalar as i32 => Some(Topic::Scalars),
            b"" => return known?,
            name => Topic::named(name),
        };
        if known != Some(topic) {
            self.0.insert(tag.into(), topic);
        }
        topic
    }
}

pub struct Point<'a> {
    pub topic: Topic,
    pub tag: &'a [u8],
    pub step: i64,
    pub wall_time: f64,
    pub value: &'a Value,
}

/// Shows `visit` the points of the next event, and returns the event's size, or `None` at the end.
pub fn next_event(
    records: &mut Records,
    topics: &mut Topics,
    mut visit: impl FnMut(Point) -> Result<(), &'static str>,
) -> Result<Option<usize>, EventError> {
    let Some(record) = records.next_record()? else { return Ok(None) };
    let bytes = Blob::copy(record);
    // A record is never longer than a blob may be, so only memory can be short.
    let bytes = bytes.map_err(|_| RecordError::Io(records.place().path, ErrorKind::OutOfMemory.into()))?;
    let event = Event::parse(&bytes).map_err(|error| EventError::Decode(records.place(), error))?;
    // Only an opened child can pass a limit, and these are fresh.
    for value in event.summary.get().unwrap_or_default().value.iter().flatten() {
        let tag: &[u8] = if value.tag.is_empty() { &value.node_name } else { &value.tag };
        if let Some(topic) = topics.of(tag, &value) {
            let point = Point { topic, tag, step: *event.step, wall_time: *event.wall_time, value: &value };
            visit(point).map_err(|reason| summary_error(records.place(), tag, reason))?;
        }
    }
    Ok(Some(bytes.len()))
}

fn summary_error(place: Place, tag: &[u8], reason: &'static str) -> EventError {
    EventError::Summary(place, String::from_utf8_lossy(tag).into(), reason)
}
