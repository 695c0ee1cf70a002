//! After any sequence of file changes, a subscriber, `session.list`, a new daemon and `list` all agree.

use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::client::{Client, Daemon, EVENTS_ONLY, Subscriber};
use crate::support::lines::codex;
use crate::support::random::{
    LineGenerator, generate_claude_line, generate_codex_line, generate_construct_line, generate_transcript,
};
use crate::support::{Home, append_file, get_seeds, write_file};

const STEP_COUNT: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    Construct,
    Claude,
    Codex,
}

impl Format {
    /// There are few paths and ids, so that copies, moves and shared ids are frequent.
    fn generate_path(self, rng: &mut Rng) -> PathBuf {
        let id = rng.choice(["a", "b", "c"]).unwrap();
        let directory = match self {
            Self::Construct => return format!("data/sessions/{id}/transcript.jsonl").into(),
            Self::Claude => rng.choice([".claude/projects/p", ".claude/projects/q", ".claude/projects/p/a/subagents"]),
            Self::Codex => {
                rng.choice([".codex/sessions/2027/01/04", ".codex/sessions/2027/01/05", ".codex/archived_sessions"])
            }
        };
        let prefix = if self == Self::Codex { "rollout-2027-01-04T17-00-00-" } else { "" };
        format!("{}/{prefix}{id}.jsonl", directory.unwrap()).into()
    }

    fn get_line_generator(self) -> LineGenerator {
        match self {
            Self::Construct => generate_construct_line,
            Self::Claude => generate_claude_line,
            Self::Codex => generate_codex_line,
        }
    }
}

/// Makes one random change to the files of `format`, and returns its description.
fn apply_random_change(home: &Home, format: Format, rng: &mut Rng) -> String {
    let mut candidates = std::iter::repeat_with(|| home.join_path(format.generate_path(rng))).take(6);
    let existing_path = candidates.find(|path| path.exists());
    let other_path = home.join_path(format.generate_path(rng));
    let line_count = rng.usize(1..12);
    let lines = generate_transcript(format.get_line_generator(), rng, line_count);
    let Some(path) = existing_path.filter(|path| *path != other_path) else {
        let id = rng.choice(["a", "b", "c"]).unwrap();
        let header =
            codex::format_session_meta(id, rng.choice([r#""source":"cli""#, r#""forked_from_id":"a""#]).unwrap());
        write_file(&other_path, if format == Format::Codex { &header } else { "" });
        append_file(&other_path, lines);
        return format!("write {}", other_path.display());
    };
    let directory = path.parent().unwrap();
    let other_directory = other_path.parent().unwrap();
    let action = match rng.u8(..12) {
        0..3 => {
            append_file(&path, lines);
            "append"
        }
        3 | 4 => {
            write_file(&other_path, fs::read(&path).unwrap());
            if format == Format::Construct {
                let origin_id = directory.file_name().unwrap().to_str();
                let metadata = json!({ "forked_from": { "session_id": origin_id, "is_reset_snapshot": true } });
                write_file(&other_path.with_file_name("meta.json"), metadata.to_string());
            }
            "copy"
        }
        5 => {
            fs::create_dir_all(other_directory).and_then(|()| fs::rename(&path, &other_path)).unwrap();
            "move"
        }
        6 => {
            fs::remove_file(&path).unwrap();
            "delete"
        }
        7 if !other_directory.exists() && !other_directory.starts_with(directory) => {
            fs::create_dir_all(other_directory.parent().unwrap()).unwrap();
            fs::rename(directory, other_directory).unwrap();
            "rename the directory of"
        }
        7 | 8 => {
            fs::remove_dir_all(directory).unwrap();
            "delete the directory of"
        }
        _ => {
            edit_metadata(home, format, &path, rng);
            "edit the metadata of"
        }
    };
    format!("{action} {} ({})", path.display(), other_path.display())
}

fn edit_metadata(home: &Home, format: Format, transcript_path: &Path, rng: &mut Rng) {
    let title = format!("title {}", rng.u8(..10));
    let (path, content) = match format {
        Format::Construct => {
            let metadata = json!({ "title": title, "position": rng.i8(-1..2), "pinned": rng.bool() });
            (transcript_path.with_file_name("meta.json"), metadata)
        }
        Format::Claude => (transcript_path.with_extension("meta.json"), json!({ "description": title })),
        Format::Codex => {
            let entry = json!({ "id": rng.choice(["a", "b", "c"]), "thread_name": title });
            (home.join_path(".codex/session_index.jsonl"), entry)
        }
    };
    match rng.u8(..3) {
        0 => write_file(&path, format!("{content}\n")),
        1 => fs::rename(home.write_file("temporary", format!("{content}\n")), path).unwrap(),
        _ => drop(fs::remove_file(path)),
    }
}

/// Returns, in sorted order, the values that the socket and `list` have in common.
fn extract_common_values(sessions: &Value) -> Vec<String> {
    let extract_values = |session: &Value| {
        let id = session["id"].as_str().unwrap().split('~').next();
        let keys = ["title", "project", "parent_id", "is_subagent", "seq", "last_message", "model", "cost_usd"];
        let tokens = ["input", "output", "cached", "cache_write"].map(|key| &session["tokens"][key]);
        json!([id, keys.map(|key| &session[key]), tokens]).to_string()
    };
    let mut values: Vec<_> = sessions.as_array().unwrap().iter().map(extract_values).collect();
    values.sort();
    values
}

fn list_with_new_daemon(home: &Home) -> Value {
    let socket_path = home.join_path("new.sock");
    let _daemon = Daemon::start_on_socket(home, "--no-cache", &socket_path);
    Client::connect_to(&socket_path).unwrap().list_sessions()
}

fn check_random_scripts(formats: &[Format]) {
    for seed in get_seeds(2) {
        let rng = &mut Rng::with_seed(seed);
        let home = Home::new();
        let _daemon = Daemon::start(&home, EVENTS_ONLY);
        let mut subscriber = Subscriber::connect(&home);
        for step in 1..=STEP_COUNT {
            for _ in 0..rng.usize(1..5) {
                let format = *rng.choice(formats).unwrap();
                println!("seed {seed}, step {step}: {}", apply_random_change(&home, format, rng));
            }
            let expected = list_with_new_daemon(&home);
            subscriber.wait_for_list(&expected);
            // A request scans everything, which would repair a mistake in handling the events if it came every time.
            if step % 5 == 0 {
                assert_eq!(Client::connect(&home).list_sessions(), expected);
                let list = home.run_command("list --json --no-cache").parse_json();
                assert_eq!(extract_common_values(&expected), extract_common_values(&list));
            }
        }
    }
}

#[test]
fn a_subscriber_follows_construct_sessions() {
    check_random_scripts(&[Format::Construct]);
}

#[test]
fn a_subscriber_follows_agent_sessions() {
    check_random_scripts(&[Format::Claude, Format::Codex]);
}

#[test]
fn a_subscriber_follows_the_switch_between_construct_and_the_agents() {
    check_random_scripts(&[Format::Construct, Format::Claude, Format::Codex]);
}
