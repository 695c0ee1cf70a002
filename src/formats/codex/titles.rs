//! Thread names, from `session_index.jsonl`.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use serde::Deserialize;

use crate::cache::hash_id;
use crate::formats::MAX_VALUE_BYTES;
use crate::formats::json::{LazyValue, parse_record};

/// How many threads' names are kept. Those that were set last come first.
const MAX_TITLE_COUNT: usize = 500_000;

/// The names that users gave to their threads.
#[derive(Clone, Debug, Default)]
pub struct ThreadTitles {
    /// By the hash of the thread's id. An empty title means that the name was removed.
    titles: HashMap<u64, Box<str>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct IndexRecord<'a> {
    id: LazyValue<'a>,
    thread_name: LazyValue<'a>,
}

impl ThreadTitles {
    /// Parses the `content` of `session_index.jsonl`, and describes in `warnings` what it leaves out.
    pub(super) fn parse_index(content: &[u8], warnings: &mut Vec<String>) -> Self {
        let mut titles = HashMap::default();
        let mut invalid_line_count = 0;
        let mut truncated_title_count = 0;
        for (index_from_end, line) in content.rsplit(|byte| *byte == b'\n').enumerate() {
            let Some(record) = parse_record::<IndexRecord<'_>>(line) else {
                // Codex may still be writing an unterminated last line.
                invalid_line_count += usize::from(index_from_end > 0 && !line.trim_ascii().is_empty());
                continue;
            };
            let Some(id) = record.id.decode_text() else { continue };
            let title_count = titles.len();
            let Entry::Vacant(entry) = titles.entry(hash_id(&id)) else { continue };
            if title_count == MAX_TITLE_COUNT {
                warnings.push(format!("names more than {MAX_TITLE_COUNT} threads; the oldest names are not shown"));
                break;
            }
            let title = record.thread_name.decode_text().unwrap_or_default();
            let title = title.trim();
            truncated_title_count += usize::from(title.len() > MAX_VALUE_BYTES);
            entry.insert(title[..title.floor_char_boundary(MAX_VALUE_BYTES)].into());
        }
        if invalid_line_count > 0 {
            warnings.push(format!("skipped {invalid_line_count} invalid line(s); some titles may be missing"));
        }
        if truncated_title_count > 0 {
            warnings.push(format!("truncated {truncated_title_count} title(s) to {MAX_VALUE_BYTES} bytes"));
        }
        Self { titles }
    }

    /// Returns the name of the thread `thread_id`.
    pub fn get_title(&self, thread_id: &str) -> Option<&str> {
        self.titles.get(&hash_id(thread_id)).map(|title| &**title).filter(|title| !title.is_empty())
    }
}
