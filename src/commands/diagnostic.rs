//! The messages that a command prints on stderr.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use crate::fleet::{ScanOutcome, SessionIndex};
use crate::sanitize::sanitize_text;

/// The severity of a [`Diagnostic`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// The result may be incomplete, or took longer than it should.
    Warning,
    /// Something could not be read.
    Error,
    /// A hint.
    Note,
}

/// One line for stderr. It displays as `warning: …`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Its severity.
    pub level: Level,
    /// Its text, with no control characters.
    pub message: String,
}

impl Diagnostic {
    pub(crate) fn new(level: Level, message: impl Display) -> Self {
        Self { level, message: sanitize_text(message) }
    }
}

impl Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Warning => "warning",
            Self::Error => "error",
            Self::Note => "note",
        })
    }
}

impl Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.level, self.message)
    }
}

/// Returns each problem of the scan of `index` that ended in `outcome`, once.
pub fn collect_diagnostics(index: &SessionIndex, outcome: &ScanOutcome) -> BTreeSet<Diagnostic> {
    let mut diagnostics = BTreeSet::new();
    diagnostics.extend(outcome.report.warnings.iter().map(|warning| Diagnostic::new(Level::Warning, warning)));
    diagnostics.extend(outcome.warnings.iter().map(|warning| Diagnostic::new(Level::Warning, warning)));
    diagnostics.extend(outcome.errors.iter().map(|error| Diagnostic::new(Level::Error, error)));
    if index.list_active_sources().is_empty() {
        diagnostics.extend(build_empty_result_hints(index));
    }
    diagnostics
}

/// Says where each source of `index` looks for sessions, and how to override that.
pub fn build_empty_result_hints(index: &SessionIndex) -> impl Iterator<Item = Diagnostic> {
    index.iter_source_configs().map(|config| {
        let info = config.source.get_info();
        let roots: Vec<_> = config.find_roots().roots.iter().map(|root| root.display().to_string()).collect();
        let location = if roots.is_empty() { "were found".to_owned() } else { format!("in {}", roots.join(" or ")) };
        let message = format!("no {} sessions {location}; to look elsewhere, set {}", info.title, info.root_override);
        Diagnostic::new(Level::Note, message)
    })
}
