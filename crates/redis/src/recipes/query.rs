//! Answers a query with a recipe's commands. The server does all the counting.
//!
//! The query's sets are visited in order. A set that is made from others goes into a temporary key,
//! each count is asked for as soon as its sets exist, and a temporary key is deleted after its last
//! use. The commands are then sent in pipelines.

use std::{
    borrow::Cow,
    collections::{BTreeSet, HashMap},
};

use cohortkit_bitmap::Bitmap;
use cohortkit_core::{Answer, Cohort, Error, Estimate, Node, Operation, Query, Result, Shape};
use cohortkit_hll::Hll;

use super::{
    Recipe,
    store::{PlainKey, RecipeStore},
};
use crate::{
    client::Command,
    counting::{operands, pfcount_estimate},
};

/// The most bytes of keys that one pipeline reads. The server replies only after it has run many
/// commands, so a pipeline of large sets could otherwise outlast the client's timeout.
const PIPELINE_BYTES: usize = 128 << 20;

/// One number to ask the server for. Sets are given by their positions in [`Query::nodes`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Count {
    Size(usize),
    /// The size of two sets' intersection, or for HyperLogLogs, of their union.
    Pair(usize, usize),
}

impl Count {
    fn sets(self) -> [usize; 2] {
        match self {
            Self::Size(set) => [set, set],
            Self::Pair(a, b) => [a, b],
        }
    }
}

/// One number of the answer, which is worked out from counts.
#[derive(Clone, Copy)]
enum Figure {
    /// A set that it depends on is missing.
    Missing,
    Size(usize),
    Overlap(usize, usize),
    /// The members of the first set that the second lacks.
    Remainder(usize, usize),
}

impl Figure {
    /// The counts that [`estimate`](Self::estimate) reads.
    fn counts(self, recipe: Recipe) -> Vec<Count> {
        match self {
            Self::Missing => Vec::new(),
            Self::Size(set) => vec![Count::Size(set)],
            Self::Overlap(a, b) | Self::Remainder(a, b) if recipe == Recipe::HyperLogLog => {
                vec![Count::Size(a), Count::Size(b), Count::Pair(a, b)]
            }
            Self::Overlap(a, b) => vec![Count::Pair(a, b)],
            Self::Remainder(a, b) => vec![Count::Size(a), Count::Pair(a, b)],
        }
    }

    /// A missing figure is 0 here, and is hidden later.
    fn estimate(self, recipe: Recipe, replies: &HashMap<Count, u64>) -> Estimate {
        let read = |count: Count| match recipe {
            Recipe::HyperLogLog => pfcount_estimate(replies[&count] as f64),
            Recipe::Set | Recipe::Bitmap => Estimate::exact(replies[&count]),
        };
        let size = |set| read(Count::Size(set));
        let overlap = |a, b| match recipe {
            Recipe::HyperLogLog => Estimate::overlap(size(a), size(b), read(Count::Pair(a, b))),
            Recipe::Set | Recipe::Bitmap => read(Count::Pair(a, b)),
        };
        match self {
            Self::Missing => Estimate::exact(0),
            Self::Size(set) => size(set),
            Self::Overlap(a, b) => overlap(a, b),
            Self::Remainder(a, b) => size(a).minus(overlap(a, b)),
        }
    }
}

pub fn answer(store: &RecipeStore, query: &Query) -> Result<Answer> {
    let shape = Shape::new(query.rows(), query.columns().len())?;
    let is_present = find_present(store, query)?;
    let figures = list_figures(query, &is_present);
    let counts = figures.iter().flat_map(|figure| figure.counts(store.recipe)).collect();
    let replies = Plan::new(store, query.nodes(), &counts)?.run()?;

    let mut estimates: Vec<Estimate> =
        figures.iter().map(|figure| figure.estimate(store.recipe, &replies)).collect();
    let cells = estimates.split_off(query.counted().len());
    let matrix = match store.recipe {
        Recipe::HyperLogLog => shape.with_estimates(cells),
        Recipe::Set | Recipe::Bitmap => {
            shape.with_counts(cells.iter().map(|cell| cell.value as u64).collect())
        }
    };
    let answer = query.answer(estimates, matrix);
    if !is_present.contains(&false) {
        return Ok(answer);
    }
    let zeros = match store.recipe {
        Recipe::HyperLogLog => answer_for_nobody::<Hll>(store, query)?,
        Recipe::Set | Recipe::Bitmap => answer_for_nobody::<Bitmap>(store, query)?,
    };
    Ok(answer.and(zeros))
}

/// The answer if every set that is present were empty. Adding it to another answer changes no
/// number, and hides the figures that depend on a missing set.
fn answer_for_nobody<C: Cohort + Default>(store: &RecipeStore, query: &Query) -> Result<Answer> {
    query.evaluate::<C>(|key| Ok(store.find(key).map(|_| Cow::Owned(C::default()))))
}

