//! The file of `audit --save`: gzipped JSON, with the number of its format.

pub mod gaps;
#[cfg(test)]
mod tests;

use std::{
    fs::File,
    io::{self, BufReader, BufWriter, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tempfile::NamedTempFile;

use super::Snapshot;

/// Renaming a field of any stored type, or changing what it means, takes a new number and a
/// migration.
const FORMAT: u32 = 1;
const MAX_UNPACKED_MIB: u64 = 1024;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedAudit {
    /// Made with `--contexts`, even if that matched one.
    pub is_fleet: bool,
    pub clusters: Vec<SavedCluster>,
}

impl SavedAudit {
    /// Of the clusters that could be read.
    pub fn snapshots_mut(&mut self) -> impl Iterator<Item = &mut Snapshot> {
        self.clusters.iter_mut().filter_map(|cluster| cluster.snapshot.as_mut().ok())
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SavedCluster {
    pub context: Option<Arc<str>>,
    pub kubeconfig: Option<Arc<str>>,
    /// The error is why the cluster could not be read.
    pub snapshot: Result<Snapshot, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<T> {
    upgate_snapshot: u32,
    written_by: String,
    audit: T,
}

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("cannot save to {0}")]
    Write(PathBuf, #[source] io::Error),
    #[error("{0} exists, and is not a saved cluster; remove it, or give --save another name")]
    NotReplaceable(PathBuf),
    #[error("cannot read {0}")]
    Read(PathBuf, #[source] io::Error),
    #[error("{0} is not gzipped, as a snapshot from `upgate audit --save` is")]
    NotGzipped(PathBuf),
    #[error("{0} is cut short or damaged")]
    Cut(PathBuf, #[source] io::Error),
    #[error("{0} unpacks to more than the limit of {MAX_UNPACKED_MIB} MiB")]
    TooLarge(PathBuf),
    #[error("{0} is not a snapshot from `upgate audit --save`")]
    Foreign(PathBuf, #[source] serde_json::Error),
    #[error("{0} has format {1}, and this upgate reads format {FORMAT}; use a newer upgate")]
    Newer(PathBuf, u32),
}

/// Where a snapshot is to be saved: a new file, an empty one, or an earlier snapshot.
pub struct SaveTarget(PathBuf);

impl SaveTarget {
    /// Fails now, and not after the audit, if nothing can be saved there.
    pub fn new(path: &Path) -> Result<Self, FileError> {
        // A link is written through, and not replaced.
        let target = Self(path.canonicalize().unwrap_or_else(|_| path.into()));
        target.draft().map_err(|error| FileError::Write(path.into(), error))?;
        target.has_earlier_snapshot()?;
        Ok(target)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Fails if the file holds anything else, such as a kubeconfig.
    pub fn has_earlier_snapshot(&self) -> Result<bool, FileError> {
        let path = self.path();
        // An empty file is what `mktemp` leaves.
        if !path.metadata().is_ok_and(|existing| existing.is_file() && existing.len() > 0) {
            return Ok(false);
        }
        match read_packed(path, open(path)?).and_then(|packed| format_of(path, &packed)) {
            Ok(_) => Ok(true),
            Err(unreadable @ FileError::Read(..)) => Err(unreadable),
            Err(_) => Err(FileError::NotReplaceable(path.into())),
        }
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        if self.0.metadata().is_ok_and(|existing| !existing.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        NamedTempFile::new_in(self.0.parent().unwrap_or(Path::new("")))
    }

    /// The file appears whole, or stays as it was.
    pub fn save(&self, audit: &SavedAudit) -> Result<(), FileError> {
        let written_by = env!("CARGO_PKG_VERSION").into();
        let envelope = Envelope { upgate_snapshot: FORMAT, written_by, audit };
        let write = || -> io::Result<()> {
            let mut json = BufWriter::new(GzEncoder::new(self.draft()?, Compression::default()));
            serde_json::to_writer(&mut json, &envelope)?;
            let draft = json.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?;
            draft.as_file().sync_all()?;
            draft.persist(&self.0).map(drop).map_err(|error| error.error)
        };
        write().map_err(|error| FileError::Write(self.0.clone(), error))
    }
}

/// Each snapshot comes with a gap for whatever the file lacks.
pub fn load(path: &Path) -> Result<SavedAudit, FileError> {
    load_from(path, open(path)?)
}

/// Whether a file that begins with these bytes is meant as a snapshot, and not as a dump.
pub fn begins_snapshot(head: &[u8]) -> bool {
    let mut start = Vec::new();
    // The stream breaks off with `head`, after it has given what it has.
    MultiGzDecoder::new(head).take(64).read_to_end(&mut start).ok();
    if start.is_empty() {
        // One that was unpacked is then told so.
        start = head.into();
    }
    start.retain(|byte| !byte.is_ascii_whitespace());
    let is_first = |key: &&str| start.starts_with(format!("{{\"{key}\"").as_bytes());
    ["upgateSnapshot", "writtenBy", "audit"].iter().any(is_first)
}

pub fn load_from(path: &Path, file: impl Read) -> Result<SavedAudit, FileError> {
    let packed = read_packed(path, file)?;
    let format = format_of(path, &packed)?;
    if format > FORMAT {
        return Err(FileError::Newer(path.into(), format));
    }
    let mut audit = parse::<Envelope<SavedAudit>>(path, &packed)?.audit;
    audit.snapshots_mut().for_each(gaps::note_missing);
    Ok(audit)
}

fn open(path: &Path) -> Result<File, FileError> {
    File::open(path).map_err(|error| FileError::Read(path.into(), error))
}

/// The file's bytes, once they are known to unpack whole and within the limit.
fn read_packed(path: &Path, file: impl Read) -> Result<Vec<u8>, FileError> {
    const LIMIT: u64 = MAX_UNPACKED_MIB << 20;
    let mut packed = Vec::new();
    file.take(LIMIT)
        .read_to_end(&mut packed)
        .map_err(|error| FileError::Read(path.into(), error))?;
    let unpacked = MultiGzDecoder::new(&packed[..]);
    if unpacked.header().is_none() {
        return Err(FileError::NotGzipped(path.into()));
    }
    // A first pass, so that a cut or endless file is refused before any of it is kept.
    match io::copy(&mut unpacked.take(LIMIT + 1), &mut io::sink()) {
        Ok(0..=LIMIT) => Ok(packed),
        Ok(_) => Err(FileError::TooLarge(path.into())),
        Err(error) => Err(FileError::Cut(path.into(), error)),
    }
}

fn format_of(path: &Path, packed: &[u8]) -> Result<u32, FileError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Header {
        upgate_snapshot: u32,
    }

    parse::<Header>(path, packed).map(|header| header.upgate_snapshot)
}

fn parse<T: DeserializeOwned>(path: &Path, packed: &[u8]) -> Result<T, FileError> {
    serde_json::from_reader(BufReader::new(MultiGzDecoder::new(packed)))
        .map_err(|error| FileError::Foreign(path.into(), error))
}
