//! Where an answer is shown, which decides how much of it fits and what advice it can give.

/// The most columns of figures in a page's table.
const PAGE_COLUMNS: usize = 60;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Medium {
    /// A command's text, with room for at most this many columns of figures.
    Terminal { columns: usize },
    /// A page that a command wrote.
    Page,
    /// The dashboard, which has controls in place of flags.
    Dashboard,
}

impl Medium {
    /// The most columns of figures that are worth laying out.
    pub fn columns(self) -> usize {
        match self {
            Self::Terminal { columns } => columns,
            Self::Page | Self::Dashboard => PAGE_COLUMNS,
        }
    }

    /// Whether the reader begins at the top of a table. A terminal leaves them at the bottom.
    pub fn opens_at_top(self) -> bool {
        !matches!(self, Self::Terminal { .. })
    }

    /// What the reader calls a setting: its flag, or on the dashboard, its control.
    pub fn setting(self, flag: &str, control: &str) -> String {
        if self == Self::Dashboard { format!("“{control}”") } else { flag.into() }
    }

    /// How the reader gets every figure.
    pub fn csv(self) -> String {
        self.setting("--format csv", "Download CSV")
    }
}
