//! A client's calls about a list of users: first-seen, presence and forgetting.

use std::time::SystemTime;

use cohortkit_analytics::writing::check_user;
use cohortkit_core::{Error, Ids, Result, UserId};
use cohortkit_durable::Forgotten;
use cohortkit_live::Presence;

use crate::{Client, Pending, queue::Job};

/// Each of these fails if an id is blank, or is a marker of no user such as `null`.
impl Client {
    /// Whether each user is new. A user is new once, among all the workers that share the store,
    /// and that is durable before it is answered. Tracking an event marks nobody.
    pub fn first_seen<'a>(
        &self,
        users: impl IntoIterator<Item: Into<UserId<'a>>>,
    ) -> Pending<Vec<bool>> {
        with_ids(users, |users| self.send(|reply| Job::Mark(users, None, reply)))
    }

    /// The same for pairs of a user and an id that is unique to their event. A pair that is sent
    /// again within a day gets the same answer, so a retry loses no new user.
    pub fn first_seen_events<'a, 'b>(
        &self,
        rows: impl IntoIterator<Item = (impl Into<UserId<'a>>, impl Into<UserId<'b>>)>,
    ) -> Pending<Vec<bool>> {
        let mut users = Vec::new();
        let mut event_ids = Vec::new();
        for (user, event_id) in rows {
            users.push(user);
            event_ids.push(event_id.into().id().fingerprint());
        }
        with_ids(users, |users| self.send(|reply| Job::Mark(users, Some(event_ids), reply)))
    }

    /// Notes that these users are online.
    pub fn heartbeat<'a>(&self, users: impl IntoIterator<Item: Into<UserId<'a>>>) -> Pending<()> {
        self.change_presence(users, Presence::heartbeat)
    }

    /// Takes users offline at once, until their next heartbeat.
    pub fn sign_out<'a>(&self, users: impl IntoIterator<Item: Into<UserId<'a>>>) -> Pending<()> {
        self.change_presence(users, Presence::sign_out)
    }

    /// Whether each user is online.
    pub fn are_online<'a>(
        &self,
        users: impl IntoIterator<Item: Into<UserId<'a>>>,
    ) -> Pending<Vec<bool>> {
        with_ids(users, |users| self.with_presence(move |it, now| it.are_online(&users, now)))
    }

    /// How many users are online.
    pub fn count_online(&self) -> Pending<u64> {
        self.with_presence(Presence::count)
    }

    /// Erases users from every set, the dictionary, first-seen and presence, and from a file's free
    /// space. That includes their events that were tracked before this call. Fails on a sketch.
    pub fn forget<'a>(
        &self,
        users: impl IntoIterator<Item: Into<UserId<'a>>>,
    ) -> Pending<Forgotten> {
        with_ids(users, |users| self.send(|reply| Job::Forget(users, reply)))
    }

    fn change_presence<'a>(
        &self,
        users: impl IntoIterator<Item: Into<UserId<'a>>>,
        change: fn(&Presence, &Ids, SystemTime) -> Result<()>,
    ) -> Pending<()> {
        if let Err(refusal) = self.shared().require_writable() {
            return Pending::ready(Err(refusal));
        }
        with_ids(users, |users| self.with_presence(move |it, now| change(it, &users, now)))
    }

    fn with_presence<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Presence, SystemTime) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let shared = self.shared().clone();
        let now = (shared.clock)();
        if !shared.is_on_redis {
            let cause =
                "with a file, only the server that takes the heartbeats knows who is online";
            return Pending::ready(match shared.is_read_only {
                true => Err(Error::Invalid(cause.into())),
                false => call(&shared.presence, now),
            });
        }
        // Otherwise each call in turn would wait for a Redis that is known to be away.
        match self.health() {
            Ok(()) => self.presence_calls().run(move || call(&shared.presence, now)),
            Err(error) => Pending::ready(Err(error)),
        }
    }
}

fn with_ids<'a, T>(
    users: impl IntoIterator<Item: Into<UserId<'a>>>,
    call: impl FnOnce(Ids) -> Pending<T>,
) -> Pending<T> {
    let mut ids = Ids::default();
    for user in users {
        let user = user.into();
        if let Err(refusal) = check_user(user.id()) {
            return Pending::ready(Err(refusal));
        }
        ids.push(user.id());
    }
    call(ids)
}