/// For each of the query's sets, whether it depends on no missing one.
fn find_present(store: &RecipeStore, query: &Query) -> Result<Vec<bool>> {
    let foreign = || Error::Invalid("the query names a set from another query".into());
    let mut is_present: Vec<bool> = Vec::new();
    for node in query.nodes() {
        let mut present = !matches!(node, Node::Key(key) if store.find(key).is_none());
        for operand in operands(node).into_iter().flatten() {
            present &= is_present.get(operand).ok_or_else(foreign)?;
        }
        is_present.push(present);
    }
    let rows = query.rows().iter().map(|row| &row.set);
    let mut named = rows.chain(query.columns()).chain(query.counted());
    if named.any(|set| set.index() >= is_present.len()) {
        return Err(foreign());
    }
    Ok(is_present)
}

/// The query's counts, then its cells row by row.
fn list_figures(query: &Query, is_present: &[bool]) -> Vec<Figure> {
    let mut figures = Vec::new();
    for set in query.counted().iter().map(|set| set.index()) {
        // An intersection or a difference can be counted without building it.
        figures.push(match query.nodes()[set] {
            _ if !is_present[set] => Figure::Missing,
            Node::Intersection(a, b) => Figure::Overlap(a.index(), b.index()),
            Node::Difference(a, b) => Figure::Remainder(a.index(), b.index()),
            Node::Key(_) | Node::Union(..) => Figure::Size(set),
        });
    }
    for row in query.rows() {
        for column in &query.columns()[row.columns.clone()] {
            let sets = [row.set.index(), column.index()];
            figures.push(match sets {
                [a, b] if !is_present[a] || !is_present[b] => Figure::Missing,
                [a, b] if a == b => Figure::Size(a),
                [a, b] => Figure::Overlap(a, b),
            });
        }
    }
    figures
}

/// Commands that are sent together.
#[derive(Default)]
struct Pipeline {
    commands: Vec<Command>,
    /// The counts that some of the commands reply with, each after its command's position.
    counts: Vec<(usize, Count)>,
    /// An upper bound on the bytes of the keys that the commands read.
    bytes_read: usize,
}

/// All the commands for one query.
struct Plan<'a> {
    store: &'a RecipeStore,
    full_pipelines: Vec<Pipeline>,
    pipeline: Pipeline,
    /// The key of each set that exists at this point of the plan.
    keys: HashMap<usize, PlainKey>,
    /// Every temporary key that the plan uses.
    temporaries: Vec<String>,
    /// Those of them that hold nothing at this point, and can be used again.
    unused: Vec<String>,
}

impl<'a> Plan<'a> {
    /// Plans these counts, none of which may depend on a missing set.
    fn new(store: &'a RecipeStore, nodes: &[Node], counts: &BTreeSet<Count>) -> Result<Self> {
        // Step n provides set n, and then asks for the counts that were waiting for it.
        let mut counts_at = vec![Vec::new(); nodes.len()];
        let mut last_use: Vec<Option<usize>> = vec![None; nodes.len()];
        for &count in counts {
            let [a, b] = count.sets();
            let step = a.max(b);
            counts_at[step].push(count);
            for set in [a, b] {
                last_use[set] = last_use[set].max(Some(step));
            }
        }
        let mut released_at = vec![Vec::new(); nodes.len()];
        for (set, node) in nodes.iter().enumerate().rev() {
            let Some(step) = last_use[set] else { continue };
            released_at[step].push(set);
            for operand in operands(node).into_iter().flatten() {
                last_use[operand] = last_use[operand].max(Some(set));
            }
        }

        let mut plan = Self {
            store,
            full_pipelines: Vec::new(),
            pipeline: Pipeline::default(),
            keys: HashMap::new(),
            temporaries: Vec::new(),
            unused: Vec::new(),
        };
        for (step, node) in nodes.iter().enumerate() {
            if last_use[step].is_none() {
                continue;
            }
            plan.provide(step, node)?;
            for &count in &counts_at[step] {
                plan.count(count);
            }
            for &set in &released_at[step] {
                if operands(&nodes[set]).is_some() {
                    plan.delete_temporary(plan.keys[&set].name.clone());
                }
            }
        }
        Ok(plan)
    }

    /// Finds the key of a stored set, or builds any other set in a temporary key.
    fn provide(&mut self, set: usize, node: &Node) -> Result<()> {
        let key = match node {
            Node::Key(key) => self.store.find(key),
            Node::Union(a, b) | Node::Intersection(a, b) | Node::Difference(a, b) => {
                Some(self.build(node, a.index(), b.index())?)
            }
        };
        self.keys.extend(key.map(|key| (set, key)));
        Ok(())
    }

