//! What this machine is, and how much memory it can spare.

use cohortkit_core::{Error, Result};
use fearless_simd::Level;
use sysinfo::{CpuRefreshKind, ProcessesToUpdate, RefreshKind, System};

use crate::{Environment, units};

pub fn environment() -> Environment {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    let simd = format!("{:?}", Level::new());
    Environment {
        version: env!("CARGO_PKG_VERSION").into(),
        toolchain: env!("COHORTKIT_RUSTC").into(),
        platform: format!("{}-{}", std::env::consts::ARCH, std::env::consts::OS),
        cpu: system
            .ok()
            .and_then(|system| Some(system.cpus().first()?.brand().trim().into()))
            .unwrap_or_default(),
        simd: simd.split('(').next().unwrap_or_default().to_lowercase(),
        server: None,
        optimized: !cfg!(debug_assertions),
    }
}

/// The bytes that this process can still allocate: the least of what the system, its control
/// group and its address-space limit leave.
pub fn available_memory() -> u64 {
    let Ok(mut system) = System::new() else { return u64::MAX };
    system.refresh_memory();
    let pid = sysinfo::get_current_pid().ok();
    system.refresh_processes(ProcessesToUpdate::Some(pid.as_slice()), false);
    let process = pid.and_then(|pid| system.process(pid));
    // A group's page cache gives way, so only its resident memory counts against its limit.
    let group = process.and_then(|process| process.cgroup_limits());
    let limits = [
        Some(system.available_memory()).filter(|&bytes| bytes > 0),
        group.map(|group| group.total_memory.saturating_sub(group.rss)),
        address_space()
            .zip(process)
            .map(|(limit, process)| limit.saturating_sub(process.virtual_memory())),
    ];
    limits.into_iter().flatten().min().unwrap_or(u64::MAX)
}

#[cfg(unix)]
#[expect(unsafe_code)]
fn address_space() -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: it only writes to `limit`.
    let found = unsafe { libc::getrlimit(libc::RLIMIT_AS, &raw mut limit) } == 0;
    found.then_some(limit.rlim_cur as _)
}

#[cfg(not(unix))]
fn address_space() -> Option<u64> {
    None
}

/// Refuses work that would be killed for lack of memory.
pub fn require_memory(bytes: u64, what: &str) -> Result<()> {
    let available = available_memory();
    if bytes <= available {
        return Ok(());
    }
    let [needed, available] = [bytes, available].map(units::bytes);
    Err(Error::TooLarge(format!(
        "{what} needs about {needed} of memory, and {available} is available"
    )))
}
