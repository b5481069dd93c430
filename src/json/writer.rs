//! JSON laid out as Python's `json.dumps` lays it out.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::text::{write_short, write_spaces};

pub struct Writer {
    pub out: Vec<u8>,
    /// Spaces for each level, or `None` for one line.
    indent: Option<usize>,
    ensure_ascii: bool,
    pub level: usize,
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
        write_short(name.as_bytes(), &mut self.out);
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
            write_short(bytes, &mut self.out);
        } else {
            str::from_utf8(bytes)?.chars().for_each(|character| self.character(character));
        }
        self.put("\"");
        Ok(())
    }

    pub fn base64(&mut self, bytes: &[u8]) {
        let start = self.out.len() + 1;
        self.out.resize(start + bytes.len().div_ceil(3) * 4 + 1, b'"');
        BASE64_STANDARD.encode_slice(bytes, &mut self.out[start..]).expect("there is room");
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
