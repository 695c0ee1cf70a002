//! Tests of the pure functions, on sessions that are built in memory.

use std::ops::RangeInclusive;

use jiff::civil::{Date, date};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::*;
use crate::cache::{Call, Cost};
use crate::fleet::{CostTotal, Session, Summary, Tokens};
use crate::formats::{RateLimit, list_builtin_sources};

const ALL_DATES: RangeInclusive<Date> = Date::MIN..=Date::MAX;
const NEW_YORK: &str = "EST5EDT,M3.2.0,M11.1.0";
const LORD_HOWE: &str = "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0";
const KATHMANDU: &str = "<+0545>-5:45";
const NOON: &str = "2027-01-04T12:00:00Z";

fn build_call(at: &str, model: &str, output: u64) -> Call {
    let tokens = Tokens { output, ..Tokens::default() };
    Call { at: at.parse().unwrap(), model: (!model.is_empty()).then(|| model.into()), tokens, ..Call::default() }
}

fn build_session(source_name: &str, id: &str, calls: &[Call]) -> Session {
    Session {
        id: id.to_owned(),
        path: format!("/root/{id}.jsonl").into(),
        other_paths: Vec::new(),
        source: list_builtin_sources().into_iter().find(|source| source.get_name() == source_name).unwrap(),
        parent_id: None,
        is_subagent: false,
        cwd: None,
        git_branch: None,
        title: None,
        summary: Summary::default(),
        tokens: calls.iter().map(|call| call.tokens).sum(),
        cost: CostTotal::default(),
        calls: calls.into(),
        rate_limits: Vec::new(),
        modified_at: Timestamp::UNIX_EPOCH,
        description_revision: 0,
    }
}

fn build_subagent(source_name: &str, id: &str, parent_id: &str) -> Session {
    let session = build_session(source_name, id, &[build_call(NOON, "a", 1)]);
    Session { parent_id: Some(parent_id.to_owned()), is_subagent: true, ..session }
}

/// Returns a table in which an output token of the model `a` costs $1.
fn build_price_table() -> PriceTable {
    PriceTable::with_overrides(br#"{"a": {"input": 0, "output": 1000000}}"#).unwrap()
}

fn query_totals<'a>(
    sessions: &'a [Session],
    groupings: &[Grouping],
    zone: &str,
    dates: RangeInclusive<Date>,
) -> UsageTotals<'a> {
    let query = TotalsQuery { groupings, dates, zone: &TimeZone::posix(zone).unwrap() };
    compute_totals(&Vec::from_iter(sessions), |_| true, &query, &build_price_table())
}

#[track_caller]
fn assert_outputs(totals: UsageTotals<'_>, expected: &[(&str, u64)]) {
    assert_eq!(Vec::from_iter(totals.rows.iter().map(|row| (row.key.as_str(), row.tokens.output))), expected);
}

#[test]
fn periods_and_date_ranges_are_in_local_time() {
    let calls = [build_call("2027-02-01T05:00:00Z", "a", 2), build_call("2027-02-01T04:59:59Z", "a", 1)];
    let sessions = [build_session("claude", "s", &calls)];
    let query = |grouping, dates| query_totals(&sessions, &[grouping], NEW_YORK, dates);
    assert_outputs(query(Grouping::Hour, ALL_DATES), &[("2027-01-31 23:00", 1), ("2027-02-01 00:00", 2)]);
    assert_outputs(query(Grouping::Day, ALL_DATES), &[("2027-01-31", 1), ("2027-02-01", 2)]);
    assert_outputs(query(Grouping::Week, ALL_DATES), &[("2027-01-25", 1), ("2027-02-01", 2)]);
    assert_outputs(query(Grouping::Month, ALL_DATES), &[("2027-01", 1), ("2027-02", 2)]);
    assert_outputs(query(Grouping::Source, Date::MIN..=date(2027, 1, 31)), &[("claude", 1)]);
    assert_outputs(query(Grouping::Source, date(2027, 2, 1)..=Date::MAX), &[("claude", 2)]);
}

