use std::time::Duration;

use cohortkit_core::Result;

/// A resolved user, and a token for the row or the worker that has found them new.
pub type Claim = (u64, u64);

/// The least time that a claim is kept.
pub const JOURNAL_LIFE: Duration = Duration::from_secs(24 * 3600);

/// Who found each recent user new.
///
/// It has two generations, and only a claim turns them over. So nothing lapses while every worker
/// is down, however long that lasts.
pub trait Journal: Sync {
    /// Claims distinct users, each atomically, unless they have a claim. Gives the tokens that stand.
    fn claim(&self, claims: &[Claim]) -> Result<Vec<u64>>;

    /// The token of each user's claim.
    fn tokens(&self, users: &[u64]) -> Result<Vec<Option<u64>>>;

    /// Withdraws the users' claims: all of them, or those with this token.
    fn release(&self, users: &[u64], token: Option<u64>) -> Result<()>;

    /// Shows a token to be alive until the result is dropped. `None` where writes take effect only
    /// at a commit, so that a dead worker leaves none.
    fn enlist(&self, token: u64) -> Result<Option<Box<dyn Worker>>>;
}

/// A sign of life.
pub trait Worker: Send + Sync {
    /// Waits until another worker gives one after this call began, or has been silent too long.
    fn is_alive(&self, other: u64) -> Result<bool>;
}
