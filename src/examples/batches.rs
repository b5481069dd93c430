//! Batches in file order, parsed on several threads.
//!
//! The caller's thread reads, so file objects and warnings stay on it, and threads only ever see bytes.
//! They belong to one reader and end with it: a global pool would hang in a forked worker.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use super::{Batch, ExampleError, Parser, Plan};
use crate::records::{Chunk, Records};

/// No more chunks are read ahead once this many bytes wait for the threads.
const MAX_BYTES_AHEAD: usize = 64 << 20;

#[derive(Clone, Copy)]
pub struct BatchOptions {
    pub rows: usize,
    /// A batch ends early once its records have this many bytes.
    pub bytes: usize,
    pub threads: usize,
}

/// Turns a batch into what the caller wants, on the thread that parsed it.
type Finish<T> = Arc<dyn Fn(Batch) -> Result<T, ExampleError> + Send + Sync>;

/// The rows before a fault, the fault, and the buffer to use again.
type Parsed<T> = (Option<T>, Option<ExampleError>, Chunk);

pub struct Batches<T> {
    records: Records,
    options: BatchOptions,
    plan: Arc<Plan>,
    finish: Finish<T>,
    parser: Parser,
    workers: Vec<(Sender<Chunk>, Receiver<Parsed<T>>)>,
    /// The worker and the size of each chunk that is away, oldest first.
    away: VecDeque<(usize, usize)>,
    chunks_sent: usize,
    spares: Vec<Chunk>,
    read_all: bool,
    /// What to report after the batches before it.
    error: Option<ExampleError>,
    process: u32,
}

fn parse<T>(parser: &mut Parser, chunk: Chunk, finish: &Finish<T>) -> Parsed<T> {
    let (batch, error) = parser.parse(&chunk.iter().collect::<Vec<_>>(), |index| chunk.place(index));
    match (batch.rows > 0).then(|| finish(batch)).transpose() {
        Ok(finished) => (finished, error, chunk),
        Err(error) => (None, Some(error), chunk),
    }
}

impl<T: Send + 'static> Batches<T> {
    pub fn new(records: Records, plan: Arc<Plan>, options: BatchOptions, finish: Finish<T>) -> Self {
        let (parser, process) = (Parser::new(plan.clone()), std::process::id());
        let (workers, away, chunks_sent, spares, read_all, error) = Default::default();
        Self {
            records,
            options,
            plan,
            finish,
            parser,
            workers,
            away,
            chunks_sent,
            spares,
            read_all,
            error,
            process,
        }
    }

    fn read(&mut self) -> Option<Chunk> {
        if self.read_all {
            return None;
        }
        let mut chunk = self.spares.pop().unwrap_or_default();
        self.error =
            self.records.next_chunk(&mut chunk, self.options.rows, self.options.bytes).err().map(Into::into);
        self.read_all = self.error.is_some() || chunk.is_empty();
        (!chunk.is_empty()).then_some(chunk)
    }

    /// Returns false if the system has no thread to give.
    fn hire(&mut self) -> bool {
        let ((chunks, inbox), (outbox, results)) = (channel(), channel());
        let (mut parser, finish) = (Parser::new(self.plan.clone()), self.finish.clone());
        let work =
            move || inbox.iter().try_for_each(|chunk| outbox.send(parse(&mut parser, chunk, &finish)).ok());
        let hired = std::thread::Builder::new().name("tfproto-parse".into()).spawn(work).is_ok();
        self.workers.extend(hired.then_some((chunks, results)));
        hired
    }

    fn next_parsed(&mut self) -> Option<Parsed<T>> {
        if self.workers.is_empty() && self.options.threads > 1 {
            self.process = std::process::id();
            self.options.threads = (0..self.options.threads).take_while(|_| self.hire()).count();
        }
        if self.workers.is_empty() {
            let chunk = self.read()?;
            return Some(parse(&mut self.parser, chunk, &self.finish));
        }
        let bytes_away =
            |away: &VecDeque<(usize, usize)>| away.iter().map(|&(_, bytes)| bytes).sum::<usize>();
        while self.away.len() < 2
            || (self.away.len() < 2 * self.workers.len() && bytes_away(&self.away) < MAX_BYTES_AHEAD)
        {
            let Some(chunk) = self.read() else { break };
            let worker = self.chunks_sent % self.workers.len();
            self.chunks_sent += 1;
            self.away.push_back((worker, chunk.iter().map(<[u8]>::len).sum()));
            self.workers[worker].0.send(chunk).expect("a worker lives as long as its reader");
        }
        let (worker, _) = self.away.pop_front()?;
        Some(self.workers[worker].1.recv().expect("a worker answers every chunk"))
    }

    fn stop(&mut self, error: Option<ExampleError>) {
        (self.read_all, self.error) = (true, error);
        self.away.clear();
        self.spares.clear();
        self.dismiss();
    }
}

impl<T> Batches<T> {
    fn forked(&self) -> bool {
        !self.workers.is_empty() && self.process != std::process::id()
    }

    /// After a fork the threads are gone, and one of them may have held a channel's lock.
    fn dismiss(&mut self) {
        if self.forked() {
            std::mem::forget(std::mem::take(&mut self.workers));
        }
        self.workers.clear();
        self.options.threads = 1;
    }
}

impl<T> Drop for Batches<T> {
    fn drop(&mut self) {
        self.dismiss();
    }
}

impl<T: Send + 'static> Iterator for Batches<T> {
    type Item = Result<T, ExampleError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.forked() {
            self.stop(Some(ExampleError::Usage(
                "this reader was started before a fork: start a new one here".into(),
            )));
        }
        let Some((batch, error, chunk)) = self.next_parsed() else {
            let error = self.error.take();
            self.stop(None);
            return error.map(Err);
        };
        self.spares.push(chunk);
        if error.is_some() {
            self.stop(error);
        }
        batch.map(Ok).or_else(|| self.error.take().map(Err))
    }
}
