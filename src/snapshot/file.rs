//! The file of `audit --save`: gzipped JSON, with the number of its format.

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

/// Where a snapshot is to be saved.
pub struct SaveTarget(PathBuf);

impl SaveTarget {
    /// Fails now, and not after the audit, if nothing can be saved there.
    pub fn new(path: &Path) -> Result<Self, FileError> {
        // A link is written through, and not replaced.
        let target = Self(path.canonicalize().unwrap_or_else(|_| path.into()));
        target.draft().map_err(|error| FileError::Write(path.into(), error))?;
        Ok(target)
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

pub fn load(path: &Path) -> Result<SavedAudit, FileError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Header {
        upgate_snapshot: u32,
    }

    const LIMIT: u64 = MAX_UNPACKED_MIB << 20;
    let mut packed = Vec::new();
    (File::open(path).and_then(|file| file.take(LIMIT).read_to_end(&mut packed)))
        .map_err(|error| FileError::Read(path.into(), error))?;
    let unpacked = MultiGzDecoder::new(&packed[..]);
    if unpacked.header().is_none() {
        return Err(FileError::NotGzipped(path.into()));
    }
    // A first pass, so that a cut or endless file is refused before any of it is kept.
    match io::copy(&mut unpacked.take(LIMIT + 1), &mut io::sink()) {
        Ok(0..=LIMIT) => {}
        Ok(_) => return Err(FileError::TooLarge(path.into())),
        Err(error) => return Err(FileError::Cut(path.into(), error)),
    }
    match parse::<Header>(path, &packed)?.upgate_snapshot {
        ..=FORMAT => Ok(parse::<Envelope<SavedAudit>>(path, &packed)?.audit),
        newer => Err(FileError::Newer(path.into(), newer)),
    }
}

fn parse<T: DeserializeOwned>(path: &Path, packed: &[u8]) -> Result<T, FileError> {
    serde_json::from_reader(BufReader::new(MultiGzDecoder::new(packed)))
        .map_err(|error| FileError::Foreign(path.into(), error))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;
    use std::{fs, io::Write};

    use super::*;
    use crate::{
        testing::{A_CRD, snapshot},
        text::with_causes,
    };

    fn gzipped(text: &[u8]) -> Vec<u8> {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(text).and_then(|()| gzip.finish()).unwrap()
    }

    fn audit() -> SavedAudit {
        let cluster =
            SavedCluster { context: None, kubeconfig: None, snapshot: Ok(snapshot(A_CRD)) };
        SavedAudit { is_fleet: false, clusters: vec![cluster] }
    }

    #[test]
    fn a_cut_foreign_newer_or_endless_file_is_refused_as_such() {
        let file = NamedTempFile::new().unwrap().into_temp_path();
        SaveTarget::new(&file).unwrap().save(&audit()).unwrap();
        let whole = fs::read(&file).unwrap();
        assert_eq!(load(&file).unwrap().clusters.len(), 1);
        let refusal = |bytes: &[u8]| {
            fs::write(&file, bytes).unwrap();
            with_causes(&load(&file).unwrap_err())
        };
        for end in 10..whole.len() {
            assert!(refusal(&whole[..end]).contains("cut short"), "{end}");
        }
        for (bytes, cause) in [
            (b"{}".to_vec(), "is not gzipped"),
            (Vec::new(), "is not gzipped"),
            (gzipped(b"kind: List"), "is not a snapshot"),
            (gzipped(br#"{"upgateSnapshot": 1, "audit": 7}"#), "is not a snapshot"),
            (gzipped(br#"{"upgateSnapshot": 2, "audit": 7}"#), "use a newer upgate"),
            (gzipped(&[b' '; 1 << 20]).repeat(1025), "limit of 1024 MiB"),
        ] {
            assert!(refusal(&bytes).contains(cause), "{cause}");
        }
    }

    fn holds(new: &Value, old: &Value) -> bool {
        match (new, old) {
            (_, Value::Object(fields)) => fields.iter().all(|(key, old)| holds(&new[key], old)),
            (Value::Array(new), Value::Array(old)) => {
                new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds(new, old))
            }
            _ => new == old,
        }
    }

    /// The file is a real audit's, and must never be written anew.
    #[test]
    fn a_file_of_format_1_opens_whole() {
        let path = Path::new("src/snapshot/format_1.json.gz");
        let json = BufReader::new(MultiGzDecoder::new(File::open(path).unwrap()));
        let stored: Value = serde_json::from_reader(json).unwrap();
        assert!(holds(&serde_json::to_value(load(path).unwrap()).unwrap(), &stored["audit"]));
    }

    #[test]
    fn a_save_that_fails_leaves_nothing_behind() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("saved");
        assert!(SaveTarget::new(&path.join("missing")).is_err());
        let target = SaveTarget::new(&path).unwrap();
        fs::create_dir(&path).unwrap();
        assert!(with_causes(&target.save(&audit()).unwrap_err()).contains("not a regular file"));
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
