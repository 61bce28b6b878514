//! Walks JSON without building it. A vector pass lists the bytes that can end a string, so a string
//! costs the same whatever its length.
//!
//! The structure is checked in full. The insides of strings and numbers are checked only when used.

use std::ops::Range;

use fearless_simd::Level;

use crate::{
    chunks::{ends_line, first_line_end},
    error::{excerpt, excerpt_of_line},
    marks::mark,
    value::Value,
};

/// The most objects and lists that may be inside each other.
const MAX_DEPTH: usize = 128;

/// Follows the walk through a tree of the fields that it cares about. The record is node 0.
pub trait Visitor {
    /// The node for a field of `parent`, if it or anything inside it matters.
    fn child(&mut self, parent: usize, key: &[u8]) -> Option<usize>;
    fn value(&mut self, node: usize, token: Token);
}

/// A value's text.
#[derive(Clone, Default)]
pub struct Token {
    pub range: Range<usize>,
    pub has_escapes: bool,
}

impl Token {
    /// The content of a string.
    #[inline(always)]
    pub fn string<'a>(&self, text: &'a [u8]) -> Value<'a> {
        if self.has_escapes {
            return Value::Escaped(&text[self.range.clone()], unescape);
        }
        Value::Text(&text[self.range.start + 1..self.range.end - 1])
    }
}

fn unescape(string: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
    match serde_json::from_slice::<String>(string) {
        Ok(text) => *out = text.into_bytes(),
        Err(_) => return Err(format!("{} is not a valid JSON string", excerpt(string))),
    }
    Ok(())
}

/// What should have been at the walker's position.
#[derive(Clone, Copy)]
pub enum Expected {
    Record,
    Key,
    Colon,
    Value,
    Comma,
    Quote,
    Shallower,
}

pub struct Walker<'a> {
    text: &'a [u8],
    marks: std::slice::Iter<'a, u32>,
    /// Whether a record may go on past the end of a line.
    spans_lines: bool,
    pub position: usize,
    /// Room for a key that has escapes.
    key: Vec<u8>,
    /// Line breaks passed.
    pub lines: u32,
    /// Lists opened between records, less those closed.
    pub open_lists: i64,
}

impl<'a> Walker<'a> {
    pub fn new(text: &'a [u8], spans_lines: bool, buffer: &'a mut Vec<u32>) -> Self {
        let marks = mark(Level::new(), text, *b"\"\\\n\r", buffer).iter();
        Self { text, marks, spans_lines, position: 0, key: Vec::new(), lines: 0, open_lists: 0 }
    }

    /// Passes what may come between records, and says whether anything follows.
    #[inline(always)]
    pub fn seek_record(&mut self) -> bool {
        while let Some(&byte) = self.text.get(self.position) {
            match byte {
                b'\n' | b'\r' => self.lines += u32::from(ends_line(self.text, self.position)),
                b' ' | b'\t' | b',' => {}
                b'[' if self.spans_lines => self.open_lists += 1,
                b']' if self.spans_lines => self.open_lists -= 1,
                _ => return true,
            }
            self.position += 1;
        }
        false
    }

    #[inline(always)]
    pub fn record(&mut self, visitor: &mut impl Visitor) -> Result<(), Expected> {
        self.require(b'{', Expected::Record)?;
        self.fields(visitor, Some(0), 1)
    }

    /// Whether a fault here may be only that the text has run out.
    pub fn is_near_end(&self) -> bool {
        self.marks.len() == 0 || self.text.len() - self.position < "-Infinity".len()
    }

    /// Says what is wrong, and goes on to the next line.
    #[cold]
    pub fn abandon(&mut self, expected: Expected) -> String {
        let rest = &self.text[self.position..];
        self.position += first_line_end(rest);
        self.lines += 1;
        let expected = match expected {
            Expected::Shallower => return format!("the JSON is nested over {MAX_DEPTH} deep"),
            Expected::Record => "an object",
            Expected::Key => "a name in double quotes",
            Expected::Colon => "a colon",
            Expected::Value => "a value",
            Expected::Comma => "a comma or a closing bracket",
            Expected::Quote => "a string that ends on its line",
        };
        match &*excerpt_of_line(rest) {
            "" => format!("the JSON stops where it needs {expected}: is it cut short?"),
            found => format!("the JSON needs {expected}, but has: {found}"),
        }
    }

    /// The next byte that is not white space, or 0 at the end.
    #[inline(always)]
    fn peek(&mut self) -> u8 {
        loop {
            match self.text.get(self.position).copied().unwrap_or(0) {
                byte @ b'!'.. => return byte,
                b' ' | b'\t' => {}
                b'\n' | b'\r' if self.spans_lines => {
                    self.lines += u32::from(ends_line(self.text, self.position));
                }
                byte => return byte,
            }
            self.position += 1;
        }
    }

