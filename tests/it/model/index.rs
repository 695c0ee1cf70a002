//! With transcripts that share calls, four results equal a full scan: an index that is told the changed paths, the
//! changes that it returns, a query that loads only some sessions, and the output tables.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use construct_cache::Cache;
use construct_cache::fleet::{Changes, PartialResult, Query, SaveMode, Selection, Session, SessionIndex, SourceConfig};
use construct_cache::formats::{Window, list_builtin_sources};
use rusqlite::Connection;
use serde_json::{Value, json};

use super::script::Script;
use crate::support::random::{self, LineGenerator};
use crate::support::{NOW, get_seeds, write_file};

const STEP_COUNT: usize = 8;

/// A source, and where a script puts its files.
struct Layout {
    source_name: &'static str,
    generate_line: LineGenerator,
    roots: &'static [&'static str],
    transcripts: &'static [&'static str],
    /// A metadata file, and the contents that a script may give it.
    metadata: Option<(&'static str, &'static [&'static str])>,
}

#[test]
fn construct_sessions_equal_a_full_scan() {
    const CONTENTS: &[&str] = &[
        r#"{"forked_from":{"session_id":"a","is_reset_snapshot":true}}"#,
        r#"{"parent_session_id":"c","title":"child","last_event_at":"2030-01-01T00:00:00Z"}"#,
        "{",
    ];
    run_scripts(&Layout {
        source_name: "construct",
        generate_line: random::generate_construct_line,
        roots: &["sessions"],
        transcripts: &["sessions/a/transcript.jsonl", "sessions/b/transcript.jsonl", "sessions/c/transcript.jsonl"],
        metadata: Some(("sessions/b/meta.json", CONTENTS)),
    });
}

#[test]
fn claude_sessions_equal_a_full_scan() {
    run_scripts(&Layout {
        source_name: "claude",
        generate_line: random::generate_claude_line,
        roots: &["projects"],
        transcripts: &["projects/p/main.jsonl", "projects/q/fork.jsonl", "projects/p/main/subagents/agent-1.jsonl"],
        metadata: None,
    });
}

#[test]
fn codex_sessions_equal_a_full_scan() {
    const CONTENTS: &[&str] = &[r#"{"id":"a","thread_name":"one"}"#, r#"{"id":"b","thread_name":"two"}"#];
    run_scripts(&Layout {
        source_name: "codex",
        generate_line: random::generate_codex_line,
        roots: &["sessions", "archived_sessions"],
        transcripts: &["sessions/2027/a.jsonl", "sessions/2027/01/b.jsonl", "archived_sessions/a.jsonl"],
        metadata: Some(("session_index.jsonl", CONTENTS)),
    });
}

#[test]
fn pi_sessions_equal_a_full_scan() {
    run_scripts(&Layout {
        source_name: "pi",
        generate_line: random::generate_pi_line,
        roots: &["sessions"],
        transcripts: &["sessions/--p--/1_a.jsonl", "sessions/--p--/2_b.jsonl", "sessions/--q--/3_c.jsonl"],
        metadata: None,
    });
}

#[test]
fn gemini_sessions_equal_a_full_scan() {
    run_scripts(&Layout {
        source_name: "gemini",
        generate_line: random::generate_gemini_line,
        roots: &["tmp"],
        transcripts: &["tmp/p/chats/session-1-a.jsonl", "tmp/p/chats/session-2-b.jsonl", "tmp/p/chats/a/c.jsonl"],
        metadata: Some(("tmp/p/.project_root", &["/src/one", "/src/two"])),
    });
}

fn run_scripts(layout: &Layout) {
    let shared_call_count: usize = get_seeds(60).map(|seed| run_script(layout, seed)).sum();
    assert!(shared_call_count > 0, "no script had a call in two transcripts");
}

/// Returns how often a session had several transcripts, or lost all of its calls to another.
fn run_script(layout: &Layout, seed: u64) -> usize {
    let mut script = Script::new(seed, layout.generate_line, layout.transcripts);
    let source = list_builtin_sources().into_iter().find(|source| source.get_name() == layout.source_name).unwrap();
    let config = SourceConfig::with_roots(source, layout.roots.iter().map(|root| script.join_path(root)).collect());
    let create_index = |cache| SessionIndex::new(cache, vec![config.clone()]);
    let now = NOW.parse().unwrap();
    let window = Window::with_clock(now, Window::DEFAULT_LENGTH, now);
    let build_query = |selection, save_mode| Query { selection, window, save_mode };

    layout.metadata.inspect(|(path, contents)| write_file(&script.join_path(path), contents[0]));
    let mut resident_index = create_index(script.create_cache());
    let mut subscriber = BTreeMap::new();
    let mut is_metadata_exported = true;
    let mut shared_call_count = 0;
    for _ in 0..STEP_COUNT {
        let mut changed_paths = script.apply_step();
        if let Some((path, contents)) = layout.metadata.filter(|_| script.rng.u8(..5) == 0) {
            script.log += " WriteMetadata";
            changed_paths.push(script.join_path(path));
            write_file(&script.join_path(path), contents[script.rng.usize(..contents.len())]);
            is_metadata_exported = false;
        }
        // A watcher also reports the directories that were created.
        let directories = changed_paths.iter().flat_map(|path| path.ancestors().skip(1).take(3).map(PathBuf::from));
        let known_directories = resident_index.list_directories();
        let is_new = |path: &PathBuf| {
            !known_directories.contains(path) && config.find_roots().roots.iter().any(|root| path.starts_with(root))
        };
        changed_paths.extend(Vec::from_iter(directories.filter(is_new)));

        let save_mode = if script.rng.bool() { SaveMode::Defer } else { SaveMode::Checkpoints };
        let mut refresh_paths = || {
            let result = resident_index.refresh_paths(&changed_paths, &build_query(Selection::All, save_mode));
            apply_changes(&mut subscriber, result)
        };
        refresh_paths();
        script.finish_verification(refresh_paths);

        let mut full_index = create_index(Cache::in_memory());
        full_index.refresh_all(&build_query(Selection::All, SaveMode::Defer));
        let expected: Vec<_> = full_index.iter_sessions().collect();
        assert_eq!(Vec::from_iter(resident_index.iter_sessions()), expected, "{}", script.log);
        assert_eq!(Vec::from_iter(subscriber.values()), expected, "{}", script.log);
        let has_lost_calls = |session: &&&Arc<Session>| session.calls.is_empty() && session.summary.seq >= 10;
        shared_call_count +=
            expected.iter().filter(|session| !session.other_paths.is_empty() || has_lost_calls(session)).count();
        if script.rng.bool() {
            continue;
        }

        // What the resident index has verified may not be saved.
        let run_command = |query: &Query| {
            let mut index = create_index(script.create_cache());
            let bytes_verified = index.refresh_all(query).outcome.report.bytes_verified;
            (index, bytes_verified)
        };
        script.finish_verification(|| run_command(&build_query(Selection::None, SaveMode::Checkpoints)).1);
        let selection = choose_selection(seed as usize + script.log.len(), &expected);
        let (partial_index, _) = run_command(&build_query(selection.clone(), SaveMode::Checkpoints));
        assert_partial_result(&selection, &partial_index, &expected, &script.log);

        // The output tables have metadata as of a transcript's last change, unless they are rebuilt.
        if std::mem::replace(&mut is_metadata_exported, true) {
            run_command(&build_query(Selection::None, SaveMode::Everything));
        } else {
            assert_eq!(create_index(script.create_cache()).verify_checkpoints(window).value, [], "{}", script.log);
        }
        assert_output_tables(&Connection::open(script.join_path("checkpoints.db")).unwrap(), &expected, &script.log);
    }
    shared_call_count
}

/// Returns the bytes that the refresh verified.
fn apply_changes(sessions: &mut BTreeMap<std::ffi::OsString, Arc<Session>>, result: PartialResult<Changes>) -> u64 {
    assert_eq!(result.outcome.report.warnings, []);
    for session in result.value.removed {
        assert!(sessions.remove(session.path.as_os_str()).is_some());
    }
    sessions.extend(result.value.updated.into_iter().map(|session| (session.path.clone().into(), session)));
    result.outcome.report.bytes_verified
}

fn choose_selection(choice: usize, sessions: &[&Arc<Session>]) -> Selection {
    let session = sessions.get(choice % sessions.len().max(1));
    match choice % 4 {
        0 => Selection::Latest(1),
        1 => {
            Selection::Matching { id_prefix: session.map(|session| session.id.clone()), path: None, calls_since: None }
        }
        2 => Selection::Matching {
            id_prefix: None,
            path: session.map(|session| session.path.clone()),
            calls_since: None,
        },
        _ => {
            let calls_since = session.and_then(|session| session.calls.iter().map(|call| call.at).max());
            Selection::Matching { id_prefix: None, path: None, calls_since }
        }
    }
}

fn assert_partial_result(selection: &Selection, index: &SessionIndex, all_sessions: &[&Arc<Session>], log: &str) {
    let latest_activity = all_sessions.iter().map(|session| session.summary.last_activity_at).max();
    let is_selected = |session: &Session| match selection {
        Selection::Matching { id_prefix, path, calls_since } => {
            id_prefix.as_ref().is_some_and(|prefix| session.id.starts_with(prefix))
                || path.as_ref() == Some(&session.path)
                || calls_since.is_some_and(|since| session.calls.iter().any(|call| call.at >= since))
        }
        _ => Some(session.summary.last_activity_at) == latest_activity,
    };
    let loaded_sessions: Vec<_> = index.iter_sessions().collect();
    for session in &loaded_sessions {
        assert!(all_sessions.contains(session), "{selection:?} gave a wrong {session:?}; {log}");
    }
    for session in all_sessions.iter().filter(|session| is_selected(session)) {
        assert!(loaded_sessions.contains(session), "{selection:?} left out {session:?}; {log}");
    }
}

fn assert_output_tables(database: &Connection, sessions: &[&Arc<Session>], log: &str) {
    let query_rows = |sql: &str| -> Vec<String> {
        let Ok(mut statement) = database.prepare(sql) else { return Vec::new() };
        let rows = statement.query_map([], |row| row.get::<_, String>(0)).unwrap();
        sort_rows(rows.map(|row| row.unwrap().parse::<Value>().unwrap()))
    };
    let format_session = |session: &&Arc<Session>| {
        let Session { id, path, parent_id, title, cwd, summary, tokens, .. } = &***session;
        let counts = (summary.message_count, tokens.input, tokens.output, tokens.cached, tokens.cache_write);
        json!([id, path, parent_id, title, cwd, summary.model, summary.last_activity_at, counts])
    };
    let session_rows = query_rows(
        "SELECT json_array(id, path, parent_id, title, cwd, model, last_activity_at, \
         json_array(message_count, input, output, cached, cache_write)) FROM sessions",
    );
    assert_eq!(session_rows, sort_rows(sessions.iter().map(format_session)), "{log}");

    let calls = sessions.iter().flat_map(|session| session.calls.iter().map(move |call| (session, call)));
    let expected_rows = calls.map(|(session, call)| {
        json!([
            session.id,
            format!("{:.3}", call.at),
            call.model,
            call.tokens.input,
            call.tokens.output,
            call.tokens.cached
        ])
    });
    let usage_rows = query_rows("SELECT json_array(session_id, at, model, input, output, cached) FROM usage");
    assert_eq!(usage_rows, sort_rows(expected_rows), "{log}");
}

fn sort_rows(rows: impl Iterator<Item = Value>) -> Vec<String> {
    let mut rows: Vec<_> = rows.map(|row| row.to_string()).collect();
    rows.sort();
    rows
}
