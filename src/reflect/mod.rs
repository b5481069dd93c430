//! Work on a message of any type, through its field table.

mod equality;
pub mod unknown;

pub use equality::equal;
use wire::schema::{Kind, MessageInfo};
use wire::{Cell, Limit, MAX_WALK_DEPTH, Message, ValueRef};

/// The value of a singular scalar field, or its default.
pub fn scalar(message: &dyn Message, slot: usize) -> ValueRef<'_> {
    let default = || message.info().fields[slot].default_value().expect("a scalar field");
    message.field(slot).get(0).unwrap_or_else(default)
}

/// The value of a singular string or bytes field.
pub fn bytes(message: &dyn Message, slot: usize) -> &[u8] {
    if let ValueRef::Bytes(bytes) = scalar(message, slot) { bytes } else { &[] }
}

/// The type that the last part of an `Any`'s URL names.
pub fn packed_type(type_url: &[u8]) -> Option<&'static MessageInfo> {
    let name = type_url.rsplit(|&byte| byte == b'/').next()?;
    messages::message_named(std::str::from_utf8(name).ok()?)
}

/// Removes the unknown fields of a whole tree.
pub fn discard_unknown(cell: &Cell) -> Result<(), Limit> {
    discard(&mut *cell.edit(), MAX_WALK_DEPTH).map(drop)
}

/// Returns whether anything changed. A child that loses nothing stays unopened.
fn discard(message: &mut dyn Message, depth_left: u32) -> Result<bool, Limit> {
    let mut changed = !message.unknown().is_empty();
    message.unknown_mut().clear();
    for field in message.info().fields {
        let Kind::Message(info) = field.value_kind() else { continue };
        let values = message.field_mut(field.slot);
        for index in 0..values.len() {
            let Some(child) = values.child_mut(index) else { continue };
            let cell = child.peek(info);
            if discard(&mut *cell.borrow_mut(), depth_left.checked_sub(1).ok_or(Limit::Depth)?)? {
                (*child, changed) = (wire::Child::Open(cell), true);
            }
        }
    }
    Ok(changed)
}

/// How many bytes of a whole tree are in fields that the schema does not know.
pub fn unknown_size(message: &dyn Message) -> Result<usize, Limit> {
    fn size(message: &dyn Message, depth_left: u32) -> Result<usize, Limit> {
        let mut total = message.unknown().len();
        for (field, values) in message.present() {
            let Kind::Message(info) = field.value_kind() else { continue };
            for value in values.values() {
                let ValueRef::Message(child) = value else { continue };
                let below = depth_left.checked_sub(1).ok_or(Limit::Depth)?;
                total += child.read(info, |child| size(child, below))?;
            }
        }
        Ok(total)
    }
    size(message, MAX_WALK_DEPTH)
}
