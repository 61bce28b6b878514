//! Chooses a source's columns. What the caller named comes first, then what earlier events were
//! read from, then a well-known export's columns, then the usual names.

use super::{
    Columns, Derived, Names, Request,
    names::{self, Export, Role, innermost, simplified},
    number,
};
use crate::{Chosen, Earlier, Event, error::excerpt};

/// The most column names that a message lists.
const LISTED: usize = 30;

pub struct Finder<'a> {
    request: Request<'a>,
    kind: Names,
    /// The choice so far.
    columns: Columns,
    /// The simplified names of the source's own columns, then of its folders' keys.
    simplified: Vec<String>,
    export: Option<&'static Export>,
}

impl<'a> Finder<'a> {
    pub fn new(mut names: Vec<String>, kind: Names, request: Request<'a>) -> Self {
        let width = names.len();
        for (key, _) in request.folders {
            if !names.iter().any(|name| name.eq_ignore_ascii_case(key)) {
                names.push(key.clone());
            }
        }
        let simplified = Vec::from_iter(names.iter().map(|name| simplified(name)));
        let export = Export::recognize(&simplified);
        let in_utc = export.is_some_and(|export| export.in_utc);
        let columns = Columns { names, width, in_utc, ..Columns::default() };
        Self { request, kind, columns, simplified, export }
    }

    /// For how many of the user and the time the source has a candidate.
    pub fn nearness(&self) -> usize {
        let has_candidate = |role, given: &Option<String>| {
            let candidates = match given {
                Some(given) => self.called(given),
                None => self.usual(role),
            };
            candidates.iter().any(|&column| column < self.columns.width)
        };
        let options = self.request.options;
        usize::from(has_candidate(Role::User, &options.user))
            + usize::from(has_candidate(Role::Time, &options.time))
    }

    pub fn choose(mut self) -> Result<Columns, String> {
        let options = self.request.options;
        self.columns.user = match &options.user {
            Some(given) => self.named(given, Role::User)?,
            None => self.default_user()?,
        };
        self.columns.time = match &options.time {
            _ if options.only_users => None,
            Some(given) => Some(self.named(given, Role::Time)?),
            None => Some(self.default_time()?),
        };
        if self.columns.time == Some(self.columns.user) {
            return Err("the user and the time are the same column".into());
        }
        self.columns.event = match &options.event {
            Event::Unread => None,
            Event::Usual => self.default_event()?,
            Event::Column(given) => Some(self.named(given, Role::Event)?),
        };
        for given in &options.segments {
            let column = self.named(given, Role::Segment)?;
            self.columns.segments.push(column);
        }
        Ok(self.columns)
    }

    fn default_user(&mut self) -> Result<usize, String> {
        let candidates = self.usual(Role::User);
        // Only the first records of JSON have been seen, and they may all be anonymous.
        let may_come_later =
            self.kind == Names::Sample && !candidates.iter().any(|&i| self.is_whole_name(i));
        let Earlier::Known { columns, origin } = &self.request.options.earlier else {
            return match self.export.and_then(Export::optional_user_field) {
                Some(field) if may_come_later => self.named(field, Role::User),
                _ => self.first_user(&candidates),
            };
        };
        let earlier = &columns.user;
        if let Some(column) = self.held(earlier, Role::User)? {
            return Ok(column);
        }
        match candidates[..] {
            [column] if names::name_the_same_user(&self.columns.names[column], earlier) => {
                Ok(self.take(column))
            }
            _ if may_come_later => self.named(earlier, Role::User),
            [] => Err(self.explain(&[], Role::User)),
            _ => Err(format!(
                "the users of {origin} are in \"{}\", and there is no such column here. Ids from \
                 another would count as other users: if one has the same ids, rename it, or load \
                 this file into a store by itself and {}",
                excerpt(earlier.as_bytes()),
                self.choices(&candidates, Role::User),
            )),
        }
    }

