use std::{io::Write, sync::Arc, thread};

use cohortkit_events::{Records, Relay, Source, Summary};

use crate::{Error, Marker, Tally, queue::Queue};

impl Marker {
    /// Writes the sources' rows, of CSV or JSON, under one header. `watch` is called after each batch.
    /// Rows before a bad one are written before the error. Gives what each source held.
    pub fn pipe(
        &mut self,
        sources: Vec<Source<'static>>,
        mut out: impl Write,
        mut watch: impl FnMut(&Tally),
    ) -> Result<Vec<Summary>, Error> {
        let queue = Arc::new(Queue::new());
        let (relay, inlet, _closer) = (self.rows.clone(), queue.clone(), queue.closer());
        // It is not waited for after a failure here, since its input may never end.
        let reader = thread::spawn(move || read(&relay, sources, &inlet));
        let (mut has_header, mut text) = (false, Vec::new());
        while let Some(batch) = queue.take() {
            if !std::mem::replace(&mut has_header, true) {
                out.write_all(batch[0].header())?;
            }
            let marks = self.mark(&batch, self.rows.event_id.is_some())?;
            let mut rest = &marks[..];
            for records in &batch {
                let own = rest.split_off(..records.users.len()).unwrap_or_default();
                let wanted = records.lines(own).filter(|line| line.0 || !self.only_new);
                wanted.flat_map(|line| line.1).for_each(|piece| text.extend_from_slice(piece));
                out.write_all(&text)?;
                text.clear();
            }
            out.flush()?;
            self.first_seen.commit()?;
            self.tally.add(&batch, &marks);
            watch(&self.tally);
        }
        reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn read(
    relay: &Relay,
    sources: Vec<Source>,
    queue: &Queue<Records>,
) -> Result<Vec<Summary>, Error> {
    let (_closer, mut form, mut summaries) = (queue.closer(), None, Vec::new());
    for source in sources {
        let (name, mut is_alike, mut is_wanted) = (source.name().to_owned(), true, true);
        summaries.push(relay.read(source, |records| {
            is_alike = form.get_or_insert_with(|| records.form()).matches(&records);
            // What a row holds besides its text is about 32 bytes.
            let bytes = records.bytes() + 32 * records.len();
            is_wanted = is_alike && queue.push(records, bytes);
            is_wanted
        })?);
        match (is_alike, is_wanted) {
            (false, _) => return Err(Error::Unlike(name)),
            (_, false) => break,
            _ => {}
        }
    }
    Ok(summaries)
}
