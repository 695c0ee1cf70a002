//! Totals of tokens and cost, by group.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use foldhash::HashMap;
use indexmap::{IndexMap, IndexSet};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Serialize, Serializer};

use super::grouping::{CallProperties, GroupValue, Grouping, UNATTRIBUTED};
use super::hierarchy::find_top_level_indexes;
use super::local_time::OffsetCache;
use crate::cache::{Call, Cost};
use crate::fleet::{CostTotal, Pricer, Session, Tokens};

/// The parameters of [`compute_totals`].
#[derive(Clone, Debug)]
pub struct TotalsQuery<'a> {
    /// The properties to group by. A repeated one is ignored. With none, all calls are one group.
    pub groupings: &'a [Grouping],
    /// The dates whose calls count.
    pub dates: RangeInclusive<Date>,
    /// The time zone of `dates` and of the periods.
    pub zone: &'a TimeZone,
}

/// The result of [`compute_totals`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UsageTotals<'a> {
    /// The groups, ordered by each grouping in turn: periods oldest first, and others by most tokens, then by name.
    pub rows: Vec<UsageRow>,
    /// The models of the `unpriced_tokens` in `rows`, sorted. A call with no model is [`UNATTRIBUTED`].
    pub unpriced_models: Vec<&'a str>,
}

/// The usage of one group. It serializes as a row of `construct usage --by … --json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct UsageRow {
    /// The values of `group`, joined by ` / `.
    pub key: String,
    /// The value of each grouping, in the order of the query.
    #[serde(serialize_with = "serialize_group")]
    pub group: Vec<(Grouping, String)>,
    /// The tokens of its calls.
    pub tokens: Tokens,
    /// Their cost.
    #[serde(flatten)]
    pub cost: CostTotal,
}

type GroupSums<'a> = IndexMap<Vec<GroupValue<'a>>, (Tokens, CostTotal), foldhash::fast::RandomState>;

/// Totals the calls of those `sessions` that satisfy `is_included`. A call with no tokens and no cost is ignored.
///
/// The other `sessions` serve only as the parents of subagents.
pub fn compute_totals<'a>(
    sessions: &[&'a Session],
    is_included: impl Fn(&Session) -> bool,
    query: &TotalsQuery<'_>,
    pricer: &dyn Pricer,
) -> UsageTotals<'a> {
    let groupings = Vec::from_iter(query.groupings.iter().copied().collect::<IndexSet<_>>());
    let top_level_indexes = groupings.contains(&Grouping::Session).then(|| find_top_level_indexes(sessions));
    let mut offsets = OffsetCache::new(query.zone);
    let mut sums = GroupSums::default();
    let mut unpriced_models = BTreeSet::new();
    let mut values = Vec::new();
    for (index, &session) in sessions.iter().enumerate().filter(|(_, session)| is_included(session)) {
        let top_level_id = &sessions[top_level_indexes.as_ref().map_or(index, |indexes| indexes[index])].id;
        let costs = pricer.price_calls(&session.calls);
        let mut priced_calls = session.calls.iter().zip(costs).filter(|(call, _)| has_usage(call)).peekable();
        // Consecutive calls with one hour and one model are in one group, which is looked up once.
        while let Some(&(first_call, _)) = priced_calls.peek() {
            let hour = offsets.find_hour(first_call.at);
            let mut is_in_run = |call: &Call| call.model == first_call.model && offsets.find_hour(call.at) == hour;
            let mut tokens = Tokens::default();
            let mut cost = CostTotal::default();
            while let Some((call, call_cost)) = priced_calls.next_if(|(call, _)| is_in_run(call)) {
                tokens += call.tokens;
                cost += CostTotal::from_call(call, call_cost);
            }

            let date = hour.get_date();
            if !query.dates.contains(&date) {
                continue;
            }
            let properties = CallProperties { session, top_level_id, model: get_model_name(first_call), hour, date };
            if cost.unpriced_tokens > 0 {
                unpriced_models.insert(properties.model);
            }
            values.clear();
            values.extend(groupings.iter().map(|grouping| grouping.get_value(&properties)));
            if let Some((group_tokens, group_cost)) = sums.get_mut(&values) {
                *group_tokens += tokens;
                *group_cost += cost;
            } else {
                sums.insert(values.clone(), (tokens, cost));
            }
        }
    }
    UsageTotals { rows: build_rows(&sums, &groupings, query.zone), unpriced_models: Vec::from_iter(unpriced_models) }
}

/// Returns the models of the `unpriced_tokens` of `sessions`, sorted. A call with no model is [`UNATTRIBUTED`].
pub fn list_unpriced_models<'a>(sessions: impl IntoIterator<Item = &'a Session>, pricer: &dyn Pricer) -> Vec<&'a str> {
    let mut models = BTreeSet::new();
    for session in sessions.into_iter().filter(|session| session.cost.unpriced_tokens > 0) {
        let priced_calls = session.calls.iter().zip(pricer.price_calls(&session.calls));
        let unpriced_calls = priced_calls.filter(|&(call, cost)| CostTotal::from_call(call, cost).unpriced_tokens > 0);
        models.extend(unpriced_calls.map(|(call, _)| get_model_name(call)));
    }
    Vec::from_iter(models)
}

fn has_usage(call: &Call) -> bool {
    !call.tokens.is_zero() || call.recorded_cost > Cost::ZERO
}

fn get_model_name(call: &Call) -> &str {
    call.model.as_deref().unwrap_or(UNATTRIBUTED)
}

fn build_rows(sums: &GroupSums<'_>, groupings: &[Grouping], zone: &TimeZone) -> Vec<UsageRow> {
    // A name is ranked by the tokens of all rows that share it and the values before it. A period has no rank.
    let mut prefix_totals = HashMap::<&[GroupValue<'_>], u64>::default();
    for (values, (tokens, _)) in sums {
        for depth in (0..groupings.len()).filter(|&depth| !groupings[depth].is_period()) {
            let total = prefix_totals.entry(&values[..=depth]).or_default();
            *total = total.saturating_add(tokens.total());
        }
    }
    let mut groups = Vec::from_iter(sums);
    groups.sort_by_cached_key(|(values, _)| {
        let get_sort_key = |depth| (Reverse(prefix_totals.get(&values[..=depth])), values[depth]);
        (0..values.len()).map(get_sort_key).collect::<Vec<_>>()
    });

    let build_row = |(values, &(tokens, cost)): (&Vec<GroupValue<'_>>, _)| {
        let keys: Vec<_> = values.iter().map(|value| value.format_key(zone)).collect();
        UsageRow { key: keys.join(" / "), group: groupings.iter().copied().zip(keys).collect(), tokens, cost }
    };
    groups.into_iter().map(build_row).collect()
}

fn serialize_group<S: Serializer>(group: &[(Grouping, String)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(group.iter().map(|(grouping, value)| (grouping.get_name(), value)))
}
