//! The files that give a project's working directory, which no transcript records.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::MapAccess;

use crate::formats::MAX_VALUE_BYTES;
use crate::formats::json::{self, FromAnyValue, LazyValue, Lenient, Text};

/// How many projects are read from a registry.
const MAX_PROJECT_COUNT: usize = 100_000;

/// The working directories that one metadata file names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProjectRoots {
    /// A `.project_root`, which names that of its own directory.
    Marker(String),
    /// A `projects.json`, which names one for each directory name.
    Registry(HashMap<String, String>),
}

#[derive(Deserialize)]
struct RegistryFile {
    #[serde(default)]
    projects: Lenient<RootTable>,
}

/// The inverse of an object that maps each root to a directory name.
#[derive(Default)]
struct RootTable {
    roots: HashMap<String, String>,
    is_truncated: bool,
}

impl<'de> FromAnyValue<'de> for RootTable {
    fn from_object<A: MapAccess<'de>>(mut members: A) -> Result<Self, A::Error> {
        let mut table = Self::default();
        while let Some((Text(root), name)) = members.next_entry::<_, LazyValue<'_>>()? {
            if table.roots.len() == MAX_PROJECT_COUNT || root.len() > MAX_VALUE_BYTES {
                table.is_truncated = true;
            } else if let Some(name) = name.decode_text() {
                table.roots.entry(name.into_owned()).or_insert_with(|| root.into_owned());
            }
        }
        Ok(table)
    }
}

impl ProjectRoots {
    /// Parses the `text` of a `.project_root`.
    pub(super) fn parse_marker(text: &str, warnings: &mut Vec<String>) -> Option<Self> {
        let root = text.trim();
        if root.len() > MAX_VALUE_BYTES {
            warnings.push(format!("the path was truncated to {MAX_VALUE_BYTES} bytes"));
        }
        (!root.is_empty()).then(|| Self::Marker(root[..root.floor_char_boundary(MAX_VALUE_BYTES)].to_owned()))
    }

    /// Parses the `text` of a `projects.json`.
    pub(super) fn parse_registry(text: &str, warnings: &mut Vec<String>) -> Option<Self> {
        let format_warning = |error| format!("invalid JSON ({error}), so sessions may have no cwd; repair the file");
        let RegistryFile { projects: Lenient(table) } =
            json::parse_value(text).map_err(|error| warnings.push(format_warning(error))).ok()?;
        if table.is_truncated {
            warnings.push(format!(
                "skipped the projects after the first {MAX_PROJECT_COUNT}, and paths over {MAX_VALUE_BYTES} bytes"
            ));
        }
        Some(Self::Registry(table.roots))
    }

    /// Returns the working directory of the project whose files are in `tmp/<directory_name>`.
    pub(super) fn get_root(&self, directory_name: &str) -> Option<&String> {
        match self {
            Self::Marker(root) => Some(root),
            Self::Registry(roots) => roots.get(directory_name),
        }
    }
}