#[test]
fn a_repeated_hour_is_two_rows_in_order_of_time() {
    let query = |zone, times: &[&str]| {
        let calls = Vec::from_iter(times.iter().map(|at| build_call(at, "a", 1)));
        let rows = query_totals(&[build_session("claude", "s", &calls)], &[Grouping::Hour], zone, ALL_DATES).rows;
        Vec::from_iter(rows.into_iter().map(|row| row.key))
    };
    assert_eq!(
        query(NEW_YORK, &["2026-11-01T06:00:00Z", "2026-11-01T05:59:59Z", "2026-11-01T07:00:00Z"]),
        ["2026-11-01 01:00-04:00", "2026-11-01 01:00-05:00", "2026-11-01 02:00"]
    );
    assert_eq!(
        query(NEW_YORK, &["2026-03-08T06:59:59Z", "2026-03-08T07:00:00Z"]),
        ["2026-03-08 01:00", "2026-03-08 03:00"]
    );
    assert_eq!(
        query(LORD_HOWE, &["2026-04-04T14:59:59Z", "2026-04-04T15:00:00Z"]),
        ["2026-04-05 01:00+11:00", "2026-04-05 01:00+10:30"]
    );
}

#[test]
fn cached_offsets_agree_with_the_time_zone() {
    let mut rng = fastrand::Rng::with_seed(1);
    let new_york = TimeZone::get("America/New_York").unwrap();
    for zone in
        [NEW_YORK, LORD_HOWE, KATHMANDU].map(|rule| TimeZone::posix(rule).unwrap()).into_iter().chain([new_york])
    {
        let start: Timestamp = NOON.parse().unwrap();
        let mut times = vec![Timestamp::MIN, Timestamp::MAX, Timestamp::from_millisecond(-1).unwrap()];
        for transition in zone.following(start).take(40).chain(zone.preceding(start).take(130)) {
            let mut nearby_times = [-1, 0, 1].map(|ms| transition.timestamp() + SignedDuration::from_millis(ms));
            rng.shuffle(&mut nearby_times);
            times.extend(nearby_times);
        }
        times.extend((0..1000).map(|_| start + SignedDuration::from_secs(rng.i64(-50_000_000..50_000_000))));
        let mut offsets = local_time::OffsetCache::new(&zone);
        for at in times {
            let key = offsets.find_hour(at).format_key(&zone);
            assert!(key.starts_with(&zone.to_datetime(at).strftime("%F %H:00").to_string()), "{at}: {key}");
        }
    }
}

#[test]
fn rows_are_ordered_by_each_grouping_in_turn() {
    let calls = [
        build_call("2027-01-05T12:00:00Z", "b", 4),
        build_call("2027-01-05T12:00:00Z", "a", 5),
        build_call(NOON, "b", 3),
        build_call(NOON, "c", 1),
        build_call(NOON, "a", 1),
    ];
    let sessions = [build_session("claude", "s", &calls)];
    assert_outputs(
        query_totals(&sessions, &[Grouping::Day, Grouping::Model], "UTC0", ALL_DATES),
        &[
            ("2027-01-04 / b", 3),
            ("2027-01-04 / a", 1),
            ("2027-01-04 / c", 1),
            ("2027-01-05 / a", 5),
            ("2027-01-05 / b", 4),
        ],
    );
    assert_outputs(
        query_totals(&sessions, &[Grouping::Model, Grouping::Day], "UTC0", ALL_DATES),
        &[
            ("b / 2027-01-04", 3),
            ("b / 2027-01-05", 4),
            ("a / 2027-01-04", 1),
            ("a / 2027-01-05", 5),
            ("c / 2027-01-04", 1),
        ],
    );
    assert_outputs(query_totals(&sessions, &[], "UTC0", ALL_DATES), &[("", 14)]);
}

