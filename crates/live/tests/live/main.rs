//! First-seen and presence against plain models, in every place.

mod first_seen;
mod presence;
