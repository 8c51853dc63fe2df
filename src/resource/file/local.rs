//! Files on the controller, each read and hashed once for all hosts.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::Mutex;
use sha1::{Digest, Sha1};

use super::contents::{Body, MAX_INLINE_BYTES, Origin};
use crate::error::{Error, Result};
use crate::source::Source;

/// Tells whether a file has changed, as an earlier task may have had it do.
type Stamp = [i64; 4];
type Slot<T> = Arc<OnceLock<Result<T>>>;
type Slots<T> = HashMap<PathBuf, (Stamp, Slot<T>)>;

/// What has been worked out from files. Hosts that ask at once wait for the first.
pub struct Cache<T>(LazyLock<Mutex<Slots<T>>>);

impl<T: Clone> Cache<T> {
    pub const fn new() -> Cache<T> {
        Cache(LazyLock::new(Mutex::default))
    }

    pub fn get(&self, path: &Path, load: impl FnOnce(&Metadata) -> Result<T>) -> Result<T> {
        let found = path.metadata().map_err(|error| Error::unreadable(path, error))?;
        if !found.is_file() {
            return Err(Error::unreadable(path, "it is not a regular file"));
        }
        let stamp = [found.ino() as i64, found.size() as i64, found.ctime(), found.ctime_nsec()];
        let slot = {
            let mut slots = self.0.lock();
            let known = slots.entry(path.into()).or_default();
            if known.0 != stamp {
                *known = (stamp, Slot::default());
            }
            known.1.clone()
        };
        slot.get_or_init(|| load(&found)).clone()
    }
}

/// A file's content. With `decrypt`, a vault file stands for what it holds.
pub fn body(path: &Path, decrypt: bool) -> Result<Body> {
    static BODIES: [Cache<Body>; 2] = [Cache::new(), Cache::new()];
    let unreadable = |error| Error::unreadable(path, error);
    BODIES[usize::from(decrypt)].get(path, |found| {
        let (mut file, mut bytes) = (File::open(path).map_err(unreadable)?, Vec::with_capacity(64));
        (&mut file).take(MAX_INLINE_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        if decrypt && crate::vault::is_sealed(&bytes) {
            file.read_to_end(&mut bytes).map_err(unreadable)?;
            return Ok(Body::of(
                crate::vault::open_secret_file(bytes).map_err(|error| error.within(path.display()))?.into(),
            ));
        }
        if bytes.len() as u64 <= MAX_INLINE_BYTES {
            return Ok(Body::of(bytes.into()));
        }
        let checksum = copy_and_hash(&mut bytes.chain(file), &mut io::sink()).map_err(unreadable)?;
        Ok(Body { checksum: Some(checksum), bytes: None, origin: Some(Origin::Controller(path.into(), found.len())) })
    })
}

pub fn template(path: &Path) -> Result<Arc<Source>> {
    static SOURCES: Cache<Arc<Source>> = Cache::new();
    SOURCES.get(path, |_| Source::read_content(path).map_err(|error| Error::unreadable(path, error)))
}

/// Returns the SHA-1 of what passed through.
pub fn copy_and_hash(from: &mut dyn Read, to: &mut dyn io::Write) -> io::Result<String> {
    let (mut hash, mut buffer) = (Sha1::new(), vec![0; 256 << 10]);
    loop {
        let length = from.read(&mut buffer)?;
        if length == 0 {
            return Ok(data_encoding::HEXLOWER.encode(&hash.finalize()));
        }
        hash.update(&buffer[..length]);
        to.write_all(&buffer[..length])?;
    }
}

/// The names in a folder, sorted.
pub fn children(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = listed.map_err(|error| Error::unreadable(folder, error))?;
    paths.sort();
    Ok(paths)
}
