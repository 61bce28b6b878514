use std::{
    collections::BTreeSet,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use cohortkit_core::{
    Answer, Capabilities, Ids, Key, Notes, Operation, Period, Query, Result, Sample, Store,
    Subject, Unit,
};

use crate::{
    Layout, Space, Structure,
    catalog::{FORMAT, HEADER, Header, SampleRecord, StoredNotes, periods},
    checkpoint::Checkpoints,
    dictionary::Trie,
    erasure::Barred,
    uncommitted::Uncommitted,
    writing::Pending,
};

/// A [`Store`] that outlives the process, and that other processes may use at the same time.
///
/// Inserts are held back until [`commit`](Store::commit), or until there are many. Resolve users
/// again after each commit: if one is [forgotten](Self::forget), their old id is no longer stored.
pub struct DurableStore {
    pub(crate) space: Arc<dyn Space>,
    pub(crate) layout: Box<dyn Layout>,
    structure: Structure,
    pub(crate) seed: u64,
    pub(crate) trie: Trie,
    pub(crate) checkpoints: Checkpoints,
    pub(crate) pending: Pending,
    pub(crate) uncommitted: Uncommitted,
    pub(crate) barred: Barred,
    pub(crate) damaged: BTreeSet<Key>,
    pub(crate) expects_stream: bool,
}

impl DurableStore {
    /// Opens the store in a space, or creates it if the space is empty. Fails if it holds another
    /// structure.
    pub fn open(
        space: Arc<dyn Space>,
        structure: Structure,
        layout: Box<dyn Layout>,
    ) -> Result<Self> {
        let sample = layout.capabilities().sample().map(SampleRecord::from);
        let mut header = Header::load(&*space)?;
        if header.is_none() {
            if space.is_empty()? {
                let new = Header::new(
                    structure.clone(),
                    space.seed().unwrap_or_else(|| RandomState::new().hash_one(())),
                    sample,
                );
                space.update(&[HEADER], |_, header| Ok(_ = header.get_or_insert(new.clone())))?;
            }
            header = Header::load(&*space)?;
        }
        let Header { structure: found, seed, sample: found_sample, .. } =
            header.ok_or_else(|| {
                space.error(
                    "it holds data, but no store's header: delete that data, or use another place",
                )
            })?;
        if found != structure {
            return Err(
                space.error(format_args!("the store's backend is {found}, not {structure}"))
            );
        }
        if found_sample != sample {
            return Err(space.error("the store samples users in a way that needs another release"));
        }
        Ok(Self {
            space,
            layout,
            structure,
            seed,
            trie: Trie::new(seed),
            checkpoints: Checkpoints::default(),
            pending: Pending::default(),
            uncommitted: Uncommitted::default(),
            barred: Barred::default(),
            damaged: BTreeSet::new(),
            expects_stream: false,
        })
    }

    /// What its sets are.
    pub fn structure(&self) -> &Structure {
        &self.structure
    }

    /// Where it is, with no password.
    pub fn describe(&self) -> String {
        self.space.describe()
    }

    /// The sets that could not take all that was written to them, having lost a chunk.
    pub fn damaged(&self) -> &BTreeSet<Key> {
        &self.damaged
    }

    /// The sample of users that it keeps, if it has one.
    pub(crate) fn sample(&self) -> Option<Sample> {
        self.layout.capabilities().sample()
    }

    pub(crate) fn header(&self) -> Result<Header> {
        let mut header = Header::load(&*self.space)?;
        self.ours(&mut header).cloned()
    }

    /// Gives the header as it was left.
    pub(crate) fn change_header(
        &self,
        mut change: impl FnMut(&mut Header) -> Result<()>,
    ) -> Result<Header> {
        self.begin_batch()?;
        let mut changed = None;
        self.space.update(&[HEADER], |_, stored| {
            let header = self.ours(stored)?;
            let before = header.clone();
            header.format = FORMAT;
            change(header)?;
            if *header != before {
                self.note(|_| {});
            }
            changed.clone_from(stored);
            Ok(())
        })?;
        self.ours(&mut changed).cloned()
    }

    fn ours<'h>(&self, header: &'h mut Option<Header>) -> Result<&'h mut Header> {
        let ours = header.as_mut().filter(|header| header.seed == self.seed);
        ours.ok_or_else(|| {
            self.space.error("the store has been deleted, evicted or lost in a restart")
        })
    }
}