#[test]
fn a_row_serializes_its_groups_once_each_in_the_order_of_the_query() {
    let session = build_session("claude", "s", &[build_call(NOON, "a", 2), build_call(NOON, "b", 3)]);
    let sessions = [Session { cwd: Some("/shop/.claude/worktrees/fix".to_owned()), ..session }];
    let totals = query_totals(&sessions, &[Grouping::Project, Grouping::Day, Grouping::Project], "UTC0", ALL_DATES);
    let expected = concat!(
        r#"[{"key":"/shop / 2027-01-04","group":{"project":"/shop","day":"2027-01-04"},"#,
        r#""tokens":{"input":0,"output":5,"cached":0,"cache_write":null},"cost_usd":2.0,"unpriced_tokens":3}]"#
    );
    assert_eq!(serde_json::to_string(&totals.rows).unwrap(), expected);
}

#[test]
fn only_calls_with_tokens_or_a_cost_make_a_row() {
    let paid_call = Call { recorded_cost: Cost::from_usd(0.5), ..build_call(NOON, "paid", 0) };
    let sessions = [build_session("construct", "s", &[build_call(NOON, "a", 0), paid_call, build_call(NOON, "", 1)])];
    let totals = query_totals(&sessions, &[Grouping::Model, Grouping::Project], "UTC0", ALL_DATES);
    let costs = Vec::from_iter(totals.rows.iter().map(|row| (row.key.as_str(), row.cost.get_cost())));
    assert_eq!(costs, [("unattributed / unknown", None), ("paid / unknown", Some(Cost::from_usd(0.5)))]);
}

#[test]
fn unpriced_models_are_those_with_tokens_that_count() {
    let calls =
        [("z", 1), ("a", 1), ("", 1), ("idle", 0), ("z", 1)].map(|(model, output)| build_call(NOON, model, output));
    let calls = [&calls[..], &[build_call("2026-01-01T00:00:00Z", "old", 1)]].concat();
    let cost = CostTotal { priced_cost: None, unpriced_tokens: 4 };
    let sessions = [Session { cost, ..build_session("claude", "s", &calls) }];
    assert_eq!(list_unpriced_models(&sessions, &build_price_table()), ["old", UNATTRIBUTED, "z"]);
    let totals = query_totals(&sessions, &[], "UTC0", date(2027, 1, 1)..=Date::MAX);
    assert_eq!(totals.unpriced_models, [UNATTRIBUTED, "z"]);
}

#[test]
fn subagents_count_in_their_top_level_parent() {
    let sessions_and_expected_indexes = [
        (build_subagent("codex", "grandchild", "child"), 2),
        (build_subagent("codex", "child", "root"), 2),
        (build_session("codex", "root", &[]), 2),
        (Session { is_subagent: false, ..build_subagent("codex", "fork", "root") }, 3),
        (build_subagent("codex", "orphan", "deleted"), 4),
        (build_subagent("codex", "child-of-orphan", "orphan"), 4),
        (build_subagent("claude", "other-source", "root"), 6),
        (build_subagent("codex", "own-parent", "own-parent"), 7),
        (build_subagent("codex", "child-of-cycle", "cycle-b"), 9),
        (build_subagent("codex", "cycle-a", "cycle-b"), 9),
        (build_subagent("codex", "cycle-b", "cycle-a"), 9),
        (build_session("construct", "root", &[]), 11),
        (build_subagent("construct", "child", "root"), 12),
    ];
    let (sessions, expected): (Vec<_>, Vec<_>) =
        sessions_and_expected_indexes.iter().map(|(session, index)| (session, *index)).unzip();
    assert_eq!(find_top_level_indexes(&sessions), expected);
}

#[test]
fn the_nearest_of_two_parents_with_one_id_is_chosen() {
    let sessions = [
        Session { path: "/copy/s.jsonl".into(), ..build_session("claude", "s", &[]) },
        Session { path: "/shop/s.jsonl".into(), ..build_session("claude", "s", &[]) },
        Session { path: "/shop/s/subagents/agent.jsonl".into(), ..build_subagent("claude", "agent", "s") },
    ];
    assert_eq!(find_top_level_indexes(&sessions.each_ref()), [0, 1, 1]);
}

