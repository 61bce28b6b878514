//! Makes the store that a recommendation's command would make, to measure it.

use std::{sync::Mutex, thread};

use cohortkit_analytics::Activity;
use cohortkit_archive::{Archive, Definition};
use cohortkit_core::{Id, Ids, Key, Period, Result, Store};
use cohortkit_durable::DurableStore;
use cohortkit_live::FirstSeen;

use crate::{
    Backend, Design, Meter,
    dataset::Dataset,
    machine,
    verdict::{Purpose, Size},
};

/// The spare memory below which stores are built one at a time. Besides its store, a second thread
/// takes over 100 MB of address space for a heap of its own.
const ROOM_FOR_TWO: u64 = 1 << 30;

/// Measures some stores, in order. Nothing here is timed, so two are built at once, unless they
/// share a server's scratch namespace or memory is short.
pub fn measure_all(
    data: &Dataset,
    design: &Design,
    stores: &[(&Backend, Purpose)],
) -> Vec<Result<Size>> {
    let waiting = Mutex::new(stores.iter().enumerate());
    let work = || {
        let taken = std::iter::from_fn(|| waiting.lock().ok()?.next());
        Vec::from_iter(taken.map(|(position, &(backend, purpose))| {
            (position, measure(data, design, backend, purpose))
        }))
    };
    let is_shared = stores.iter().any(|(backend, _)| backend.server().is_some());
    let takes_two = !is_shared && machine::available_memory() >= ROOM_FOR_TWO;
    let mut sizes = thread::scope(|scope| {
        // With no second thread to be had, this one does it all.
        let second = takes_two.then(|| thread::Builder::new().spawn_scoped(scope, work).ok());
        let mut sizes = work();
        sizes.extend(
            second.flatten().into_iter().flat_map(|it| it.join().expect("no builder panics")),
        );
        sizes
    });
    sizes.sort_by_key(|(position, _)| *position);
    sizes.into_iter().map(|(_, size)| size).collect()
}

/// Measures a backend's store: on its server, or else both on the heap and in a file.
fn measure(data: &Dataset, design: &Design, backend: &Backend, purpose: Purpose) -> Result<Size> {
    let log = &*data.activity;
    let capacity = log.users().len() as u64;
    let has_events = purpose != Purpose::FirstSeen;
    let has_first_seen = purpose != Purpose::Events;
    let bytes = backend.durable_bytes(capacity, |open| {
        if has_first_seen {
            mark_new_users(FirstSeen::durable(open()?)?, data, design)?;
        }
        if has_events { ingest(open()?, log, design) } else { Ok(()) }
    })? as f64;
    if backend.location().is_redis() {
        return Ok(Size { memory: bytes, bytes });
    }
    let mut store = backend.open(log.users())?;
    let (filled, memory) = Meter::measure(|| {
        if has_events {
            write_sets(&mut *store, log, design)?;
        }
        if has_first_seen {
            let known = data.known_sets.iter().flat_map(|batch| batch.users.iter());
            let ids = store.resolve(&known.chain(data.new_users()).collect())?;
            store.insert(&Key::Seen, &ids)?;
        }
        store.compact()
    });
    filled.map(|()| Size { memory: memory as f64, bytes })
}

fn ingest(store: DurableStore, log: &Activity, design: &Design) -> Result<()> {
    let calendar = log.calendar();
    let catalog = log.catalog("");
    let definition = Definition {
        zone: calendar.zone().into(),
        week_start: calendar.week_start(),
        units: design.units(calendar.unit()),
        events: !catalog.events().is_empty(),
        signups: log.has_signups(),
        segments: catalog.columns().into_iter().map(Into::into).collect(),
        signup_segments: design.signup_segments.clone(),
    };
    // `Archive::ingest` takes only a log of days or hours, and this one may be of longer periods.
    let mut archive = Archive::create(store, definition)?;
    write_sets(&mut archive.store, log, design)
}

/// Writes every set of a log, in each unit that the store has.
fn write_sets(store: &mut dyn Store, log: &Activity, design: &Design) -> Result<()> {
    let ids = store.resolve(log.users())?;
    for unit in design.units(log.calendar().unit()) {
        let log = log.in_unit(unit)?;
        let periods = log.timeline().indexes();
        if let Some(kept) = design.kept(unit).filter(|&kept| kept < periods.len()) {
            store.drop_before(Period { unit, index: periods.end - kept as i32 })?;
        }
        log.insert_into(store, &ids)?;
        log.timeline().periods().try_for_each(|period| store.record(period))?;
    }
    store.commit()
}

/// The most users that are marked between two commits.
const MARKED_TOGETHER: usize = 1 << 18;

/// The new users in the order of their first rows, which decides their ids and so the sets' sizes.
fn new_users_as_met<'a>(data: &'a Dataset) -> Box<dyn Iterator<Item = Id<'a>> + 'a> {
    let log = &data.activity;
    if log.has_signups() {
        // The recording met the signups first, so the rows are taken to be in order of time.
        return Box::new(data.new_users());
    }
    let is_new =
        |(position, _): &(usize, Id)| data.known.binary_search(&(*position as u32)).is_err();
    Box::new(log.users().iter().enumerate().filter(is_new).map(|(_, user)| user))
}

/// Marks each user's first row. Later rows would change nothing in the store.
fn mark_new_users(mut first_seen: FirstSeen, data: &Dataset, design: &Design) -> Result<()> {
    data.known_sets.iter().try_for_each(|batch| first_seen.preload(&batch.users))?;
    first_seen.commit()?;
    let mut new_users = new_users_as_met(data);
    loop {
        let users = Ids::from_iter(new_users.by_ref().take(MARKED_TOGETHER));
        if users.is_empty() {
            return Ok(());
        }
        if design.has_event_ids {
            let event_ids = Vec::from_iter(users.iter().map(|user: Id| user.fingerprint()));
            first_seen.mark_events(&users, &event_ids)?;
        } else {
            first_seen.mark(&users)?;
        }
        first_seen.commit()?;
    }
}
