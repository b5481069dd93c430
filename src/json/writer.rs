//! JSON laid out as Python's `json.dumps` lays it out.

use std::io::Write;

use crate::text::write_spaces;

pub struct Writer {
    pub out: Vec<u8>,
    /// Spaces for each level, or `None` for one line.
    indent: Option<usize>,
    ensure_ascii: bool,
    level: usize,
    /// Whether the innermost open object or array has no item yet.
    empty: bool,
}

impl Writer {
    pub fn new(indent: Option<usize>, ensure_ascii: bool) -> Self {
        Self { out: Vec::new(), indent, ensure_ascii, level: 0, empty: true }
    }

    #[inline(always)]
    pub fn put(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    #[inline]
    pub fn open(&mut self, bracket: u8) {
        self.out.push(bracket);
        (self.level, self.empty) = (self.level + 1, true);
    }

    #[inline]
    pub fn close(&mut self, bracket: u8) {
        self.level -= 1;
        if !std::mem::take(&mut self.empty) {
            self.new_line();
        }
        self.out.push(bracket);
    }

    /// Starts an element or a member.
    #[inline]
    pub fn item(&mut self) {
        if !std::mem::take(&mut self.empty) {
            if self.indent.is_some() { self.put(",") } else { self.put(", ") }
        }
        self.new_line();
    }

    /// Starts a member whose name needs no escapes.
    #[inline]
    pub fn member(&mut self, name: &str) {
        self.item();
        self.put("\"");
        self.put(name);
        self.put("\": ");
    }

    #[inline(always)]
    fn new_line(&mut self) {
        if let Some(indent) = self.indent {
            self.out.push(b'\n');
            write_spaces(indent * self.level, &mut self.out);
        }
    }

    pub fn string(&mut self, bytes: &[u8]) -> Result<(), std::str::Utf8Error> {
        self.put("\"");
        if bytes.iter().fold(true, |plain, &byte| {
            plain & (b' '..0x7f).contains(&byte) & (byte != b'"') & (byte != b'\\')
        }) {
            self.out.extend_from_slice(bytes);
        } else {
            str::from_utf8(bytes)?.chars().for_each(|character| self.character(character));
        }
        self.put("\"");
        Ok(())
    }

    fn character(&mut self, character: char) {
        match character {
            '"' => self.put("\\\""),
            '\\' => self.put("\\\\"),
            '\n' => self.put("\\n"),
            '\r' => self.put("\\r"),
            '\t' => self.put("\\t"),
            '\x08' => self.put("\\b"),
            '\x0c' => self.put("\\f"),
            _ if character < ' ' || (self.ensure_ascii && character > '~') => {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    write!(self.out, "\\u{unit:04x}").expect("a Vec takes any write");
                }
            }
            _ => self.put(character.encode_utf8(&mut [0; 4])),
        }
    }
}