    /// The user's column, when nothing says which one earlier events had.
    fn first_user(&mut self, candidates: &[usize]) -> Result<usize, String> {
        let column_of = |name: &str| self.fitting(|i| self.simplified[i] == name).first().copied();
        let person = self.export.and_then(|export| column_of(export.person?));
        let login = self.export.and_then(|export| column_of(export.user));
        match (person.zip(login), &self.request.options.earlier) {
            (Some((_, login)), Earlier::AssumeLoginIds) => Ok(self.take(login)),
            (Some((person, login)), Earlier::Unknown) => Err(format!(
                "the store does not record which column its users came from, and another would \
                 count them twice. Say it once: --user {} if it was loaded with no --user, or \
                 --user {} if it is still empty",
                excerpt(self.columns.names[login].as_bytes()),
                excerpt(self.columns.names[person].as_bytes()),
            )),
            _ => self.only(candidates, Role::User),
        }
    }

    fn default_time(&mut self) -> Result<usize, String> {
        if let Some(earlier) = self.earlier().and_then(|columns| columns.time.as_ref())
            && let Some(column) = self.held(earlier, Role::Time)?
        {
            return Ok(column);
        }
        let candidates = self.usual(Role::Time);
        let among = |names: &[&str]| {
            let mut own = candidates.iter().copied().filter(|&i| i < self.columns.width);
            own.find(|&i| names.contains(&&*self.simplified[i]))
        };
        match (candidates.len(), among(names::DATES), among(names::CLOCKS)) {
            (2, Some(date), Some(clock)) => {
                let name = format!("{}+{}", self.columns.names[date], self.columns.names[clock]);
                Ok(self.columns.derive(name, Derived::Joined { date, clock }))
            }
            _ => self.only(&candidates, Role::Time),
        }
    }

    fn default_event(&mut self) -> Result<Option<usize>, String> {
        if let Some(earlier) = self.earlier().and_then(|columns| columns.event.as_ref())
            && let Some(column) = self.held(earlier, Role::Event)?
        {
            return Ok(Some(column));
        }
        match &self.usual(Role::Event)[..] {
            [] => Ok(None),
            candidates => self.only(candidates, Role::Event).map(Some),
        }
    }

