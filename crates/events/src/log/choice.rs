//! Gives all the sources of a log one choice of columns.

use crate::{Earlier, Error, Options, Source, columns::Columns};

pub struct Choice {
    /// The caller's options, with the columns as soon as a source has settled them.
    pub options: Options,
    /// The columns that were asked for and that no source so far has had. `None` before the first.
    absent: Option<Vec<Absent>>,
}

struct Absent {
    name: String,
    /// The first source, and what to say of it if the column never turns up.
    file: String,
    problem: String,
}

impl Choice {
    /// Settles the columns by the first file that surely has a user's column. Files before that one
    /// may hold only anonymous events, and have nothing to choose by.
    pub fn new(options: &Options, sources: &[Source]) -> Self {
        let mut choice = Self { options: options.clone(), absent: None };
        if sources.len() < 2 || options.user.is_some() || choice.is_settled() {
            return choice;
        }
        let is_sure = |columns: &Columns| columns.has_sure_user() && !awaits_user(columns);
        let sure = sources.iter().find_map(|source| {
            let columns = source.preview(options).filter(is_sure)?;
            Some((&source.name, columns))
        });
        if let Some((file, columns)) = sure {
            choice.settle(file, &columns);
        }
        choice
    }

    /// Takes in the columns of a source that has been read to its end.
    pub fn learn(&mut self, file: &str, columns: &Columns, is_excerpt: bool) {
        if !self.is_settled() && !awaits_user(columns) {
            self.settle(file, columns);
        }
        // A few records may well lack a label. If they all lack the user, its name is likelier wrong.
        let is_required = |column: usize| !is_excerpt || column == columns.user;
        let awaited = columns.awaited.iter().filter(|(column, _)| is_required(*column));
        let lacking = Vec::from_iter(awaited.map(|(column, problem)| Absent {
            name: columns.names[*column].clone(),
            file: file.into(),
            problem: problem.clone(),
        }));
        match &mut self.absent {
            Some(absent) => absent.retain(|old| lacking.iter().any(|new| new.name == old.name)),
            None => self.absent = Some(lacking),
        }
    }

    /// Fails if some column was in none of the sources.
    pub fn require_all_found(self) -> Result<(), Error> {
        match self.absent.into_iter().flatten().next() {
            Some(Absent { file, problem, .. }) => Err(Error::Columns { file, line: None, problem }),
            None => Ok(()),
        }
    }

    fn is_settled(&self) -> bool {
        matches!(self.options.earlier, Earlier::Known { .. })
    }

    fn settle(&mut self, file: &str, columns: &Columns) {
        // A list with no header says nothing of other files' columns.
        if !columns.names[columns.user].is_empty() {
            self.options.earlier =
                Earlier::Known { columns: columns.chosen(), origin: file.into() };
        }
    }
}

fn awaits_user(columns: &Columns) -> bool {
    columns.awaited.iter().any(|(column, _)| *column == columns.user)
}
