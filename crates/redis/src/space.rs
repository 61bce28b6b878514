use std::collections::BTreeMap;

use cohortkit_core::Result;
use cohortkit_durable::{Journal, Name, Space, Swap};
use redis::Value;

use crate::{
    Redis,
    client::{Command, Lua, Script},
};

static SWAP: Lua = Lua::new(|| Script::new(include_str!("lua/swap.lua")));

impl Redis {
    /// Strings, fetched up to `together` to a command where they share a part.
    pub(crate) fn strings(&self, names: &[Name], together: usize) -> Result<Vec<Option<Vec<u8>>>> {
        let mut parts = BTreeMap::<u64, Vec<usize>>::new();
        (0..names.len()).for_each(|at| parts.entry(names[at].part).or_default().push(at));
        let groups = parts.values().flat_map(|positions| positions.chunks(together));
        let groups = Vec::from_iter(groups.filter(|group| group.len() > 1));
        let key = |&position: &usize| self.key(names[position]);
        let commands = groups
            .iter()
            .map(|group| Command::new("MGET", key(&group[0])).args(group[1..].iter().map(key)));

        let mut values = vec![None; names.len()];
        for (group, reply) in groups.iter().zip(self.client.try_each(&Vec::from_iter(commands))?) {
            for (&position, value) in group.iter().zip(reply.into_sequence().unwrap_or_default()) {
                if let Value::BulkString(bytes) = value {
                    values[position] = Some(bytes);
                }
            }
        }
        // MGET takes a key of another type for an absent one, and fails while its slot is moving.
        let rest = Vec::from_iter((0..names.len()).filter(|&position| values[position].is_none()));
        let fetched = self.query(rest.iter().map(|position| Command::new("GET", key(position))))?;
        rest.into_iter().zip(fetched).for_each(|(position, value)| values[position] = value);
        Ok(values)
    }

    /// The keys that match a glob, on every node. With `first_only`, it stops once it has any.
    pub(crate) fn scan(&self, glob: &str, first_only: bool) -> Result<Vec<String>> {
        self.client.require_every_node()?;
        let mut cursors =
            Vec::from_iter(self.client.primaries().into_iter().map(|node| (node, 0_u64)));
        let mut keys = Vec::new();
        while !cursors.is_empty() && (keys.is_empty() || !first_only) {
            let step = |(node, cursor): &_| {
                Command::on(node, "SCAN").arg(cursor).args(["MATCH", glob, "COUNT", "2000"])
            };
            let pages: Vec<(u64, Vec<Vec<u8>>)> = self.query(cursors.iter().map(step))?;
            for ((_, cursor), (next, page)) in cursors.iter_mut().zip(pages) {
                *cursor = next;
                keys.extend(page.into_iter().filter_map(|key| String::from_utf8(key).ok()));
            }
            cursors.retain(|&(_, cursor)| cursor != 0);
        }
        keys.sort();
        keys.dedup();
        Ok(keys)
    }
}

impl Space for Redis {
    fn describe(&self) -> String {
        format!("{} ({}*)", self.client.name, self.prefix)
    }

    fn get(&self, names: &[Name]) -> Result<Vec<Option<Vec<u8>>>> {
        self.strings(names, 16)
    }

    fn swap(&self, swaps: &[Swap]) -> Result<Vec<bool>> {
        let command = |Swap { name, seen, value }: &Swap| match seen.is_empty() {
            true => Command::new("SET", self.key(*name)).arg(value).arg("NX"),
            false => Command::script(&SWAP, &[self.key(*name)]).arg(seen).arg(value),
        };
        // A writer that cannot find every node could not keep a copy of the ledger on each.
        self.client.require_every_node()?;
        self.query(swaps.iter().map(|swap| command(swap).writing(swap.value.len())))
    }

    fn delete(&self, names: &[Name]) -> Result<()> {
        let commands = names.iter().map(|&name| Command::new("DEL", self.key(name)).writing(0));
        self.query::<()>(commands).map(drop)
    }

    fn delete_unlisted(&self, ending: &str) -> Result<()> {
        let keys = self.scan(&format!("{}*{ending}:{{*}}", self.prefix), false)?;
        self.query::<()>(keys.into_iter().map(|key| Command::new("DEL", key).writing(0))).map(drop)
    }

    fn is_empty(&self) -> Result<bool> {
        // Only presence's paths and workers' start with a p or a w, and they are no part of a store.
        Ok(self.ledger.is_some() || self.scan(&format!("{}[^pw]*", self.prefix), true)?.is_empty())
    }

    fn commit(&self) -> Result<()> {
        self.client.confirm();
        Ok(())
    }

    fn other_nodes(&self) -> Option<Vec<u64>> {
        Some(self.client.tags_on_other_nodes())
    }

    fn disruptions(&self) -> u64 {
        self.client.disruptions()
    }

    fn names(&self) -> Result<Vec<(String, u64)>> {
        let name = |key: String| {
            let (path, part) = key.strip_prefix(&*self.prefix)?.rsplit_once(":{")?;
            Some((path.to_owned(), part.strip_suffix('}')?.parse().ok()?))
        };
        Ok(self.scan(&format!("{}*", self.prefix), false)?.into_iter().filter_map(name).collect())
    }

    fn journal(&self) -> Option<&dyn Journal> {
        Some(self)
    }

    fn seed(&self) -> Option<u64> {
        self.ledger.as_ref().map(|_| 0)
    }
}
