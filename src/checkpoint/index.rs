//! The index of a tensor bundle, which is a LevelDB table: sorted keys in checksummed blocks.

use wire::varint;

use crate::records::frame;

const FOOTER_LEN: usize = 48;
const MAGIC: [u8; 8] = 0xdb47_7524_8b80_fb57_u64.to_le_bytes();
/// A compression byte and a checksum follow each block.
const TRAILER_LEN: usize = 5;
/// The keys and values may take this many times the file's size. Snappy and shared prefixes stay far below.
const MAX_EXPANSION: usize = 256;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum IndexError {
    #[error("the index is cut short, or is not a checkpoint index: its last bytes are not a table's footer")]
    Footer,
    #[error("the index's block at offset {0} {1}")]
    Block(u64, &'static str),
}

pub type Entry = (Vec<u8>, Vec<u8>);

/// Every key and value, in order.
pub fn entries(file: &[u8]) -> Result<Vec<Entry>, IndexError> {
    let (body, footer) = file
        .split_last_chunk::<FOOTER_LEN>()
        .filter(|(_, footer)| footer.ends_with(&MAGIC))
        .ok_or(IndexError::Footer)?;
    let mut handles = &footer[..];
    let index = handle(&mut handles).and_then(|_| handle(&mut handles)).ok_or(IndexError::Footer)?;
    let mut budget = file.len().saturating_mul(MAX_EXPANSION).min(wire::scan::MAX_SIZE);
    let (mut pointers, mut entries, mut end) = (Vec::new(), Vec::new(), 0);
    read_block(body, index, &mut budget, &mut pointers)?;
    for (_, pointer) in pointers {
        let (offset, len) = handle(&mut &pointer[..])
            .filter(|&(offset, _)| offset >= end)
            .ok_or(IndexError::Block(index.0, MALFORMED))?;
        read_block(body, (offset, len), &mut budget, &mut entries)?;
        end = offset + len;
    }
    Ok(entries)
}

const MALFORMED: &str = "is malformed";

/// Takes a block's offset and length.
fn handle(input: &mut &[u8]) -> Option<(u64, u64)> {
    Some((varint::read(input).ok()?, varint::read(input).ok()?))
}

fn read_block(
    body: &[u8],
    (offset, len): (u64, u64),
    budget: &mut usize,
    entries: &mut Vec<Entry>,
) -> Result<(), IndexError> {
    let fail = |reason| IndexError::Block(offset, reason);
    let stored = || {
        body.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(len).ok()?.checked_add(TRAILER_LEN)?)
    };
    let stored = stored().ok_or(fail("runs past the end of the file"))?;
    if !frame::is_sound(stored) {
        return Err(fail("has a wrong checksum"));
    }
    let (contents, trailer) = stored.split_at(stored.len() - TRAILER_LEN);
    let expanded;
    let block = match trailer[0] {
        0 => contents,
        1 => {
            let fits =
                snap::raw::decompress_len(contents).is_ok_and(|len| len <= contents.len().saturating_mul(32));
            expanded = fits
                .then(|| snap::raw::Decoder::new().decompress_vec(contents).ok())
                .flatten()
                .ok_or(fail(MALFORMED))?;
            &expanded
        }
        _ => return Err(fail("has an unknown compression")),
    };
    split_block(block, budget, entries).ok_or(fail(MALFORMED))
}

/// Each entry gives how much of its key is the one before it. A table of restart points ends the block.
fn split_block(block: &[u8], budget: &mut usize, entries: &mut Vec<Entry>) -> Option<()> {
    let (rest, restarts) = block.split_last_chunk()?;
    let table_len = (u32::from_le_bytes(*restarts) as usize).checked_mul(4)?;
    let (mut input, mut key) = (&rest[..rest.len().checked_sub(table_len)?], Vec::new());
    while !input.is_empty() {
        let mut length = || usize::try_from(varint::read(&mut input).ok()?).ok();
        let (shared, unshared, value_len) = (length()?, length()?, length()?);
        key = [key.get(..shared)?, input.split_off(..unshared)?].concat();
        let value = input.split_off(..value_len)?;
        *budget = budget.checked_sub(key.len() + value.len() + size_of::<Entry>())?;
        entries.push((key.clone(), value.to_vec()));
    }
    Some(())
}
