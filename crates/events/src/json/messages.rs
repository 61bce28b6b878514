use std::sync::Arc;

use super::{Shape, fields::Picker, reopen, sample, walker::Walker};
use crate::{
    Error, Records, Relay,
    columns::{Columns, Names},
    layout::Layout,
    relay::{Frame, Keeper},
    rows::Rows,
    time::TimeParser,
};

/// Makes [`Records`] of messages that are each one JSON object. The first that has a user's field
/// settles which field that is.
pub struct Messages {
    relay: Relay,
    frame: Frame,
    settled: Option<(Arc<Layout>, Picker, Rows)>,
    marks: Vec<u32>,
}

impl Messages {
    /// Fails if the added field's name is not a plain one.
    pub fn new(relay: &Relay) -> Result<Self, Error> {
        Ok(Self { relay: relay.clone(), frame: relay.frame()?, settled: None, marks: Vec::new() })
    }

    /// Adds a row, or says why the message is none. One whose user is null or absent is anonymous.
    pub fn push(&mut self, message: &[u8]) -> Result<(), String> {
        let text = message.strip_prefix("\u{feff}".as_bytes()).unwrap_or(message).trim_ascii();
        let (layout, picker, rows) = match &mut self.settled {
            Some(settled) => settled,
            None => self.settled.insert(self.settle(text)?),
        };
        let mut walker = Walker::new(text, true, &mut self.marks);
        picker.clear();
        walker.record(picker).map_err(|expected| walker.abandon(expected))?;
        if walker.position < text.len() {
            return Err("there is text after the JSON object".into());
        }
        let pushed = rows.push(&layout.columns, 0, |column| picker.get(text, column));
        rows.keep(0, pushed, |stem| reopen(text, stem)).map(drop).map_err(|fault| fault.problem)
    }

    /// Whether any message has had a user's field.
    pub fn is_settled(&self) -> bool {
        self.settled.is_some()
    }

    /// The rows since the last call.
    pub fn take(&mut self) -> Records {
        let Some((.., rows)) = &mut self.settled else { return Records::default() };
        rows.clear();
        Records::take(rows)
    }

    fn settle(&self, text: &[u8]) -> Result<(Arc<Layout>, Picker, Rows), String> {
        let (paths, malformed) = sample(text, Shape::Spread);
        malformed.map_or(Ok(()), |(_, problem)| Err(problem))?;
        if paths.is_empty() {
            return Err("it is not a JSON object with fields".into());
        }
        let names = paths.iter().map(|path| path.join(".")).collect();
        let options = self.relay.options();
        let columns = Columns::find(names, Names::Sample, (&options).into());
        let columns = columns.map_err(|unfit| unfit.problem)?;
        columns.require_sure_user(&options)?;
        self.relay.check(&columns)?;
        let is_absent =
            |(column, _): &&(usize, String)| columns.derived_position(*column).is_none();
        if let Some((_, problem)) = columns.awaited.iter().find(is_absent) {
            return Err(problem.clone());
        }
        let picker = Picker::new(&columns, &paths);
        let layout = Arc::new(Layout::new("", "", false, columns));
        let mut rows = Rows::new(layout.clone(), TimeParser::new(&options, false, false));
        rows.keeper = Some(Keeper::new(self.frame.clone()));
        Ok((layout, picker, rows))
    }
}
