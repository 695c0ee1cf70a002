//! Adds a source from outside the crate: an API gateway that writes `<session id>.jsonl`, one line for each model call.
//!
//! `GATEWAY_LOG_DIR=examples/gateway cargo run --example custom_source -- checkpoints.db`
//!
//! The index supplies discovery, checkpoints, prices, and counting a request once though several files hold it.

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use construct_cache::cache::{Call, CallIdentity, CallReport, CallSink, Outline, Skip, hash_id};
use construct_cache::fleet::{Query, SessionIndex, SourceConfig};
use construct_cache::formats::{
    AnySource, EntryKind, Environment, RootSearch, Source, SourceInfo, Summary, Tokens, TranscriptLocation,
    TranscriptSummary, Window, json,
};
use construct_cache::jiff::Timestamp;
use construct_cache::usage::PriceTable;
use construct_cache::{Cache, Fold};

const ROOT_VARIABLE: &str = "GATEWAY_LOG_DIR";

#[derive(serde::Deserialize)]
struct Request {
    id: String,
    at: Timestamp,
    model: String,
    input_tokens: u64,
    output_tokens: u64,
}

struct Gateway;

impl Fold for Gateway {
    const NAME: &'static str = "gateway";
    const VERSION: u32 = 1;
    type State = Summary;

    fn step(&self, summary: &mut Summary, line: &[u8]) {
        self.step_with_calls(summary, line, &mut CallSink::default());
    }

    fn step_with_calls(&self, summary: &mut Summary, line: &[u8], calls: &mut CallSink) {
        let request = json::parse_record::<Request>(line);
        summary.count_line(request.is_some());
        let Some(Request { id, at, model, input_tokens, output_tokens }) = request else { return };
        summary.record_activity(Some(at));
        summary.set_model(&model);

        let tokens = Tokens { input: input_tokens, output: output_tokens, ..Tokens::default() };
        let call = Call { at, model: Some(calls.intern_model(&model)), tokens, ..Call::default() };
        // Reports with the same key are one call, in whichever files they are.
        let identity = CallIdentity { key: hash_id(&id), ..CallIdentity::default() };
        calls.push_report(CallReport { identity, call });
    }

    fn skip(&self, summary: &mut Summary, reason: Skip) {
        summary.count_skipped_line(reason);
    }

    fn build_outline(&self, summary: &Summary) -> Outline {
        summary.build_outline()
    }
}

impl Source for Gateway {
    type Fold = Self;
    type Metadata = ();

    const INFO: SourceInfo = SourceInfo::new("API gateway", ROOT_VARIABLE);

    fn create_fold(&self, _window: Window) -> Self {
        Self
    }

    fn find_roots(&self, environment: &Environment) -> RootSearch {
        let mut search = RootSearch::default();
        search.roots.extend(environment.find_directory(ROOT_VARIABLE, &mut search.warnings));
        search
    }

    fn classify_entry(&self, relative_path: &Path, is_directory: bool) -> EntryKind {
        let is_transcript = !is_directory && relative_path.extension().is_some_and(|extension| extension == "jsonl");
        if is_transcript { EntryKind::Transcript } else { EntryKind::Ignored }
    }

    fn get_session_id(&self, location: TranscriptLocation<'_>) -> String {
        location.relative_path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn summarize_state(&self, summary: Summary, _location: TranscriptLocation<'_>) -> TranscriptSummary {
        TranscriptSummary { summary, ..TranscriptSummary::default() }
    }
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let database_path = std::env::args_os().nth(1).ok_or("usage: GATEWAY_LOG_DIR=DIRECTORY custom_source DATABASE")?;
    let gateway = SourceConfig::from_environment(AnySource::new(Gateway), Arc::new(Environment::from_process()));
    let mut index =
        SessionIndex::new(Cache::new(database_path), vec![gateway]).with_pricer(Arc::new(PriceTable::new()));

    let outcome = index.refresh_all(&Query::default()).outcome;
    outcome.report.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    outcome.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    outcome.errors.iter().for_each(|error| eprintln!("error: {error}"));

    for session in index.iter_sessions() {
        let cost = session.cost.get_cost().map_or("no price".into(), |cost| format!("${:.2}", cost.to_usd()));
        println!("{:?}: {} calls, {} tokens, {cost}", session.id, session.calls.len(), session.tokens.total());
    }
    println!("read {} bytes", outcome.report.bytes_read);
    Ok(if outcome.errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
