//! The two visitors: one learns which fields the first records have, and one picks out the wanted.

use std::collections::HashMap;

use super::walker::{Token, Visitor};
use crate::{columns::Columns, value::Value};

/// Past these a sample notes no more, for objects whose keys are data. Such a field can still be named.
const MAX_SAMPLED_FIELDS: usize = 10_000;
const MAX_SAMPLED_PATH_BYTES: usize = 256;

/// The keys that lead to a field. One may hold a dot.
type Path = Vec<String>;

/// Every field that it has been shown. Node `n` is at position `n - 1`.
#[derive(Default)]
pub struct Sample {
    /// Each path, and whether there are fields inside it.
    fields: Vec<(Path, bool)>,
    nodes: HashMap<(usize, Vec<u8>), usize>,
}

impl Sample {
    /// The innermost fields, in order of appearance.
    pub fn paths(self) -> Vec<Path> {
        self.fields.into_iter().filter(|(_, is_object)| !is_object).map(|(path, _)| path).collect()
    }
}

impl Visitor for Sample {
    fn child(&mut self, parent: usize, key: &[u8]) -> Option<usize> {
        let edge = (parent, key.to_vec());
        if let Some(&node) = self.nodes.get(&edge) {
            return Some(node);
        }
        let mut path = parent.checked_sub(1).map_or_else(Path::new, |parent| {
            self.fields[parent].1 = true;
            self.fields[parent].0.clone()
        });
        path.push(str::from_utf8(key).ok()?.into());
        let bytes: usize = path.iter().map(|key| key.len() + 1).sum();
        (self.fields.len() < MAX_SAMPLED_FIELDS && bytes <= MAX_SAMPLED_PATH_BYTES).then(|| {
            self.fields.push((path, false));
            *self.nodes.entry(edge).or_insert(self.fields.len())
        })
    }

    fn value(&mut self, _: usize, _: Token) {}
}

/// The wanted fields of one record at a time.
#[derive(Clone)]
pub struct Picker {
    nodes: Vec<Node>,
    /// Each column's node, or 0 if it is not wanted.
    of_column: Vec<usize>,
}

#[derive(Clone, Default)]
struct Node {
    children: Vec<(Box<[u8]>, usize)>,
    token: Token,
    was_seen: bool,
}

impl Picker {
    /// `paths` are those of the sample, which come first among the columns.
    pub fn new(columns: &Columns, paths: &[Path]) -> Self {
        let mut picker =
            Self { nodes: vec![Node::default()], of_column: vec![0; columns.names.len()] };
        for column in columns.used() {
            let dotted = || columns.names[column].split('.').map(String::from).collect();
            let path = paths.get(column).cloned().unwrap_or_else(dotted);
            picker.of_column[column] = picker.add_path(&path);
        }
        picker
    }

    /// Picks out one field, as column 0.
    pub fn of_path(path: &[String]) -> Self {
        let mut picker = Self { nodes: vec![Node::default()], of_column: vec![0] };
        picker.of_column[0] = picker.add_path(path);
        picker
    }

    fn add_path(&mut self, path: &[String]) -> usize {
        path.iter().fold(0, |parent, key| self.add(parent, key.as_bytes()))
    }

    fn add(&mut self, parent: usize, key: &[u8]) -> usize {
        self.child(parent, key).unwrap_or_else(|| {
            let node = self.nodes.len();
            self.nodes.push(Node::default());
            self.nodes[parent].children.push((key.into(), node));
            node
        })
    }

    /// Forgets the last record's values.
    #[inline(always)]
    pub fn clear(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.token.range = 0..0);
    }

    /// Whether any record has had this column.
    pub fn has_seen(&self, column: usize) -> bool {
        self.nodes[self.of_column[column]].was_seen
    }

    /// A number stays text, so it keeps every digit.
    #[inline(always)]
    pub fn get<'a>(&self, text: &'a [u8], column: usize) -> Value<'a> {
        let token = &self.nodes[self.of_column[column]].token;
        let written = &text[token.range.clone()];
        match written.first() {
            Some(b'"') => token.string(text),
            None | Some(b'n' | b'N') => Value::NULL,
            Some(b'{' | b'[') => Value::Json(written),
            Some(_) => Value::Text(written),
        }
    }
}

/// Keys are short, and a call to `memcmp` would cost more than comparing them does.
#[inline(always)]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        len if len != b.len() => false,
        4..=8 => a.first_chunk::<4>() == b.first_chunk() && a.last_chunk::<4>() == b.last_chunk(),
        9..=16 => a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk(),
        _ => a == b,
    }
}

impl Visitor for Picker {
    #[inline(always)]
    fn child(&mut self, parent: usize, key: &[u8]) -> Option<usize> {
        self.nodes[parent]
            .children
            .iter()
            .find(|(name, _)| is_same(name, key))
            .map(|&(_, node)| node)
    }

    #[inline(always)]
    fn value(&mut self, node: usize, token: Token) {
        let node = &mut self.nodes[node];
        (node.token, node.was_seen) = (token, true);
    }
}
