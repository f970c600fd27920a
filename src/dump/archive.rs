//! Finds the files of a folder or an archive. Each is streamed, and nothing is written to disk.

use std::{
    cell::Cell,
    fs::File,
    io::{self, BufReader, Cursor, Read},
    path::{Path, PathBuf},
};

use flate2::read::MultiGzDecoder;
use lzma_rust2::XzReader;
use walkdir::WalkDir;
use zip::ZipArchive;

use super::{
    error::DumpError,
    limits::{LimitUse, Limits},
};

/// Enough to tell one format from another, even through gzip.
const HEAD_BYTES: u64 = 4096;
/// `xz -9` takes 65 MiB.
const MOST_XZ_MEMORY_KIB: u32 = 256 << 10;
/// The tar crate keeps a file's long name and other extensions in memory, whatever their size.
const MOST_TAR_HEADER_BYTES: u64 = 1 << 20;

const GZIP: &[u8] = b"\x1f\x8b";
const XZ: &[u8] = b"\xfd7zXZ\0";
const ZIP: &[u8] = b"PK\x03\x04";
const OTHER_PACKINGS: [(&str, &[u8]); 4] = [
    ("bzip2", b"BZh"),
    ("zstd", b"\x28\xb5\x2f\xfd"),
    ("7-Zip", b"7z\xbc\xaf"),
    ("RAR", b"Rar!\x1a"),
];

/// A file or folder that `--from` names. A file is opened once, so that it may be a pipe.
pub struct Opened {
    path: PathBuf,
    /// `None` for a folder.
    file: Option<Peeked<File>>,
}

/// A stream whose first bytes can be looked at.
struct Peeked<R> {
    head: Vec<u8>,
    rest: R,
}

impl<R: Read> Peeked<R> {
    fn new(mut rest: R) -> io::Result<Self> {
        let mut head = Vec::new();
        (&mut rest).take(HEAD_BYTES).read_to_end(&mut head)?;
        Ok(Self { head, rest })
    }

    fn whole(self) -> impl Read {
        BufReader::with_capacity(64 << 10, Cursor::new(self.head).chain(self.rest))
    }
}

/// Gets each file's path within the dump, and its contents. The path is `None` if that file is all
/// there is.
pub type Visit<'a> = dyn FnMut(Option<&str>, &mut dyn Read) -> Result<(), DumpError> + 'a;

impl Opened {
    pub fn new(path: &Path) -> Result<Self, DumpError> {
        let file = if path.is_dir() {
            None
        } else {
            let file = File::open(path).and_then(Peeked::new);
            Some(file.map_err(|error| DumpError::Read(path.into(), error))?)
        };
        Ok(Self { path: path.into(), file })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The first bytes of a file.
    pub fn head(&self) -> &[u8] {
        self.file.as_ref().map_or(&[], |file| &file.head)
    }

    /// All bytes of a file.
    pub fn into_bytes(self) -> Option<impl Read> {
        self.file.map(Peeked::whole)
    }

    pub(super) fn each_file(self, limits: Limits, visit: &mut Visit<'_>) -> Result<(), DumpError> {
        let mut walk = Walk { root: &self.path, files: LimitUse::new(limits.files), limits, visit };
        match self.file {
            None => walk.folder(),
            Some(file) if file.head.starts_with(ZIP) => walk.zip(file.rest),
            Some(file) if file.head.starts_with(GZIP) => {
                walk.unpacked(&mut MultiGzDecoder::new(file.whole()))
            }
            Some(file) if file.head.starts_with(XZ) => {
                walk.unpacked(&mut XzReader::new_mem_limit(file.whole(), true, MOST_XZ_MEMORY_KIB))
            }
            Some(file) => {
                let other = OTHER_PACKINGS.iter().find(|(_, mark)| file.head.starts_with(mark));
                match other {
                    Some((name, _)) => Err(DumpError::Packing(self.path.clone(), name)),
                    None => walk.unpacked(&mut file.whole()),
                }
            }
        }
    }
}

struct Walk<'a, 'v> {
    root: &'a Path,
    limits: Limits,
    files: LimitUse,
    visit: &'a mut Visit<'v>,
}

impl Walk<'_, '_> {
    fn damaged(&self, error: impl Into<io::Error>) -> DumpError {
        DumpError::Damaged(self.root.into(), error.into())
    }

