//! Proves that a line lacks some keys, without parsing it.

use memchr::memmem::Finder;

/// Searches JSON text for keys, at any depth.
#[derive(Clone, Debug)]
pub struct KeyFinder {
    key_finders: Vec<Finder<'static>>,
    escape_finder: Finder<'static>,
}

impl KeyFinder {
    /// Returns a finder of `keys`, which must consist of ASCII letters.
    pub fn new(keys: &[&str]) -> Self {
        let key_finders = keys.iter().map(|key| Finder::new(&format!("\"{key}\"")).into_owned()).collect();
        Self { key_finders, escape_finder: Finder::new(br"\u00") }
    }

    /// Returns false only if `json` has none of the keys. A letter that is written as an escape could be part of one.
    pub fn may_have_key(&self, json: &[u8]) -> bool {
        let is_escaped_letter = |start: usize| matches!(json.get(start + br"\u00".len()), Some(b'4'..=b'7'));
        self.key_finders.iter().any(|finder| finder.find(json).is_some())
            || self.escape_finder.find_iter(json).any(is_escaped_letter)
    }
}
