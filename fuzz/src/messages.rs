//! The wire format, text and JSON. An input's first two bytes choose the message type.

use fastrand::Rng;
use tfproto_rs::messages::MESSAGES;
use tfproto_rs::text::{PrintOptions, Printer};
use tfproto_rs::wire::schema::{Kind, MessageInfo};
use tfproto_rs::wire::{Blob, Cell, encode};
use tfproto_rs::{json, reflect, text};

use crate::random;

fn typed(input: &[u8]) -> Option<(&'static MessageInfo, &[u8])> {
    let (choice, rest) = input.split_first_chunk()?;
    Some((MESSAGES[usize::from(u16::from_le_bytes(*choice)) % MESSAGES.len()], rest))
}

fn seed(rng: &mut Rng, spell: fn(&Cell) -> Option<Vec<u8>>) -> Vec<u8> {
    let info = MESSAGES[rng.usize(..MESSAGES.len())];
    [(info.id as u16).to_le_bytes().to_vec(), spell(&random::message(rng, info, 3)).unwrap_or_default()]
        .concat()
}

fn open_all(cell: &Cell) {
    for field in cell.info().fields {
        let Kind::Message(info) = field.value_kind() else { continue };
        let message = &mut *cell.borrow_mut();
        let values = message.field_mut(field.slot);
        (0..values.len()).for_each(|index| open_all(values.child_mut(index).unwrap().open(info)));
    }
}

fn to_text(cell: &Cell) -> Option<Vec<u8>> {
    let mut printer = Printer::new(PrintOptions { as_utf8: true, ..Default::default() }, None);
    printer.document(&*cell.borrow()).ok().map(|()| printer.finish())
}

fn to_json(cell: &Cell) -> Option<Vec<u8>> {
    json::print(&*cell.borrow(), json::PrintOptions { sort_keys: true, ..Default::default() }).ok()
}

/// Whatever the check accepts can be opened to the last field, and encodes to the same message.
pub fn wire(input: &[u8]) {
    let Some((info, bytes)) = typed(input) else { return };
    let parse = |bytes: &[u8]| Cell::parse(info, &Blob::copy(bytes).unwrap());
    let Ok(cell) = parse(bytes) else { return };
    let canonical = encode::deterministic(&*cell.borrow()).unwrap();
    let unopened = parse(&encode::to_vec(&*cell.borrow()).unwrap()).unwrap();
    open_all(&cell);
    let opened = parse(&encode::to_vec(&*cell.borrow()).unwrap()).unwrap();
    for copy in [unopened, opened, parse(&canonical).unwrap()] {
        assert_eq!(encode::deterministic(&*copy.borrow()).unwrap(), canonical);
        assert!(reflect::equal(&*copy.borrow(), &*cell.borrow()).unwrap());
    }
    let everything = PrintOptions { print_unknown_fields: true, ..Default::default() };
    for mut printer in [Printer::like_upb(), Printer::new(everything, None)] {
        assert!(printer.document(&*cell.borrow()).is_err() || str::from_utf8(&printer.finish()).is_ok());
    }
    assert!(to_json(&cell).is_none_or(|json| str::from_utf8(&json).is_ok()));
    reflect::discard_unknown(&cell).unwrap();
    assert_eq!(reflect::unknown_size(&*cell.borrow()), Ok(0));
}

pub fn wire_seed(rng: &mut Rng) -> Vec<u8> {
    seed(rng, |cell| encode::to_vec(&*cell.borrow()).ok())
}

/// Whatever parses prints as something that parses, and prints the same again.
fn settles(input: &[u8], parse: impl Fn(&str, &Cell) -> bool, print: fn(&Cell) -> Option<Vec<u8>>) {
    let Some((info, Ok(source))) = typed(input).map(|(info, bytes)| (info, str::from_utf8(bytes))) else {
        return;
    };
    let [first, second] = [Cell::new(info), Cell::new(info)];
    let Some(printed) = parse(source, &first).then(|| print(&first)).flatten() else { return };
    let printed = String::from_utf8(printed).unwrap();
    // An Any with an odd URL prints as the reference prints it, which no parser reads.
    if printed.contains('/') {
        return;
    }
    assert!(parse(&printed, &second), "{printed}");
    assert_eq!(print(&second).unwrap(), printed.as_bytes());
}

pub fn text(input: &[u8]) {
    let lenient = input.len().is_multiple_of(2);
    let (merge, allow_field_number, allow_unknown_field) = (lenient, lenient, lenient);
    let options = text::ParseOptions {
        merge,
        allow_field_number,
        allow_unknown_field,
        here_documents: true,
        max_depth: 90,
    };
    settles(input, |source, cell| text::parse(source, cell, options).is_ok(), to_text);
}

pub fn text_seed(rng: &mut Rng) -> Vec<u8> {
    seed(rng, to_text)
}

pub fn json(input: &[u8]) {
    let options = json::ParseOptions { ignore_unknown_fields: input.len().is_multiple_of(2), max_depth: 100 };
    settles(input, |source, cell| json::parse(source, cell, options).is_ok(), to_json);
}

pub fn json_seed(rng: &mut Rng) -> Vec<u8> {
    seed(rng, to_json)
}