    fn count_file(&self) -> Result<(), DumpError> {
        if self.files.spend(1) {
            return Ok(());
        }
        Err(DumpError::PastLimit(self.root.into(), format!("{} files", self.files.limit())))
    }

    /// Links are not followed, so nothing outside the folder is read.
    fn folder(&mut self) -> Result<(), DumpError> {
        // The folder's own name may be a part of a bundle's layout.
        let root = self.root.canonicalize();
        let root = root.map_err(|error| DumpError::Read(self.root.into(), error))?;
        let above = root.parent().unwrap_or(&root);
        for entry in WalkDir::new(&root).sort_by_file_name() {
            let entry = entry.map_err(|error| {
                DumpError::Read(error.path().unwrap_or(self.root).into(), error.into())
            })?;
            self.count_file()?;
            if entry.file_type().is_file() {
                let name = entry.path().strip_prefix(above).unwrap_or(entry.path());
                let mut file = LazyFile { path: entry.path(), file: None };
                (self.visit)(Some(&name.to_string_lossy()), &mut file)?;
            }
        }
        Ok(())
    }

    fn zip(&mut self, file: File) -> Result<(), DumpError> {
        let mut archive =
            ZipArchive::new(BufReader::new(file)).map_err(|error| self.damaged(error))?;
        for index in 0..archive.len() {
            self.count_file()?;
            let mut entry = archive.by_index(index).map_err(|error| {
                DumpError::Read(self.root.into(), io::Error::other(error.to_string()))
            })?;
            if entry.is_file() {
                let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
                (self.visit)(Some(&name), &mut entry)?;
            }
        }
        Ok(())
    }

    /// A tar archive, or one text.
    fn unpacked(&mut self, input: &mut dyn Read) -> Result<(), DumpError> {
        let input = Peeked::new(input).map_err(|error| self.damaged(error))?;
        if input.head.get(257..262) == Some(b"ustar") {
            self.tar(input.whole())
        } else {
            (self.visit)(None, &mut input.whole())
        }
    }

    fn tar(&mut self, input: impl Read) -> Result<(), DumpError> {
        let size = LimitUse::new(self.limits.archive_bytes);
        let until_next_file = Cell::new(MOST_TAR_HEADER_BYTES);
        let mut archive = tar::Archive::new(Rationed { input, left: &until_next_file });
        for entry in archive.entries().map_err(|error| self.damaged(error))? {
            let mut entry = entry.map_err(|error| self.damaged(error))?;
            self.count_file()?;
            // By what its headers took and what they state, so that it is refused unread.
            let headers = MOST_TAR_HEADER_BYTES.saturating_sub(until_next_file.get());
            if !size.spend(entry.size().saturating_add(headers)) {
                return Err(DumpError::PastLimit(self.root.into(), size.in_gib() + " unpacked"));
            }
            until_next_file.set(entry.size() + MOST_TAR_HEADER_BYTES);
            if entry.header().entry_type().is_file() {
                let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
                (self.visit)(Some(&name), &mut entry)?;
            }
        }
        // The checksum of gzip or xz comes last.
        let rest = io::copy(&mut archive.into_inner(), &mut io::sink());
        rest.map(drop).map_err(|error| self.damaged(error))
    }
}

/// Most files of a bundle are logs, which are never opened.
struct LazyFile<'a> {
    path: &'a Path,
    file: Option<File>,
}

impl Read for LazyFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.file {
            Some(file) => file.read(buffer),
            None => self.file.insert(File::open(self.path)?).read(buffer),
        }
    }
}

/// Reads no more than `left`.
struct Rationed<'a, R> {
    input: R,
    left: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        let left = self.left.get().checked_sub(length as u64);
        self.left.set(left.ok_or_else(|| io::Error::other("a header is over 1 MiB long"))?);
        Ok(length)
    }
}
