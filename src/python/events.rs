//! `tfproto_rs._native.events`.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrow::Batches;
use super::reading::Reading;
use crate::events::{LogFile, LogOptions, LogTable, Run, Topic};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(table, module)?)
}

/// `names` has the run and the file name of each of the reading's sources, with a run's files together.
#[pyfunction]
fn table(
    topic: &str,
    readings: [PyRef<'_, Reading>; 2],
    names: Vec<(String, String)>,
    tags: Option<Vec<String>>,
    purge: bool,
    last_only: bool,
) -> PyResult<Batches> {
    let topic = Topic::named(topic.as_bytes())
        .ok_or_else(|| PyValueError::new_err(format!("no topic is named {topic}")))?;
    let mut runs: Vec<Run> = Vec::new();
    for ((run, name), source) in names.into_iter().zip(readings[0].sources.iter().cloned()) {
        match runs.last_mut() {
            Some(Run(last, files)) if *last == run => files.push(LogFile { name, source }),
            _ => runs.push(Run(run, vec![LogFile { name, source }])),
        }
    }
    let [reading, looking_ahead] = readings.map(|reading| reading.options.clone());
    let tags = tags.map(|tags| tags.into_iter().map(String::into_bytes).collect());
    let options = LogOptions { topic, tags, purge, last_only, reading, looking_ahead };
    Ok(Batches::new(LogTable::schema(topic), LogTable::new(runs, options)))
}
