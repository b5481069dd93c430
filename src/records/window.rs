//! The buffer that files are read into. Records stay where they were read, so a batch needs no copy.

use std::io::{self, Read};
use std::ops::Range;

/// Small enough that data is still in the cache when its checksum is taken.
const READ_LEN: usize = 1 << 18;

/// `bytes[..kept]` holds the records that a batch has kept, and `bytes[start..end]` is not yet framed.
#[derive(Default)]
pub struct Window {
    bytes: Vec<u8>,
    kept: usize,
    start: usize,
    end: usize,
}

impl Window {
    #[inline]
    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    /// Passes `len` unread bytes, and returns where they lie until the next read.
    #[inline]
    pub fn advance(&mut self, len: usize) -> Range<usize> {
        self.start += len;
        self.start - len..self.start
    }

    #[inline]
    pub fn get(&self, range: Range<usize>) -> &[u8] {
        &self.bytes[range]
    }

    pub fn kept(&self) -> usize {
        self.kept
    }

    /// Keeps what was just passed until [`Window::hand_over`], and returns where it will lie.
    #[inline]
    pub fn keep(&mut self, mut range: Range<usize>) -> Range<usize> {
        // A gap is framing, or else records that the batch does not want, which must not pile up.
        if range.start - self.kept > 32 {
            self.bytes.copy_within(range.clone(), self.kept);
            range = self.kept..self.kept + range.len();
        }
        self.kept = range.end;
        range
    }

    /// Gives away the buffer with what was kept, and goes on in `spare`.
    pub fn hand_over(&mut self, mut spare: Vec<u8>) -> Vec<u8> {
        let unread = self.unread();
        spare.resize(spare.len().max(unread.len()), 0);
        spare[..unread.len()].copy_from_slice(unread);
        (self.kept, self.start, self.end) = (0, 0, unread.len());
        std::mem::replace(&mut self.bytes, spare)
    }

    /// Reads once, towards `wanted` unread bytes, and returns how many came.
    ///
    /// Memory grows with the data that arrives, never with a length that a file claims.
    pub fn read_from(&mut self, input: &mut dyn Read, wanted: usize) -> io::Result<usize> {
        if self.start - self.kept > 32 + self.unread().len() / 4 {
            self.bytes.copy_within(self.start..self.end, self.kept);
            (self.start, self.end) = (self.kept, self.kept + self.end - self.start);
        }
        let stop = self.end + READ_LEN;
        if stop > self.bytes.capacity() {
            let doubled = (2 * self.end).min(2 * self.kept + self.start - self.kept + wanted + READ_LEN);
            self.bytes.try_reserve_exact(stop.max(doubled) - self.bytes.len())?;
        }
        self.bytes.resize(self.bytes.len().max(stop), 0);
        let count = input.read(&mut self.bytes[self.end..stop])?;
        self.end += count;
        Ok(count)
    }
}
