//! Logs as people bring them. Each gives the right answer, or an error whose advice works.

mod columns;
mod ids;
mod tables;
mod times;

use crate::Folder;

impl Folder {
    /// What `cohortkit active` counts, as `PERIOD=USERS` or `PERIOD/SEGMENT=USERS`, without zeros.
    #[track_caller]
    fn active(&self, arguments: &str) -> String {
        let answer = self.json(&format!("cohortkit active {arguments}"));
        let rows = answer["rows"].as_array().unwrap().iter().filter(|row| row["users"] != 0);
        let counts = rows.map(|row| {
            let period = row["period"].as_str().unwrap().trim_start_matches("2026-");
            match row["segment"].as_str().filter(|segment| !segment.is_empty()) {
                Some(segment) => format!("{period}/{segment}={}", row["users"]),
                None => format!("{period}={}", row["users"]),
            }
        });
        Vec::from_iter(counts).join(" ")
    }

    /// Asserts that `active` is refused with this advice, and returns its counts once that is taken.
    #[track_caller]
    fn active_as_advised(&self, arguments: &str, advice: &str) -> String {
        self.refuses(&format!("cohortkit active {arguments}"), advice);
        self.active(&format!("{arguments} {advice}"))
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
}
