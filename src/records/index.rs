//! The records of an uncompressed file, by position.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use super::frame::{self, FOOTER_LEN, HEADER_LEN, MAX_RECORD_LEN};
use super::{Compression, Damage, Place, RecordError};
use crate::foreign;

pub struct RecordIndex {
    file: File,
    name: Arc<str>,
    /// Of each record, and then of the end.
    offsets: Vec<u64>,
}

impl RecordIndex {
    /// Reads and checks every header. The data of a record is checked when it is read.
    pub fn open(path: &Path) -> Result<Self, RecordError> {
        let name: Arc<str> = path.to_string_lossy().into();
        let file = File::open(path).map_err(|error| RecordError::Io(name.clone(), error))?;
        let mut index = Self { file, name, offsets: vec![0] };
        match index.find_offsets() {
            Ok(None) => Ok(index),
            Ok(Some(damage)) => Err(RecordError::Damaged(index.place(index.len()), damage)),
            Err(error) => Err(RecordError::Io(index.name, error)),
        }
    }

    fn find_offsets(&mut self) -> io::Result<Option<Damage>> {
        let (size, mut input) = (self.file.metadata()?.len(), BufReader::new(&self.file));
        let (mut offset, mut header) = (0, Vec::new());
        while offset < size {
            header.clear();
            input.by_ref().take(HEADER_LEN as u64).read_to_end(&mut header)?;
            let rest = match frame::length(&header) {
                Some(length) if length > MAX_RECORD_LEN => return Ok(Some(Damage::TooLarge(length))),
                Some(length) => length + FOOTER_LEN as u64,
                None if offset == 0 && Compression::detect(&header) != Compression::None => {
                    return Err(io::Error::new(
                        io::ErrorKind::Unsupported,
                        "a compressed file has no random access",
                    ));
                }
                None if header.len() < HEADER_LEN => return Ok(Some(Damage::Truncated)),
                None => {
                    input.take(foreign::HEAD_LEN as u64).read_to_end(&mut header)?;
                    return Ok(Some(
                        foreign::describe(&header)
                            .filter(|_| offset == 0)
                            .map_or(Damage::Length, Damage::Foreign),
                    ));
                }
            };
            offset += HEADER_LEN as u64 + rest;
            if offset > size {
                return Ok(Some(Damage::Truncated));
            }
            input.seek_relative(rest as i64)?;
            self.offsets.push(offset);
        }
        Ok(None)
    }

    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn place(&self, index: usize) -> Place {
        Place { path: self.name.clone(), record: index as u64, offset: self.offsets[index] }
    }

    /// Panics if `index` is not below [`RecordIndex::len`].
    pub fn get(&self, index: usize) -> Result<Vec<u8>, RecordError> {
        let start = self.offsets[index] + HEADER_LEN as u64;
        let mut bytes = vec![0; (self.offsets[index + 1] - start) as usize];
        let mut filled = 0;
        while filled < bytes.len() {
            filled += match read_at(&self.file, &mut bytes[filled..], start + filled as u64) {
                Ok(0) => return Err(RecordError::Damaged(self.place(index), Damage::Truncated)),
                other => other.map_err(|error| RecordError::Io(self.name.clone(), error))?,
            };
        }
        if !frame::is_sound(&bytes) {
            return Err(RecordError::Damaged(self.place(index), Damage::Data));
        }
        bytes.truncate(bytes.len() - FOOTER_LEN);
        Ok(bytes)
    }
}

/// With no shared position, so threads and forked workers can share the file.
fn read_at(file: &File, out: &mut [u8], offset: u64) -> io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_at(file, out, offset);
    #[cfg(windows)]
    return std::os::windows::fs::FileExt::seek_read(file, out, offset);
}
