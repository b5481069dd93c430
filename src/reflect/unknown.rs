//! Fields read with no schema.

use wire::scan::{self, Fault, MAX_INPUT_DEPTH, Tag};
use wire::varint;

#[derive(Debug, PartialEq, Eq)]
pub enum Raw<'a> {
    /// A varint or a fixed-size number.
    Number(u64),
    Bytes(&'a [u8]),
    Group(Vec<(Tag, Raw<'a>)>),
}

/// Splits a message into its fields. Field number 0 passes, as it does in the reference's text format.
pub fn split(mut input: &[u8]) -> Result<Vec<(Tag, Raw<'_>)>, Fault> {
    until(None, &mut input, MAX_INPUT_DEPTH)
}

fn until<'a>(end: Option<Tag>, input: &mut &'a [u8], depth_left: u32) -> Result<Vec<(Tag, Raw<'a>)>, Fault> {
    let mut fields = Vec::new();
    while end.is_some() || !input.is_empty() {
        let tag = scan::tag(input)?;
        let value = match (plain_value(tag, input)?, tag.wire_type()) {
            (Some(value), _) => value,
            (_, scan::START_GROUP) => {
                let below = depth_left.checked_sub(1).ok_or(Fault::TooDeep)?;
                Raw::Group(until(Some(Tag::new(tag.number(), scan::END_GROUP)), input, below)?)
            }
            (_, scan::END_GROUP) if Some(tag) == end || (end.is_none() && input.is_empty()) => break,
            _ => return Err(Fault::WireType),
        };
        fields.push((tag, value));
    }
    Ok(fields)
}

/// The fields of a checked message, without its groups and without allocating.
pub struct TopLevel<'a>(pub &'a [u8]);

impl<'a> Iterator for TopLevel<'a> {
    type Item = (Tag, Raw<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        while !self.0.is_empty() {
            let tag = scan::tag(&mut self.0).ok()?;
            match plain_value(tag, &mut self.0).ok()? {
                Some(value) => return Some((tag, value)),
                None => self.0 = after_group(tag, self.0)?,
            }
        }
        None
    }
}

/// Takes `input` by value so that the caller's stays in registers.
#[cold]
fn after_group(tag: Tag, mut input: &[u8]) -> Option<&[u8]> {
    scan::skip(tag, &mut input, MAX_INPUT_DEPTH).ok().map(|()| input)
}

/// Takes the value after `tag`, if that is a number or bytes.
#[inline(always)]
fn plain_value<'a>(tag: Tag, input: &mut &'a [u8]) -> Result<Option<Raw<'a>>, Fault> {
    Ok(Some(match tag.wire_type() {
        scan::VARINT => Raw::Number(varint::read(input)?),
        scan::FIXED64 => Raw::Number(u64::from_le_bytes(scan::fixed(input)?)),
        scan::FIXED32 => Raw::Number(u32::from_le_bytes(scan::fixed(input)?).into()),
        scan::DELIMITED => Raw::Bytes(scan::delimited(input)?),
        _ => return Ok(None),
    }))
}

/// As upb compares them: only the order within one tag counts, and not how a varint is spelt.
pub fn equal(left: &[u8], right: &[u8]) -> bool {
    fn sort(fields: &mut [(Tag, Raw)]) {
        fields.sort_by_key(|field| field.0);
        for field in fields {
            if let Raw::Group(inner) = &mut field.1 {
                sort(inner);
            }
        }
    }
    let sorted = |bytes| {
        let mut fields = split(bytes).ok()?;
        sort(&mut fields);
        Some(fields)
    };
    left == right || sorted(left).is_some_and(|left| Some(left) == sorted(right))
}
