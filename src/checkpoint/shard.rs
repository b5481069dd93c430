//! One tensor's bytes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use crc_fast::{CrcAlgorithm, Digest};

use crate::records::frame;

/// Small enough that a piece is still in the cache when its checksum is taken.
const PIECE_LEN: u64 = 1 << 18;

/// Reads `len` bytes, or fewer if the file ends, and returns them with their masked checksum.
///
/// The caller has held `len` against the file's size.
pub fn read_span(path: &Path, offset: u64, len: usize) -> io::Result<(Vec<u8>, u32)> {
    let (mut file, mut bytes, mut crc) =
        (File::open(path)?, Vec::new(), Digest::new(CrcAlgorithm::Crc32Iscsi));
    file.seek(SeekFrom::Start(offset))?;
    bytes.try_reserve_exact(len)?;
    loop {
        let start = bytes.len();
        if file.by_ref().take(PIECE_LEN.min((len - start) as u64)).read_to_end(&mut bytes)? == 0 {
            return Ok((bytes, frame::masked(crc.finalize() as u32)));
        }
        crc.update(&bytes[start..]);
    }
}