impl Store for DurableStore {
    fn capabilities(&self) -> Capabilities {
        self.layout.capabilities()
    }

    fn resolve(&mut self, users: &Ids) -> Result<Vec<u64>> {
        self.resolve_users(users)
    }

    /// Any integers that lie within [`STREAM_SPAN`](crate::STREAM_SPAN) of each other then stand
    /// for themselves in a new store.
    fn expect_stream(&mut self) {
        self.expects_stream = true;
    }

    fn insert(&mut self, key: &Key, ids: &[u64]) -> Result<()> {
        match self.sample() {
            Some(_) => self.pending.insert_sampled(self.layout.partition(), key, ids),
            None => self.pending.insert(self.layout.partition(), key, ids),
        }
        if self.pending.is_full() { self.flush() } else { Ok(()) }
    }

    fn test_and_add(&mut self, key: &Key, ids: &[u64]) -> Result<Vec<bool>> {
        self.flush()?;
        self.mark(key, ids).inspect_err(|_| self.leave_disrupted_batch())
    }

    fn has_seen(&self, ids: &[u64]) -> Result<Vec<bool>> {
        self.capabilities().require(Operation::Membership)?;
        self.find_in_seen(ids)
    }

    fn record(&mut self, period: Period) -> Result<()> {
        self.pending.periods.insert(period);
        Ok(())
    }

    fn recorded(&self, unit: Unit) -> Result<Vec<Period>> {
        Ok(periods(unit, &self.header()?.track(unit).recorded).collect())
    }

    fn notes(&self) -> Result<Notes> {
        let mut header = self.inspected_header()?;
        Ok(Notes { losses: header.doubts.take_losses(), ..Notes::from(&header.notes) })
    }

    fn annotate(&mut self, change: &mut dyn FnMut(&mut Notes) -> Result<()>) -> Result<()> {
        self.flush()?;
        self.secure_writes()?;
        let annotate = |header: &mut Header| {
            let mut settled = header.doubts.clone();
            let mut notes = Notes { losses: settled.take_losses(), ..Notes::from(&header.notes) };
            change(&mut notes)?;
            if notes.losses.is_empty() {
                header.doubts = settled;
            }
            let notes = StoredNotes::try_from(notes)?;
            // Nothing else in the notes bears on a query.
            header.revision += u64::from(header.notes.withheld != notes.withheld);
            header.notes = notes;
            Ok(())
        };
        self.change_header(annotate).map(drop)
    }

    fn horizon(&self, unit: Unit) -> Result<Option<Period>> {
        Ok(self.header()?.track(unit).horizon.map(|index| Period { unit, index }))
    }

    fn subjects(&self) -> Result<Vec<Subject>> {
        let header = self.header()?;
        let (shelves, mut names) = (header.shelves(), foldhash::HashMap::default());
        for (index, shelf) in header.indexes(&*self.space, &shelves)?.into_iter().zip(shelves) {
            names.extend(index.into_iter().flatten().map(|(name, _)| (name, shelf)));
        }
        let subjects = names.iter().filter_map(|(name, shelf)| shelf.key(name).subject().cloned());
        Ok(BTreeSet::from_iter(subjects).into_iter().collect())
    }

    fn may_have_users(&self, keys: &[Key]) -> Result<Vec<bool>> {
        let header = self.inspected_header()?;
        // Only a set that is whole, and whose index lists no chunk, is known to be empty.
        let whole = keys.iter().filter(|key| header.is_intact(key));
        let sets = self.locate(&header, whole)?;
        let empty = sets.iter().filter(|set| set.parts.is_empty());
        let empty = BTreeSet::from_iter(empty.map(|set| set.key));
        Ok(keys.iter().map(|key| !empty.contains(key)).collect())
    }

    fn drop_before(&mut self, period: Period) -> Result<()> {
        self.flush()?;
        self.expire(period)
    }

    fn compact(&mut self) -> Result<()> {
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.flush()?;
        self.uncommitted = Uncommitted::default();
        self.end_batch()?;
        self.space.commit()
    }

    fn run(&self, query: &Query) -> Result<Answer> {
        self.answer(query)?.scaled(self.sample())
    }
}