    #[inline(always)]
    fn take(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == byte;
        if is_next {
            self.position += 1;
        }
        is_next
    }

    #[inline(always)]
    fn require(&mut self, byte: u8, expected: Expected) -> Result<(), Expected> {
        if self.take(byte) { Ok(()) } else { Err(expected) }
    }

    /// The rest of an object, after its opening brace.
    #[inline(always)]
    fn fields(
        &mut self,
        visitor: &mut impl Visitor,
        node: Option<usize>,
        depth: usize,
    ) -> Result<(), Expected> {
        if self.take(b'}') {
            return Ok(());
        }
        loop {
            if self.peek() != b'"' {
                return Err(Expected::Key);
            }
            let key = self.string()?;
            self.require(b':', Expected::Colon)?;
            let child = match node {
                Some(node) if let Ok(key) = key.string(self.text).text(&mut self.key) => {
                    visitor.child(node, key)
                }
                _ => None,
            };
            let token = self.value(visitor, child, depth)?;
            if let Some(child) = child {
                visitor.value(child, token);
            }
            if !self.take(b',') {
                return self.require(b'}', Expected::Comma);
            }
        }
    }

    #[inline(always)]
    fn value(
        &mut self,
        visitor: &mut impl Visitor,
        node: Option<usize>,
        depth: usize,
    ) -> Result<Token, Expected> {
        let (first, start) = (self.peek(), self.position);
        match first {
            b'"' => return self.string(),
            b'{' | b'[' => self.container(visitor, node, depth + 1)?,
            _ => self.scalar()?,
        }
        Ok(Token { range: start..self.position, has_escapes: false })
    }

    #[inline(never)]
    fn container(
        &mut self,
        visitor: &mut impl Visitor,
        node: Option<usize>,
        depth: usize,
    ) -> Result<(), Expected> {
        if depth > MAX_DEPTH {
            return Err(Expected::Shallower);
        }
        if self.take(b'{') {
            return self.fields(visitor, node, depth);
        }
        self.position += 1;
        if self.take(b']') {
            return Ok(());
        }
        loop {
            self.value(visitor, None, depth)?;
            if !self.take(b',') {
                return self.require(b']', Expected::Comma);
            }
        }
    }

    /// A number or a word, with those that Python writes for floats.
    #[inline(always)]
    fn scalar(&mut self) -> Result<(), Expected> {
        const WORDS: [&[u8]; 6] = [b"null", b"true", b"false", b"NaN", b"Infinity", b"-Infinity"];
        let rest = &self.text[self.position..];
        self.position += match rest {
            [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => {
                let is_numeric =
                    |byte: &&u8| matches!(byte, b'0'..=b'9' | b'.' | b'-' | b'+' | b'e' | b'E');
                rest.iter().take_while(is_numeric).count()
            }
            _ => WORDS.iter().find(|word| rest.starts_with(word)).ok_or(Expected::Value)?.len(),
        };
        Ok(())
    }

    /// The string whose opening quote is next.
    #[inline(always)]
    fn string(&mut self) -> Result<Token, Expected> {
        let start = self.position;
        while self.marks.next().is_some_and(|&mark| (mark as usize) < start) {}
        let (mut has_escapes, mut escaped) = (false, start);
        loop {
            let mark = *self.marks.next().ok_or(Expected::Quote)? as usize;
            match self.text[mark] {
                b'"' if mark != escaped => {
                    self.position = mark + 1;
                    return Ok(Token { range: start..mark + 1, has_escapes });
                }
                b'\n' | b'\r' => return Err(Expected::Quote),
                b'\\' if mark != escaped => (has_escapes, escaped) = (true, mark + 1),
                _ => {}
            }
        }
    }
}

/// The position after the last outermost object, wherever the lines break.
pub fn last_record_end(text: &[u8], marks: &mut Vec<u32>) -> Option<usize> {
    let (mut end, mut depth, mut in_string, mut escaped) = (None, 0_usize, false, usize::MAX);
    for &mark in mark(Level::new(), text, *b"\"\\{}", marks) {
        let mark = mark as usize;
        match text[mark] {
            _ if mark == escaped => {}
            b'"' => in_string = !in_string,
            b'\\' => escaped = mark + 1,
            _ if in_string => {}
            b'{' => depth += 1,
            _ if depth > 1 => depth -= 1,
            _ => (end, depth) = (Some(mark + 1), 0),
        }
    }
    end
}