    fn earlier(&self) -> Option<&'a Chosen> {
        match &self.request.options.earlier {
            Earlier::Known { columns, .. } => Some(columns),
            _ => None,
        }
    }

    /// The column of this name. If the source shows none, it is awaited where that is allowed.
    fn named(&mut self, given: &str, role: Role) -> Result<usize, String> {
        if let Some(column) = self.held(given, role)? {
            return Ok(column);
        }
        let column = match (self.kind, role) {
            (Names::Sample, Role::User | Role::Event | Role::Segment) => {
                self.columns.names.push(given.into());
                self.columns.names.len() - 1
            }
            (Names::Header, Role::Segment) if self.request.is_one_of_many => {
                self.columns.derive(given.into(), Derived::Constant(String::new()))
            }
            _ => return Err(self.explain_absent(given, role)),
        };
        self.columns.awaited.push((column, self.explain_absent(given, role)));
        Ok(column)
    }

    /// The column of this name, if the source has it or has the columns that it is made from.
    fn held(&mut self, given: &str, role: Role) -> Result<Option<usize>, String> {
        match self.called(given)[..] {
            [] => {}
            [column] => return Ok(Some(self.take(column))),
            _ => {
                let advice = "give its exact name, or its number";
                return Err(format!("several columns are called {given:?}: {advice}"));
            }
        }
        if role == Role::Time
            && let Some((date, clock)) = given.split_once('+')
            && let (&[date], &[clock]) = (&self.called(date)[..], &self.called(clock)[..])
        {
            let joined = Derived::Joined { date: self.take(date), clock: self.take(clock) };
            return Ok(Some(self.columns.derive(given.into(), joined)));
        }
        for (dot, _) in given.rmatch_indices('.') {
            let &[outer] = &self.called(&given[..dot])[..] else { continue };
            let path = given[dot + 1..].split('.').map(String::from).collect();
            let inside = Derived::Inside { column: self.take(outer), path };
            let column = self.columns.derive(given.into(), inside);
            let outer = excerpt(self.columns.names[outer].as_bytes());
            let problem = format!("there is no column {given:?}: no row has it inside \"{outer}\"");
            self.columns.awaited.push((column, problem));
            return Ok(Some(column));
        }
        Ok(None)
    }

    /// The one candidate, or an error that lists the choices.
    fn only(&mut self, candidates: &[usize], role: Role) -> Result<usize, String> {
        match *candidates {
            [column] => Ok(self.take(column)),
            _ => Err(self.explain(candidates, role)),
        }
    }

    /// Notes that a column is read. If it is a folder's key, that gives it the folder's value.
    fn take(&mut self, column: usize) -> usize {
        let name = &self.columns.names[column];
        if column >= self.columns.width
            && let Some((_, value)) = self.request.folders.iter().rfind(|(key, _)| key == name)
        {
            self.columns.derived.push((column, Derived::Constant(value.clone())));
        }
        column
    }

    /// The columns that have this number or name, or else this name in another spelling.
    fn called(&self, given: &str) -> Vec<usize> {
        let numbered =
            number(given).filter(|&i| self.kind == Names::Header && i < self.columns.width);
        if let Some(column) = numbered {
            return vec![column];
        }
        let exact = self.fitting(|i| self.columns.names[i] == given);
        let plain = simplified(given);
        if exact.is_empty() && !plain.is_empty() {
            return self.fitting(|i| self.simplified[i] == plain);
        }
        exact
    }

    /// The columns with the best kind of name for a role: an export's, a usual one, or a path that
    /// ends in a usual one.
    fn usual(&self, role: Role) -> Vec<usize> {
        let of_export = self.export.map_or([None, None], |export| match role {
            Role::User => [export.person, Some(export.user)],
            Role::Time => [Some(export.time), None],
            Role::Event | Role::Segment => [Some(export.event), None],
        });
        for name in of_export.into_iter().flatten() {
            let columns = self.fitting(|i| self.simplified[i] == name);
            if !columns.is_empty() {
                return columns;
            }
        }
        let mut columns = self.fitting(|i| role.is_usual(&self.simplified[i]));
        if columns.is_empty() {
            return self.fitting(|i| role.is_usual(&innermost(&self.columns.names[i])));
        }
        // A folder such as `day=15` only repeats part of what the file's own column says.
        let is_own = |&column: &usize| column < self.columns.width;
        if columns.iter().any(|i| is_own(i) && self.simplified[*i] != names::ROW_CREATION) {
            columns.retain(is_own);
        }
        columns
    }

    fn fitting(&self, fits: impl Fn(usize) -> bool) -> Vec<usize> {
        (0..self.simplified.len()).filter(|&column| fits(column)).collect()
    }

    /// Whether a candidate for the user is one by its whole name, and not only by its last part.
    fn is_whole_name(&self, column: usize) -> bool {
        !self.columns.names[column].contains('.') || Role::User.is_usual(&self.simplified[column])
    }

    fn explain(&self, candidates: &[usize], role: Role) -> String {
        let word = role.word();
        match candidates {
            [] => format!("no column looks like the {word}: {}", self.all_choices(role)),
            _ => format!("several columns could be the {word}: {}", self.choices(candidates, role)),
        }
    }

    fn explain_absent(&self, given: &str, role: Role) -> String {
        format!("there is no column {given:?}: {}", self.all_choices(role))
    }

    fn all_choices(&self, role: Role) -> String {
        let named = self.fitting(|i| !self.columns.names[i].is_empty());
        if named.is_empty() {
            return format!("give a number from 1 to {}", self.columns.width);
        }
        let is_garbled = |name: &String| name.contains(char::REPLACEMENT_CHARACTER);
        let hint = match self.columns.names.iter().any(is_garbled) {
            true => ". The header is not UTF-8: name its encoding, such as --encoding windows-1252",
            false => "",
        };
        self.choices(&named, role) + hint
    }

    /// The advice to name one of these columns.
    fn choices(&self, columns: &[usize], role: Role) -> String {
        let quoted = |&i: &usize| format!("\"{}\"", excerpt(self.columns.names[i].as_bytes()));
        let list = Vec::from_iter(columns.iter().take(LISTED).map(quoted)).join(", ");
        let more = if columns.len() > LISTED { ", …" } else { "" };
        let flag = match role {
            Role::Segment => String::new(),
            _ => format!(" with --{}{}", self.request.options.flag_prefix, role.word()),
        };
        format!("name one of {list}{more}{flag}")
    }
}
