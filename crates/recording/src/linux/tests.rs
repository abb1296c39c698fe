use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use pipewright_worker::{Cancel, os};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{Credentials, JobFiles, SaveOptions};

fn save_to(root: &Path, earlier: Option<&SavedFiles>, to: &Path, credentials: &[Credentials]) -> SavedFiles {
    let options = SaveOptions { credentials, max_bytes: u64::MAX, cancel: &Cancel::default() };
    save(JobFiles { root, layer: &root.with_extension("layer") }, earlier, to, &options).unwrap()
}

fn restore_to(checkpoint: &Path, root: &Path) {
    restore(checkpoint, JobFiles { root, layer: &root.with_extension("layer") }).unwrap();
}

/// All that a step could tell about each path.
fn describe(root: &Path) -> BTreeMap<PathBuf, String> {
    let describe_entry = |entry: walkdir::DirEntry| {
        let metadata = entry.path().symlink_metadata().unwrap();
        let content = if metadata.is_file() { fs::read(entry.path()).unwrap() } else { Vec::new() };
        let facts = (metadata.mode(), metadata.nlink(), metadata.modified().unwrap(), fs::read_link(entry.path()).ok());
        (
            entry.path().strip_prefix(root).unwrap().to_owned(),
            format!("{facts:?} {:?}", (content.len(), content.last())),
        )
    };
    walkdir::WalkDir::new(root).into_iter().map(Result::unwrap).map(describe_entry).collect()
}

#[derive(Clone, Debug)]
enum Change {
    Write { length: usize, byte: u8 },
    Remove,
    MakeFolder,
    Link,
    HardLinkTo(String),
    MoveTo(String),
    SetMode(u32),
}

impl Change {
    /// Many random changes are impossible, and fail. Those are of no interest.
    fn apply(&self, root: &Path, name: &str) {
        let path = root.join(name);
        let _ = match self {
            Self::Write { length, byte } => fs::write(path, vec![*byte; *length]),
            Self::Remove => pipewright_worker::tree::remove(&path),
            Self::MakeFolder => fs::create_dir_all(path),
            Self::Link => symlink("/nowhere/at/all", path),
            Self::HardLinkTo(other) if path.is_file() => fs::hard_link(path, root.join(other)),
            Self::HardLinkTo(_) => Ok(()),
            Self::MoveTo(other) => fs::rename(path, root.join(other)),
            Self::SetMode(mode) => os::set_mode(&path, *mode),
        };
    }
}

fn changes() -> impl Strategy<Value = Vec<(String, Change)>> {
    let name = || "[ab](/[ab])?";
    let length = prop::sample::select(&[0, 5, 300_000][..]);
    let change = prop_oneof![
        4 => (length, any::<u8>()).prop_map(|(length, byte)| Change::Write { length, byte }),
        1 => Just(Change::Remove),
        2 => Just(Change::MakeFolder),
        1 => Just(Change::Link),
        1 => name().prop_map(Change::HardLinkTo),
        1 => name().prop_map(Change::MoveTo),
        1 => prop::sample::select(&[0o700, 0o755][..]).prop_map(Change::SetMode),
    ];
    prop::collection::vec((name(), change), 0..8)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn each_checkpoint_gives_its_files_back_without_the_ones_before_it(steps in prop::collection::vec(changes(), 1..4)) {
        let scratch = tempfile::tempdir().unwrap();
        let at = |name: String| scratch.path().canonicalize().unwrap().join(name);
        let root = at("job".into());
        fs::create_dir(&root).unwrap();
        let mut saved = None;
        let mut expected = Vec::new();
        for (number, changes) in steps.iter().enumerate() {
            for (name, change) in changes {
                change.apply(&root, name);
            }
            saved = Some(save_to(&root, saved.as_ref(), &at(format!("checkpoint-{number}")), &[]));
            expected.push(describe(&root));
        }
        for (number, expected) in expected.into_iter().enumerate() {
            let checkpoint = at(format!("checkpoint-{number}"));
            let restored = at(format!("restored-{number}"));
            restore_to(&checkpoint, &restored);
            prop_assert_eq!(describe(&restored), expected);
            fs::remove_dir_all(checkpoint).unwrap();
        }
    }
}

#[test]
fn credentials_are_left_out() {
    let scratch = tempfile::tempdir().unwrap();
    let at = |name: &str| scratch.path().canonicalize().unwrap().join(name);
    fs::create_dir_all(at("job/login")).unwrap();
    fs::write(at("job/login/key"), "secret").unwrap();
    fs::write(at("job/.npmrc"), "registry\ntoken=secret\n").unwrap();
    let credentials = [
        Credentials { path: at("job/login"), text: None },
        Credentials { path: at("job/.npmrc"), text: Some("token=secret\n".into()) },
    ];
    save_to(&at("job"), None, &at("checkpoint"), &credentials);
    restore_to(&at("checkpoint"), &at("restored"));
    assert!(!at("restored/login").exists());
    assert_eq!(fs::read_to_string(at("restored/.npmrc")).unwrap(), "registry\n");
}

#[test]
fn a_watcher_follows_a_folder_that_moves_and_does_not_count_a_listing() {
    let scratch = tempfile::tempdir().unwrap();
    let at = |name: &str| scratch.path().join(name);
    for file in ["top/src/read", "top/src/unread", "top/docs/page"] {
        fs::create_dir_all(at(file).parent().unwrap()).unwrap();
        fs::write(at(file), "").unwrap();
    }
    let watcher = Watcher::start().unwrap();
    watcher.watch(7, &at("top"), ["", "src", "docs", "absent"]).unwrap();
    fs::rename(at("top"), at("moved")).unwrap();
    fs::read(at("moved/src/read")).unwrap();
    assert_eq!(fs::read_dir(at("moved/src")).unwrap().count(), 2);
    fs::rename(at("moved/docs"), at("elsewhere")).unwrap();
    let accesses = watcher.take();
    assert_eq!(accesses.files, HashSet::from([(7, "src/read".into())]));
    assert_eq!(accesses.folders, HashSet::from([(7, "docs".into())]));
    assert!(watcher.take().files.is_empty());
}

#[test]
fn the_clock_parts_a_change_just_before_it_from_one_just_after() {
    let folder = tempfile::tempdir().unwrap();
    let clock = super::FileClock::beside(folder.path()).unwrap();
    let time_of_new_file = |name: String| {
        let file = fs::File::create(folder.path().join(name)).unwrap();
        super::scan::change_time(&file.metadata().unwrap())
    };
    for round in 0..50 {
        std::thread::sleep(std::time::Duration::from_millis(round % 5));
        let before = time_of_new_file(format!("before-{round}"));
        let now = clock.now().unwrap();
        let after = time_of_new_file(format!("after-{round}"));
        assert!(before < now && now <= after, "{before} {now} {after}");
    }
}
