//! Accesses many files through a descriptor of their common directory, which the kernel then resolves only once.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};

use super::open_file;
use super::stat::{FileStat, FileStatus, observe_file};

/// With fewer files, opening their directory costs more than it saves.
const MIN_FILE_COUNT: usize = 32;

/// The common directory of some files, if they have one. A path outside it is accessed as usual.
pub(crate) struct CommonDirectory {
    /// Its path with a final slash, and its descriptor.
    directory: Option<(Vec<u8>, OwnedFd)>,
}

impl CommonDirectory {
    /// Opens the deepest directory that contains the first and the last of `paths`.
    pub fn from_paths<'a>(mut paths: impl DoubleEndedIterator<Item = &'a OsStr> + ExactSizeIterator) -> Self {
        let has_many_files = paths.len() >= MIN_FILE_COUNT;
        let open_directory = |(first, last): (&OsStr, &OsStr)| {
            let common_length = first.as_bytes().iter().zip(last.as_bytes()).take_while(|(a, b)| a == b).count();
            let prefix = &first.as_bytes()[..=memchr::memrchr(b'/', &first.as_bytes()[..common_length])?];
            let descriptor = rustix::fs::open(prefix, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).ok()?;
            Some((prefix.to_vec(), descriptor))
        };
        Self { directory: paths.next().zip(paths.next_back()).filter(|_| has_many_files).and_then(open_directory) }
    }

    /// Like [`observe_file`].
    pub fn observe_file(&self, path: &Path, clock_tick: Option<Duration>) -> FileStatus {
        let observe = |(directory, path)| FileStat::observe_regular_file(directory, path, clock_tick);
        self.split_path(path).and_then(observe).map_or_else(|| observe_file(path, clock_tick), FileStatus::Regular)
    }

    /// Like [`open_file`].
    pub fn open_file(&self, path: &Path) -> io::Result<File> {
        let Some((directory, path)) = self.split_path(path) else { return open_file(path) };
        Ok(rustix::fs::openat(directory, path, OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?.into())
    }

    fn split_path<'a>(&self, path: &'a Path) -> Option<(&OwnedFd, &'a [u8])> {
        let (prefix, descriptor) = self.directory.as_ref()?;
        let relative_path = path.as_os_str().as_bytes().strip_prefix(&**prefix)?;
        (!relative_path.starts_with(b"/")).then_some((descriptor, relative_path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_equals_that_of_the_full_path() {
        let scratch = tempfile::tempdir().unwrap();
        let paths = ["file", "/file", "link", "dangling", "missing", "file/child", "."];
        let paths = paths.map(|name| format!("{}/{name}", scratch.path().display()));
        std::fs::write(&paths[0], "text").unwrap();
        std::os::unix::fs::symlink("file", &paths[2]).unwrap();
        std::os::unix::fs::symlink("missing", &paths[3]).unwrap();
        let directory = CommonDirectory::from_paths(std::iter::repeat_n(paths[0].as_ref(), MIN_FILE_COUNT));
        assert!(directory.directory.is_some());
        for path in paths.iter().map(Path::new) {
            let expected = format!("{:?}", observe_file(path, Some(Duration::ZERO)));
            assert_eq!(format!("{:?}", directory.observe_file(path, Some(Duration::ZERO))), expected);
        }
    }
}
