//! The API that the examples and the front page of 0.1.0 use. If this stops compiling, so do programs copied from them.

use std::error::Error;

use construct_cache::cache::ReadError;
use construct_cache::formats::construct::{Construct, State};
use construct_cache::{Cache, Fold};

use crate::support::Home;
use crate::support::lines::{AT, format_cost_at, format_message};

/// A fold with only the items that were required.
struct LineCount;

impl Fold for LineCount {
    const NAME: &'static str = "line-count";
    const VERSION: u32 = 1;
    type State = u64;

    fn step(&self, line_count: &mut u64, _line: &[u8]) {
        *line_count += 1;
    }
}

#[test]
fn minimal_fold_returns_states_and_byte_count() {
    let home = Home::new();
    let paths = [home.write_file("log.jsonl", "{}\n{}\n")];
    let (states, report) = Cache::new(home.get_database_path()).scan(&LineCount, &paths);
    std::assert_matches!(states[..], [Ok(2)]);
    assert_eq!(report.bytes_read, 6);
}

#[tokio::test]
async fn construct_state_is_destructured_after_a_blocking_scan() -> Result<(), Box<dyn Error>> {
    let home = Home::new();
    let database_path = home.get_database_path();
    let cost_line = format_cost_at("9000-01-01T00:00:00Z", 41);
    let paths = vec![home.write_session("one", cost_line + &format_message("user", "hi"))];

    let scan = move || Cache::new(database_path.to_str().unwrap()).scan(&Construct::default(), &paths);
    let (mut states, report) = tokio::task::spawn_blocking(scan).await?;
    assert_eq!([report.up_to_date, report.tail, report.full.len()], [0, 0, 1]);
    assert_eq!(report.warnings.iter().map(ToString::to_string).collect::<String>(), "");

    let result: Result<State, ReadError> = states.remove(0);
    // The pattern is exhaustive, so `State` cannot gain a field.
    let State { summary, tokens, history } = result?;
    assert_eq!(summary.seq, 2);
    assert_eq!(summary.last_message.as_deref(), Some("hi"));
    assert_eq!(summary.last_message_at.map(|at| at.to_string()).as_deref(), Some(AT));
    assert_eq!(tokens.total(), 42);
    assert_eq!(history.series().map(|(_, series)| series.samples.len()).sum::<usize>(), 1);
    Ok(())
}