    /// Applies a node's operation to two sets, and returns the temporary key of the result.
    fn build(&mut self, node: &Node, a: usize, b: usize) -> Result<PlainKey> {
        let recipe = self.store.recipe;
        let first = self.keys[&a].clone();
        let second = self.keys[&b].clone();
        let name = self.take_temporary();
        let store = |words| Command::new(words, name.clone()).arg(&first.name).arg(&second.name);
        let commands = match (node, recipe) {
            (Node::Union(..), _) => vec![recipe.union(&name, &first.name, &second.name)],
            (Node::Intersection(..), Recipe::Set) => vec![store("SINTERSTORE")],
            (Node::Intersection(..), Recipe::Bitmap) => vec![store("BITOP AND")],
            (Node::Intersection(..), Recipe::HyperLogLog) => {
                return recipe.capabilities().refuse(Operation::Intersection);
            }
            (_, Recipe::Set) => vec![store("SDIFFSTORE")],
            // `A AND NOT B` would lose the members past B's end, so this is `(A AND B) XOR A`.
            (_, Recipe::Bitmap) => {
                let invert = Command::new("BITOP XOR", name.clone()).arg(&name).arg(&first.name);
                vec![store("BITOP AND"), invert]
            }
            (_, Recipe::HyperLogLog) => return recipe.capabilities().refuse(Operation::Difference),
        };
        let length = match (node, recipe) {
            (Node::Intersection(..) | Node::Difference(..), Recipe::Set) => first.length,
            _ => self.store.union_length(&first, &second),
        };
        self.make_room_to_read([a, b]);
        let growth = self.store.bytes(length);
        self.pipeline.commands.extend(commands.into_iter().map(|command| command.writing(growth)));
        Ok(PlainKey { name, length })
    }

    fn count(&mut self, count: Count) {
        self.make_room_to_read(count.sets());
        let [first, second] = count.sets().map(|set| self.keys[&set].clone());
        let mut temporary = None;
        let command = match (count, self.store.recipe) {
            (Count::Size(_), Recipe::Set) => Command::new("SCARD", first.name),
            (Count::Size(_), Recipe::Bitmap) => Command::new("BITCOUNT", first.name),
            (Count::Size(_), Recipe::HyperLogLog) => Command::new("PFCOUNT", first.name),
            (Count::Pair(..), Recipe::Set) => {
                Command::new("SINTERCARD 2", first.name).arg(second.name)
            }
            (Count::Pair(..), Recipe::HyperLogLog) => {
                Command::new("PFCOUNT", first.name).arg(second.name)
            }
            (Count::Pair(..), Recipe::Bitmap) => {
                let both = temporary.insert(self.take_temporary());
                let growth = self.store.bytes(self.store.union_length(&first, &second));
                let and = Command::new("BITOP AND", both.clone()).args([first.name, second.name]);
                self.pipeline.commands.push(and.writing(growth));
                Command::new("BITCOUNT", both.clone())
            }
        };
        self.pipeline.counts.push((self.pipeline.commands.len(), count));
        self.pipeline.commands.push(command);
        if let Some(name) = temporary {
            self.delete_temporary(name);
        }
    }

    /// Starts a new pipeline if the current one has read enough, and counts these sets against it.
    fn make_room_to_read(&mut self, sets: [usize; 2]) {
        if self.pipeline.bytes_read >= PIPELINE_BYTES {
            self.full_pipelines.push(std::mem::take(&mut self.pipeline));
        }
        for set in sets {
            self.pipeline.bytes_read += self.store.bytes(self.keys[&set].length);
        }
    }

    /// Names are reused, so that the memory guard reserves room only for keys that exist together.
    fn take_temporary(&mut self) -> String {
        if let Some(name) = self.unused.pop() {
            return name;
        }
        let name = self.store.empty_key(&format!("temporary:{}", self.temporaries.len())).name;
        self.temporaries.push(name.clone());
        name
    }

    fn delete_temporary(&mut self, name: String) {
        self.pipeline.commands.push(Command::new("DEL", name.clone()));
        self.unused.push(name);
    }

    /// Sends the commands, and gives the reply to each count.
    fn run(self) -> Result<HashMap<Count, u64>> {
        let redis = &self.store.redis;
        let mut counts = HashMap::new();
        for pipeline in self.full_pipelines.into_iter().chain([self.pipeline]) {
            let replies = redis.query::<redis::Value>(pipeline.commands).inspect_err(|_| {
                // If this fails too, the keys go when the scratch namespace is emptied.
                let delete = |name: &String| Command::new("DEL", name.clone());
                _ = redis.query::<()>(self.temporaries.iter().map(delete));
            })?;
            for (position, count) in pipeline.counts {
                let number = redis::from_redis_value_ref(&replies[position]);
                counts.insert(count, number.map_err(|cause| redis.client.error(cause))?);
            }
        }
        Ok(counts)
    }
}