#[test]
fn an_excluded_parent_still_names_the_group_of_its_subagent() {
    let parent = build_session("claude", "parent", &[build_call(NOON, "a", 10)]);
    let subagent = build_subagent("claude", "agent", "parent");
    let query = TotalsQuery { groupings: &[Grouping::Session], dates: ALL_DATES, zone: &TimeZone::UTC };
    let totals = compute_totals(&[&parent, &subagent], |session| session.is_subagent, &query, &PriceTable::new());
    assert_outputs(totals, &[("parent", 1)]);
}

#[test]
fn a_window_has_the_calls_with_tokens_from_its_start_in_stable_order() {
    let first_calls = [build_call("2027-01-04T12:00:01Z", "a", 1), build_call(NOON, "a", 2), build_call(NOON, "a", 0)];
    let second_calls = [build_call("2027-01-04T11:59:59Z", "a", 3), build_call(NOON, "", 4)];
    let sessions = [build_session("claude", "z", &first_calls), build_session("claude", "y", &second_calls)];
    let noon: Timestamp = NOON.parse().unwrap();
    let noon_ms = noon.as_millisecond();
    let expected = json!({"now_ms": noon_ms, "samples": [
        {"at_ms": noon_ms, "session_id": "z", "model": "a", "tokens": 2, "cached": 0},
        {"at_ms": noon_ms, "session_id": "y", "model": null, "tokens": 4, "cached": 0},
        {"at_ms": noon_ms + 1000, "session_id": "z", "model": "a", "tokens": 1, "cached": 0},
    ]});
    assert_eq!(json!(UsageWindow::new(&sessions, noon, noon)), expected);
}

#[test]
fn the_latest_record_of_each_rate_limit_window_is_listed() {
    let build_limit = |window_minutes, used_percent, recorded_at: &str| RateLimit {
        limit_id: "codex".to_owned(),
        window_minutes: Some(window_minutes),
        used_percent,
        resets_at: NOON.parse().ok(),
        recorded_at: recorded_at.parse().unwrap(),
    };
    let early = "2027-01-04T08:00:00Z";
    let late = "2027-01-04T09:00:00Z";
    let sessions = [
        vec![build_limit(10_080, 20.0, late), build_limit(300, 90.0, early)],
        vec![build_limit(10_080, 30.0, early), build_limit(300, 5.0, late)],
    ]
    .map(|rate_limits| Session { rate_limits, ..build_session("codex", "s", &[]) });
    let limits = list_latest_limits(&sessions);
    let build_row = |window_minutes, used_percent| {
        json!({"source": "codex", "limit_id": "codex", "window_minutes": window_minutes, "used_percent": used_percent,
            "resets_at": NOON, "recorded_at": late})
    };
    assert_eq!(json!(limits), json!([build_row(300, 5.0), build_row(10_080, 20.0)]));
    assert!(!limits[0].has_reset(late.parse().unwrap()));
    assert!(limits[0].has_reset(NOON.parse().unwrap()));
}

#[test]
fn date_bounds_are_dates_or_relative_days() {
    let resolve_date = |text: &str| text.parse().map(|bound: DateBound| bound.resolve_date(date(2027, 1, 4))).ok();
    assert_eq!(resolve_date("2026-02-28"), Some(date(2026, 2, 28)));
    assert_eq!(resolve_date("Today"), Some(date(2027, 1, 4)));
    assert_eq!(resolve_date("yesterday"), Some(date(2027, 1, 3)));
    assert_eq!(resolve_date("1d"), Some(date(2027, 1, 4)));
    assert_eq!(resolve_date("7d"), Some(date(2026, 12, 29)));
    assert_eq!(resolve_date("4000000000d"), Some(Date::MIN));
    for text in ["", "d", "0d", "-1d", "1.5d", "7", "7w", "tomorrow", "2026-02-30"] {
        assert_eq!(resolve_date(text), None, "{text}");
    }
}
