//! Why a command failed.

use std::io;
use std::path::PathBuf;

use crate::cache::StoreError;
use crate::usage::PriceFileError;

/// A failure that leaves a command with no result. The `construct` program exits with 2.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CommandError {
    /// No variable names a directory that is needed.
    #[error("there is no home directory; set HOME or {variable_name}")]
    NoHomeDirectory {
        /// The variable that overrides that directory.
        variable_name: &'static str,
    },
    /// A relative path cannot be made absolute.
    #[error("cannot resolve {}: {cause}; give an absolute path", path.display())]
    RelativePath {
        /// The path.
        path: PathBuf,
        /// Why not.
        cause: io::Error,
    },
    /// The price file cannot be read.
    #[error("cannot read the price file {}: {cause}; check its path and permissions", path.display())]
    UnreadablePrices {
        /// The price file.
        path: PathBuf,
        /// Why not.
        cause: io::Error,
    },
    /// The price file is malformed.
    #[error("invalid price file {}: {cause}", path.display())]
    InvalidPrices {
        /// The price file.
        path: PathBuf,
        /// The key and the cause.
        cause: PriceFileError,
    },
    /// The database cannot be cleared.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The database is locked or unreadable, so no checkpoint was compared.
    #[error("cannot verify checkpoints: {0}")]
    NothingVerified(StoreError),
}
