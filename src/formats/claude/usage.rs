//! A reply's `usage`.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::{IgnoredAny, SeqAccess};

use crate::cache::{PriceTier, Tokens};
use crate::formats::OTHER_MODELS;
use crate::formats::json::{FromAnyValue, LazyValue, Lenient, Object};

/// How many extra calls of one reply are kept apart. Each later one is added to a call of its model, or to `(other)`.
const MAX_EXTRA_CALL_COUNT: usize = 100;

/// The usage of a reply or, with `I` ignored, of one of its iterations. An invalid count invalidates the record.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a, I: Default + Deserialize<'de>")]
pub struct Usage<'a, I = Lenient<Iterations<'a>>> {
    input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_creation: Object<CacheCreation>,
    speed: LazyValue<'a>,
    service_tier: LazyValue<'a>,
    pub iterations: I,
    r#type: LazyValue<'a>,
    model: LazyValue<'a>,
}

#[derive(Deserialize)]
struct CacheCreation {
    ephemeral_1h_input_tokens: Option<u64>,
}

/// What `usage.iterations` adds to a reply's own counts.
#[derive(Default)]
pub struct Iterations<'a> {
    /// The input of the last `message` iteration. The reply's own input is the sum over those iterations.
    pub last_message_input: Option<u64>,
    /// The advisor and compaction calls, which the reply's own counts leave out.
    pub extra_calls: Vec<ExtraCall<'a>>,
    /// Whether there were more than [`MAX_EXTRA_CALL_COUNT`].
    pub is_truncated: bool,
}

pub struct ExtraCall<'a> {
    /// Its model, if that may differ from the reply's.
    pub model: Option<Cow<'a, str>>,
    pub tokens: Tokens,
    pub cache_write_1h: u64,
    /// Whether it is the sum of several calls.
    pub is_sum: bool,
}

impl<I> Usage<'_, I> {
    pub fn get_tokens(&self) -> Tokens {
        Tokens::from_parts(
            self.input_tokens.unwrap_or(0),
            Some(self.cache_creation_input_tokens.unwrap_or(0)),
            self.cache_read_input_tokens.unwrap_or(0),
            self.output_tokens.unwrap_or(0),
        )
    }

    pub fn get_cache_write_1h(&self) -> u64 {
        let token_count = self.cache_creation.as_option().and_then(|writes| writes.ephemeral_1h_input_tokens);
        token_count.min(self.cache_creation_input_tokens).unwrap_or(0)
    }

    /// Returns the tier that `speed` names or, at the standard speed, the one that `service_tier` names.
    pub fn get_tier(&self) -> PriceTier {
        [self.speed, self.service_tier]
            .into_iter()
            .filter_map(|name| Some(PriceTier::from_name(&name.decode_text()?)))
            .find(|tier| *tier != PriceTier::Standard)
            .unwrap_or_default()
    }
}

impl<'a> Iterations<'a> {
    fn add_extra_call(&mut self, mut call: ExtraCall<'a>) {
        if self.extra_calls.len() >= MAX_EXTRA_CALL_COUNT {
            self.is_truncated = true;
            if !self.extra_calls.iter().any(|kept_call| kept_call.model == call.model) {
                call.model = Some(OTHER_MODELS.into());
            }
            if let Some(sum) = self.extra_calls.iter_mut().rfind(|kept_call| kept_call.model == call.model) {
                sum.tokens += call.tokens;
                sum.cache_write_1h = sum.cache_write_1h.saturating_add(call.cache_write_1h);
                sum.is_sum = true;
                return;
            }
        }
        self.extra_calls.push(call);
    }
}

impl<'de: 'a, 'a> FromAnyValue<'de> for Iterations<'a> {
    fn from_array<A: SeqAccess<'de>>(mut elements: A) -> Result<Self, A::Error> {
        let mut iterations = Self::default();
        while let Some(element) = elements.next_element::<Object<Usage<'a, IgnoredAny>>>()? {
            let Object::Present(usage) = element else { continue };
            match usage.r#type.decode_text().as_deref() {
                Some("message") => iterations.last_message_input = Some(usage.get_tokens().input),
                Some("advisor_message" | "compaction") => iterations.add_extra_call(ExtraCall {
                    model: usage.model.decode_nonblank_text(),
                    tokens: usage.get_tokens(),
                    cache_write_1h: usage.get_cache_write_1h(),
                    is_sum: false,
                }),
                _ => {}
            }
        }
        Ok(iterations)
    }
}
