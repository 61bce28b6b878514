//! A file that is rewritten or replaced while it is open, and a store in memory.

use std::{fs, path::Path, thread};

use cohortkit_core::{Error, Ids, Key, Query, Result, Store};
use cohortkit_durable::DurableStore;
use cohortkit_embedded::File;
use cohortkit_roaring::Roaring;

fn open(path: &Path) -> DurableStore {
    File::create(path).unwrap().exact::<Roaring>().unwrap()
}

fn add(store: &mut DurableStore, user: &str) -> Result<()> {
    let ids = store.resolve(&Ids::from_iter([user]))?;
    store.insert(&Key::Known, &ids)?;
    store.commit()
}

fn count(store: &DurableStore) -> Result<u64> {
    let mut query = Query::default();
    let known = query.key(Key::Known);
    query.count(known);
    Ok(store.run(&query)?.counts[0].unwrap().value as u64)
}

fn forget(path: &Path, user: &str) {
    let mut store = open(path);
    store.forget(&Ids::from_iter([user])).unwrap();
    store.commit().unwrap();
    File::scrub(path).unwrap();
}

fn holds(path: &Path, text: &str) -> bool {
    fs::read(path).unwrap().windows(text.len()).any(|bytes| bytes == text.as_bytes())
}

#[track_caller]
fn assert_replaced<T: std::fmt::Debug>(result: Result<T>) {
    assert!(
        matches!(&result, Err(Error::Storage(cause)) if cause.contains("replaced")),
        "{result:?}"
    );
}

#[test]
fn open_handles_carry_on_in_a_rewritten_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store");
    let mut writer = open(&path);
    ["ada@example.com", "bob", "cy"].iter().for_each(|user| add(&mut writer, user).unwrap());
    let reader = File::open(&path).unwrap().exact::<Roaring>().unwrap();
    let stale_ids = writer.resolve(&Ids::from_iter(["ada@example.com", "cy"])).unwrap();
    assert!(holds(&path, "ada@example.com"));

    forget(&path, "ada@example.com");
    forget(&path, "bob");
    writer.insert(&Key::Known, &stale_ids).unwrap();
    add(&mut writer, "dee").unwrap();
    assert_eq!([count(&reader), count(&open(&path))], [Ok(2), Ok(2)]);
    assert!(!holds(&path, "ada@example.com"));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn no_commit_is_lost_to_a_rewrite() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store");
    let mut kept_open = open(&path);
    add(&mut kept_open, "first").unwrap();
    thread::scope(|scope| {
        scope.spawn(|| (0..40).for_each(|n| add(&mut kept_open, &format!("a{n}")).unwrap()));
        scope.spawn(|| (0..20).for_each(|n| add(&mut open(&path), &format!("b{n}")).unwrap()));
        scope.spawn(|| (0..8).for_each(|_| File::scrub(&path).unwrap()));
        (0..8).for_each(|_| File::scrub(&path).unwrap());
    });
    assert_eq!(count(&open(&path)), Ok(61));
}

#[test]
fn a_write_fails_once_a_backup_is_moved_over_the_file() {
    // The backup may itself have been rewritten, and the write may have begun before the move.
    for (is_rewritten, has_begun) in [(false, false), (false, true), (true, false)] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store");
        let backup = folder.path().join("backup");
        add(&mut open(&path), "ada").unwrap();
        File::scrub(&path).unwrap();
        fs::copy(&path, &backup).unwrap();
        let mut store = open(&path);
        add(&mut store, "bob").unwrap();
        if is_rewritten {
            File::scrub(&backup).unwrap();
        }
        if has_begun {
            store.resolve(&Ids::from_iter(["cy"])).unwrap();
        }

        fs::rename(&backup, &path).unwrap();
        assert_replaced(add(&mut store, "cy"));
        assert_replaced(count(&store));
        let mut store = open(&path);
        add(&mut store, "cy").unwrap();
        assert_eq!(count(&store), Ok(2));
        fs::remove_file(&path).unwrap();
        assert_replaced(add(&mut store, "dee"));
    }
}

#[cfg(unix)]
#[test]
fn a_new_file_is_private_and_a_rewrite_keeps_its_owner_mode_and_link() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store");
    let link = folder.path().join("link");
    add(&mut open(&path), "ada").unwrap();
    assert_eq!(path.metadata().unwrap().mode() & 0o777, 0o600);

    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    // Only root can give a file away. For anyone else the owner to keep is their own.
    _ = chown(&path, Some(1234), Some(5678));
    symlink(&path, &link).unwrap();
    let before = path.metadata().unwrap();
    File::scrub(&link).unwrap();
    let after = path.metadata().unwrap();
    assert_ne!(after.ino(), before.ino());
    assert_eq!(
        (after.uid(), after.gid(), after.mode()),
        (before.uid(), before.gid(), before.mode())
    );
    assert!(link.is_symlink());
}

#[test]
fn handles_to_one_memory_see_each_others_commits() {
    let memory = File::in_memory().unwrap();
    let mut writer = memory.share().exact::<Roaring>().unwrap();
    add(&mut writer, "ada").unwrap();
    let mut other = memory.exact::<Roaring>().unwrap();
    let ids = writer.resolve(&Ids::from_iter(["bob"])).unwrap();
    writer.insert(&Key::Known, &ids).and_then(|()| writer.flush()).unwrap();
    assert_eq!(count(&other), Ok(1));
    writer.commit().unwrap();
    add(&mut other, "cy").unwrap();
    assert_eq!(count(&writer), Ok(3));
}
