use std::ops::Deref;

use cohortkit_analytics::Catalog;
use cohortkit_core::Period;
use serde::{Serialize, Serializer, ser::SerializeStruct};

/// A question's figures, with what is needed to read them. It dereferences to the figures.
#[derive(Debug, Clone)]
pub struct Answer<T> {
    /// The figures.
    pub figures: T,
    /// What the store held: its calendar, its periods, its event names and its segment values.
    pub catalog: Catalog,
    /// Why any days are missing, partial or not shown, and what mends each.
    pub notes: Vec<String>,
}

impl<T> Answer<T> {
    /// A period's name, such as `2026-06-01` or `2026-W23`.
    pub fn label(&self, period: Period) -> String {
        self.catalog.calendar.label(period)
    }
}

impl<T> Deref for Answer<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.figures
    }
}

/// Figures name a period by its index, and `periods` gives each index its label.
impl<T: Serialize> Serialize for Answer<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let periods = self.catalog.timeline.periods();
        let labels = periods.map(|period| (period.index, self.label(period)));
        let mut answer = serializer.serialize_struct("Answer", 6)?;
        answer.serialize_field("backend", &self.catalog.backend)?;
        answer.serialize_field("zone", self.catalog.calendar.zone())?;
        answer.serialize_field("as_of", &self.catalog.as_of.to_string())?;
        answer.serialize_field("periods", &std::collections::BTreeMap::from_iter(labels))?;
        answer.serialize_field("figures", &self.figures)?;
        answer.serialize_field("notes", &self.notes)?;
        answer.end()
    }
}
