//! Batches in file order, parsed on several threads.
//!
//! The caller's thread reads, so file objects and warnings stay on it, and threads only ever see bytes.
//! It parses too, rather than wait. The others belong to one reader and end with it: a global pool would
//! hang in a forked worker.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::sync::{Arc, Mutex};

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

/// A chunk, and where its batch is awaited.
type Job<T> = (Chunk, SyncSender<Parsed<T>>);

/// The chunks that are away, and the queue that the threads share.
struct Crew<T> {
    jobs: Sender<Job<T>>,
    /// An idle thread holds the lock while it waits.
    queue: Arc<Mutex<Receiver<Job<T>>>>,
    /// With each one's size, oldest first.
    away: VecDeque<(Receiver<Parsed<T>>, usize)>,
    process: u32,
}

pub struct Batches<T> {
    records: Records,
    options: BatchOptions,
    plan: Arc<Plan>,
    finish: Finish<T>,
    parser: Parser,
    crew: Option<Crew<T>>,
    spares: Vec<Chunk>,
    read_all: bool,
    /// What to report after the batches before it.
    error: Option<ExampleError>,
}

fn parse<T>(parser: &mut Parser, chunk: Chunk, finish: &Finish<T>) -> Parsed<T> {
    let (batch, error) = parser.parse(&chunk.iter().collect::<Vec<_>>(), |index| chunk.place(index));
    match (batch.rows > 0).then(|| finish(batch)).transpose() {
        Ok(finished) => (finished, error, chunk),
        Err(error) => (None, Some(error), chunk),
    }
}

impl<T: Send + 'static> Crew<T> {
    /// Threads that the system cannot give leave more to the caller's.
    fn hire(threads: usize, plan: &Arc<Plan>, finish: &Finish<T>) -> Self {
        let (jobs, queue) = channel::<Job<T>>();
        let queue = Arc::new(Mutex::new(queue));
        for _ in 1..threads {
            let (mut parser, finish, queue) = (Parser::new(plan.clone()), finish.clone(), queue.clone());
            let work = move || {
                while let Some((chunk, reply)) = queue.lock().ok().and_then(|queue| queue.recv().ok()) {
                    reply.send(parse(&mut parser, chunk, &finish)).ok()?;
                }
                Some(())
            };
            let _ = std::thread::Builder::new().name("tfproto-parse".into()).spawn(work);
        }
        Self { jobs, queue, away: VecDeque::new(), process: std::process::id() }
    }

    fn has_room(&self, threads: usize) -> bool {
        let bytes: usize = self.away.iter().map(|&(_, bytes)| bytes).sum();
        self.away.len() < 2 || (self.away.len() < 2 * threads + 1 && bytes < MAX_BYTES_AHEAD)
    }

    fn send(&mut self, chunk: Chunk) {
        let (reply, result) = sync_channel(1);
        self.away.push_back((result, chunk.iter().map(<[u8]>::len).sum()));
        self.jobs.send((chunk, reply)).expect("the crew keeps its queue");
    }

    /// The oldest chunk's batch. Until that is ready, this thread takes jobs too.
    fn receive(&mut self, parser: &mut Parser, finish: &Finish<T>) -> Option<Parsed<T>> {
        let (result, _) = self.away.pop_front()?;
        loop {
            if let Ok(parsed) = result.try_recv() {
                return Some(parsed);
            }
            let Some((chunk, reply)) = self.queue.try_lock().ok().and_then(|queue| queue.try_recv().ok())
            else {
                return Some(result.recv().expect("a thread answers the job that it takes"));
            };
            let _ = reply.send(parse(parser, chunk, finish));
        }
    }
}

impl<T: Send + 'static> Batches<T> {
    pub fn new(records: Records, plan: Arc<Plan>, options: BatchOptions, finish: Finish<T>) -> Self {
        let (parser, (crew, spares, read_all, error)) = (Parser::new(plan.clone()), Default::default());
        Self { records, options, plan, finish, parser, crew, spares, read_all, error }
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

    fn next_parsed(&mut self) -> Option<Parsed<T>> {
        let threads = self.options.threads;
        if threads <= 1 {
            let chunk = self.read()?;
            return Some(parse(&mut self.parser, chunk, &self.finish));
        }
        let mut crew = self.crew.take().unwrap_or_else(|| Crew::hire(threads, &self.plan, &self.finish));
        while crew.has_room(threads)
            && let Some(chunk) = self.read()
        {
            crew.send(chunk);
        }
        self.crew.insert(crew).receive(&mut self.parser, &self.finish)
    }

    fn stop(&mut self, error: Option<ExampleError>) {
        (self.read_all, self.error) = (true, error);
        self.spares.clear();
        self.dismiss();
    }
}

impl<T> Batches<T> {
    fn forked(&self) -> bool {
        self.crew.as_ref().is_some_and(|crew| crew.process != std::process::id())
    }

    /// After a fork the threads are gone, and one of them may have held a channel's lock.
    fn dismiss(&mut self) {
        if self.forked() {
            std::mem::forget(self.crew.take());
        }
        (self.crew, self.options.threads) = (None, 1);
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
