//! Data folders that can't be used, and a disk that fills up.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use artemis_core_broker::{
    Broker, StartError,
    store::{FileStore, OpenError, Store},
};
use artemis_core_codec::{packet::Commit, types::ExceptionCode};
use tempfile::TempDir;

use crate::{
    peer::*,
    programs::{BROKER, ExampleBroker},
};

fn used_folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let broker = Broker::persistent(&folder).unwrap();
    let mut peer = Peer::with_queues(broker.port(), &["q"]);
    (0..20).for_each(|number| peer.put(message("q", 7_000 + number, 5_000)).unwrap());
    folder
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

#[track_caller]
fn refusal(folder: &TempDir) -> OpenError {
    let before = contents(folder.path());
    let Err(StartError::Folder(error)) = Broker::persistent(folder) else { panic!("it opened") };
    assert!(contents(folder.path()) == before, "the folder was changed");
    error
}

#[test]
fn a_folder_in_use_is_refused() {
    let folder = used_folder();
    let first = Broker::persistent(&folder).unwrap();
    assert!(matches!(refusal(&folder), OpenError::Locked(_)));
    assert_eq!(Peer::open(first.port(), false).depth("q"), Some(20));
}

#[test]
fn a_foreign_or_newer_folder_is_refused() {
    for name in ["notes.txt", "format"] {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(name), "mine").unwrap();
        assert!(matches!(refusal(&folder), OpenError::Foreign(_)));
    }
    let folder = used_folder();
    fs::write(folder.path().join("format"), "artemis-core-broker 2\n").unwrap();
    assert!(refusal(&folder).to_string().ends_with("has format 2, and this release reads up to 1"));
}

#[test]
fn a_damaged_folder_is_refused() {
    let folder = used_folder();
    let (store, format) = (folder.path().join("store.redb"), folder.path().join("format"));
    let good = fs::read(&store).unwrap();
    let flipped = |at: usize| [&good[..at], &[!good[at]], &good[at + 1..]].concat();
    let in_message =
        |text: &[u8]| good.windows(text.len()).position(|window| window == text).unwrap();
    for (what, bad) in [
        ("nothing", Vec::new()),
        ("only a header", good[..512].to_vec()),
        ("cut before a message", good[..in_message(b"7019;7019;") / 4096 * 4096].to_vec()),
        ("zeros", vec![0; good.len()]),
        ("zeros after the header", [&good[..4096], &vec![0; good.len() - 4096]].concat()),
        ("the magic number", flipped(1)),
        ("the first message", flipped(in_message(b"7000;7000;"))),
        ("the last message", flipped(in_message(b"7019;7019;"))),
    ] {
        fs::write(&store, bad).unwrap();
        assert!(matches!(refusal(&folder), OpenError::Damaged { .. }), "{what}");
    }
    fs::remove_file(&store).unwrap();
    assert!(refusal(&folder).to_string().ends_with("is damaged: store.redb is missing"));
    fs::write(&store, &good).unwrap();
    fs::remove_file(&format).unwrap();
    assert!(matches!(refusal(&folder), OpenError::Damaged { .. }));

    // As an editor or a checkout on Windows would leave it.
    fs::write(&format, "\u{feff}artemis-core-broker 1\r\n").unwrap();
    assert_eq!(Peer::open(Broker::persistent(&folder).unwrap().port(), false).depth("q"), Some(20));
}

#[test]
fn any_damaged_byte_of_the_header_is_refused_or_harmless() {
    let folder = used_folder();
    let good = contents(folder.path());
    let store = folder.path().join("store.redb");
    let size = FileStore::open(&folder).unwrap().size();
    for at in 0..320 {
        good.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
        let mut bad = good[&store].clone();
        bad[at] = !bad[at];
        fs::write(&store, bad).unwrap();
        match FileStore::open(&folder) {
            Ok(opened) => assert_eq!(opened.size(), size, "{at}"),
            Err(error) => assert!(matches!(error, OpenError::Damaged { .. }), "{at}: {error}"),
        }
    }
}

#[test]
fn damage_to_the_last_commit_before_a_crash_is_not_taken_for_the_crash() {
    let folder = tempfile::tempdir().unwrap();
    let broker = ExampleBroker::run(Command::new(&*BROKER).arg("--data-dir").arg(folder.path()));
    let mut peer = Peer::with_queues(broker.port, &["q"]);
    (6_980..=7_000).for_each(|number| peer.put(message("q", number, 100)).unwrap());
    drop(broker);

    let mut store = fs::read(folder.path().join("store.redb")).unwrap();
    let in_message = store.windows(10).position(|window| window == b"7000;7000;").unwrap();
    store[in_message] = b'8';
    fs::write(folder.path().join("store.redb"), store).unwrap();
    assert!(refusal(&folder).to_string().contains("has lost its last commit"));

    fs::remove_file(folder.path().join("commits")).unwrap();
    assert_eq!(Peer::open(Broker::persistent(&folder).unwrap().port(), false).depth("q"), Some(20));
}

#[test]
fn a_folder_whose_creation_was_cut_short_is_started_again() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["store.new", "format", ".DS_Store"] {
        fs::write(folder.path().join(name), "art").unwrap();
    }
    Broker::persistent(&folder).unwrap().stop().unwrap();
    Broker::persistent(&folder).unwrap().stop().unwrap();
}

#[test]
fn a_full_disk_refuses_sends_and_loses_nothing() {
    let folder = tempfile::tempdir().unwrap();
    // No file may pass 4 MiB, and a write that would fails.
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"trap "" XFSZ; ulimit -f 8192; exec "$@""#, "sh"]).arg(&*BROKER);
    let broker = ExampleBroker::run(
        limited.args(["--max-bytes", "100000", "--data-dir"]).arg(folder.path()),
    );
    let (mut peer, mut mover) =
        (Peer::with_queues(broker.port, &["q", "moved"]), Peer::open(broker.port, true));
    (0..40).for_each(|number| mover.put(message("moved", number, 90_000)).unwrap());
    let with_id = |number: i64| {
        message_with("q", number, 30_000, |builder| {
            builder.property("_AMQ_BRIDGE_DUP", &number.to_be_bytes()[..])
        })
    };

    let (accepted, refusal) =
        (0..).find_map(|number| Some((number, peer.put(with_id(number)).err()?))).unwrap();
    assert!(accepted > 20 && refusal == ExceptionCode::ADDRESS_FULL, "{accepted} {refusal}");
    broker.process.wait_for_log("cannot write to the disk");
    assert_eq!(mover.call(Commit::new()).unwrap_err(), ExceptionCode::ADDRESS_FULL);
    assert_eq!(peer.drain_numbers("q"), Vec::from_iter(0..accepted));

    // The refused message is no duplicate, and goes in once there is room.
    while peer.put(with_id(accepted)).is_err() {
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    drop(broker);
    let broker = Broker::persistent(&folder).unwrap();
    let mut peer = Peer::open(broker.port(), false);
    assert_eq!((peer.drain_numbers("q"), peer.depth("moved")), (vec![accepted], Some(0)));
}

/// Only so can removals be written once the disk is really full.
#[cfg(target_os = "linux")]
#[test]
fn the_store_has_no_holes() {
    use std::os::unix::fs::MetadataExt;
    let store = fs::metadata(used_folder().path().join("store.redb")).unwrap();
    assert!(store.blocks() * 512 >= store.len());
}
