//! Counting in the server. Each function gives `None` where the sets must be fetched after all: if
//! that was asked for, a chunk is lost, the server refuses, or one step would hold it too long.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use cohortkit_core::{Answer, Estimate, Node, Query, Result, SetId, Shape};
use cohortkit_durable::{Name, Window};
use redis::FromRedisValue;

use crate::{
    Counting, Redis,
    client::{Command, Lua, Script},
};

static COUNT: Lua = Lua::new(|| Script::new(include_str!("lua/count.lua")));

/// The microseconds that one script may take.
const BUDGET: usize = 4000;

/// The most sketches in one `PFCOUNT`.
const MERGED: usize = 32;

/// A structure's name in the script, and the most microseconds that making or counting a chunk takes.
#[derive(Clone, Copy)]
pub struct Costs(&'static str, usize, usize);

pub const SETS: Costs = Costs("set", 60, 20);
pub const BITMAPS: Costs = Costs("bitmap", 8, 10);

/// The positions of the two sets that a node is made from, unless it is a stored set.
pub fn operands(node: &Node) -> Option<[usize; 2]> {
    match node {
        Node::Key(_) => None,
        Node::Union(a, b) | Node::Intersection(a, b) | Node::Difference(a, b) => {
            Some([a.index(), b.index()])
        }
    }
}

/// Each figure of a query as the overlap of two sets: the counts, then the cells row by row. `None`
/// unless the server is to count and the query is well formed and names no missing set.
fn figures(redis: &Redis, query: &Query, window: &Window) -> Option<(Vec<[SetId; 2]>, Shape)> {
    let (nodes, columns) = (query.nodes(), query.columns());
    let is_wanted = redis.counting == Counting::Server
        && query.keys().iter().all(|key| window.chunks_of(key).is_some());
    let shape = Shape::new(query.rows(), columns.len()).ok().filter(|_| is_wanted)?;
    let cells = query
        .rows()
        .iter()
        .flat_map(|row| columns[row.columns.clone()].iter().map(|&column| [row.set, column]));
    let figures = Vec::from_iter(query.counted().iter().map(|&set| [set, set]).chain(cells));
    let in_order = nodes
        .iter()
        .enumerate()
        .all(|(at, node)| operands(node).into_iter().flatten().all(|operand| operand < at));
    (in_order && figures.as_flattened().iter().all(|set| set.index() < nodes.len()))
        .then_some((figures, shape))
}

/// Replies, unless any is a refusal or nil.
fn replies<T: FromRedisValue>(redis: &Redis, commands: &[Command]) -> Result<Option<Vec<T>>> {
    let replies = redis.client.try_each(commands)?.into_iter();
    Ok(replies.map(|reply| Option::from_redis_value(reply.extract_error().ok()?).ok()?).collect())
}

/// For sets and bitmaps: scripts on one part at a time, whose counts add up.
pub fn exactly(
    redis: &Redis,
    query: &Query,
    window: &Window,
    costs: Costs,
) -> Result<Option<Answer>> {
    let Some((figures, shape)) = figures(redis, query, window) else { return Ok(None) };
    let mut parts = BTreeMap::<u64, HashMap<usize, Name>>::new();
    for (at, node) in query.nodes().iter().enumerate() {
        if let Node::Key(key) = node {
            for &chunk in window.chunks_of(key).unwrap_or_default() {
                parts.entry(chunk.part).or_default().insert(at, chunk);
            }
        }
    }
    let mut totals = vec![0; figures.len()];
    for (part, chunks) in parts {
        let Some(programs) = plan(query.nodes(), &chunks, &figures, costs) else { return Ok(None) };
        let temporary = redis.key(Name { path: "temporary", part });
        let command = |program: &Program| {
            let (stored, steps) = program.assemble();
            let keys = Vec::from_iter(stored.map(|node| redis.key(chunks[&node])));
            Command::script(&COUNT, &keys).arg(costs.0).arg(&temporary).arg(steps)
        };
        let commands = Vec::from_iter(programs.iter().map(command));
        let Some(counts) = replies::<Vec<u64>>(redis, &commands)? else { return Ok(None) };
        let counted = programs.iter().flat_map(|program| &program.counts);
        counted.zip(counts.concat()).for_each(|(&(figure, _), count)| totals[figure] += count);
    }
    let cells = totals.split_off(query.counted().len());
    let counts = totals.into_iter().map(Estimate::exact).collect();
    Ok(Some(query.answer(counts, shape.with_counts(cells))))
}

/// One script's work, with sets given by their nodes.
#[derive(Default)]
struct Program {
    stored: BTreeSet<usize>,
    /// Each with its operation and operands.
    made: BTreeMap<usize, (u8, [usize; 2])>,
    /// Each figure, and the sets whose overlap it is.
    counts: Vec<(usize, [usize; 2])>,
}

impl Program {
    /// Its stored sets, and its steps as the script reads them.
    fn assemble(&self) -> (impl Iterator<Item = usize>, Vec<u8>) {
        let positions: HashMap<usize, u16> =
            self.stored.iter().chain(self.made.keys()).copied().zip(1..).collect();
        let steps =
            self.made.values().copied().chain(self.counts.iter().map(|&(_, sets)| (4, sets)));
        let bytes = steps.flat_map(|(operation, sets)| {
            let [[a, b], [c, d]] = sets.map(|set| positions[&set].to_le_bytes());
            [operation, a, b, c, d]
        });
        (self.stored.iter().copied(), bytes.collect())
    }
}

fn plan(
    nodes: &[Node],
    chunks: &HashMap<usize, Name>,
    figures: &[[SetId; 2]],
    Costs(_, making, counting): Costs,
) -> Option<Vec<Program>> {
    // Most sets have no chunk in a given part. Each node is empty here, or equal to some node, which
    // is stored or is made by a step.
    let (mut same, mut steps) = (Vec::<Option<usize>>::new(), HashMap::new());
    for (at, node) in nodes.iter().enumerate() {
        let mut step =
            |operation, a, b| Some(at).inspect(|_| _ = steps.insert(at, (operation, [a, b])));
        same.push(
            match (node, operands(node).map_or([None; 2], |sets| sets.map(|set| same[set]))) {
                (Node::Key(_), _) => chunks.contains_key(&at).then_some(at),
                (Node::Union(..), [Some(a), Some(b)]) => step(1, a, b),
                (Node::Intersection(..), [Some(a), Some(b)]) => step(2, a, b),
                (Node::Difference(..), [Some(a), Some(b)]) => step(3, a, b),
                (Node::Union(..), [a, b]) => a.or(b),
                (Node::Difference(..), [a, _]) => a,
                (Node::Intersection(..), _) => None,
            },
        );
    }
    let (mut programs, mut program) = (Vec::new(), Program::default());
    let cost = |program: &Program| program.made.len() * making + program.counts.len() * counting;
    for (figure, sets) in figures.iter().enumerate() {
        let [Some(a), Some(b)] = sets.map(|set| same[set.index()]) else { continue };
        if cost(&program) > BUDGET && program.counts.len() > 1 {
            programs.push(std::mem::take(&mut program));
        }
        program.counts.push((figure, [a, b]));
        let mut needed = vec![a, b];
        while let Some(set) = needed.pop() {
            match steps.get(&set) {
                None => _ = program.stored.insert(set),
                Some(&step) if program.made.insert(set, step).is_none() => needed.extend(step.1),
                Some(_) => {}
            }
        }
        if program.made.len() * making > BUDGET * 3 / 2 {
            return None;
        }
    }
    programs.extend((!program.counts.is_empty()).then_some(program));
    Some(programs)
}

/// A reply of `PFCOUNT` with its interval: 2^14 registers have a standard error of 0.8125%, and the
/// reply is rounded to a whole number.
pub fn pfcount_estimate(count: f64) -> Estimate {
    Estimate::normal(count, (count * 0.008_125).max(0.5))
}

/// For HyperLogLogs: `PFCOUNT` of unions, and inclusion-exclusion.
pub fn by_unions(redis: &Redis, query: &Query, window: &Window) -> Result<Option<Answer>> {
    let Some((figures, shape)) = figures(redis, query, window) else { return Ok(None) };
    let mut unions = HashMap::<BTreeSet<String>, usize>::new();
    let mut union = |sets: &[SetId]| {
        let (mut keys, mut pending) = (BTreeSet::new(), sets.to_vec());
        for _ in 0..MERGED * 2 {
            match pending.pop().map(|set| &query.nodes()[set.index()]) {
                Some(Node::Key(key)) => {
                    keys.extend(window.chunks_of(key)?.iter().map(|&chunk| redis.key(chunk)))
                }
                Some(&Node::Union(a, b)) => pending.extend([a, b]),
                Some(_) => break,
                None => {
                    let next = unions.len();
                    return Some(*unions.entry(keys).or_insert(next));
                }
            }
        }
        None
    };
    // For each figure: two sets and their union, and whether it is the first less their overlap.
    let terms = figures.iter().map(|&[a, b]| {
        let (a, b, is_difference) = match query.nodes()[a.index()] {
            Node::Intersection(x, y) if a == b => (x, y, false),
            Node::Difference(x, y) if a == b => (x, y, true),
            _ => (a, b, false),
        };
        Some(([union(&[a])?, union(&[b])?, union(&[a, b])?], is_difference))
    });
    let Some(terms) = terms.collect::<Option<Vec<_>>>() else { return Ok(None) };

    let mut counts = vec![Estimate::exact(0); unions.len()];
    let asked = Vec::from_iter(
        unions.iter().filter_map(|(keys, &at)| Some((keys.first()?, keys.iter().skip(1), at))),
    );
    let commands = asked
        .iter()
        .map(|(first, others, _)| Command::new("PFCOUNT", (*first).clone()).args(others.clone()));
    let checks = window.chunks().iter().map(|&chunk| Command::new("EXISTS", redis.key(chunk)));
    let numbers = replies::<f64>(redis, &Vec::from_iter(commands.chain(checks)))?;
    let Some(numbers) = numbers.filter(|numbers| !numbers[asked.len()..].contains(&0.0)) else {
        return Ok(None);
    };
    for ((.., at), count) in asked.iter().zip(numbers) {
        counts[*at] = pfcount_estimate(count);
    }
    let mut estimates = Vec::from_iter(terms.into_iter().map(|(sets, is_difference)| {
        let [a, b, both] = sets.map(|at| counts[at]);
        let overlap = if sets[0] == sets[1] { a } else { Estimate::overlap(a, b, both) };
        if is_difference { a.minus(overlap) } else { overlap }
    }));
    let cells = estimates.split_off(query.counted().len());
    Ok(Some(query.answer(estimates, shape.with_estimates(cells))))
}
