//! Members that accept any JSON value, so that a detail of an unexpected type does not invalidate its record.
//!
//! Each type's default stands for an absent member. Put `#[serde(default)]` on the struct that holds them.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::parse::parse_value;
use super::values::{MAX_TEXT_BYTES, Text, parse_lenient_time};

/// Any value, validated but not decoded until it is needed.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct LazyValue<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> LazyValue<'a> {
    /// Whether it is neither absent nor `null`.
    #[inline]
    pub fn is_present(self) -> bool {
        self.0.is_some()
    }

    /// Whether it is `true`.
    #[inline]
    pub fn is_true(self) -> bool {
        self.0.is_some_and(|value| value.get() == "true")
    }

    /// If it is a string, returns its first [`MAX_TEXT_BYTES`], decoded as a [`Text`].
    #[inline]
    pub fn decode_text(self) -> Option<Cow<'a, str>> {
        let literal = self.0?.get();
        let content = literal.strip_prefix('"')?.strip_suffix('"')?;
        if memchr::memchr(b'\\', content.as_bytes()).is_none() {
            return Some(content[..content.floor_char_boundary(MAX_TEXT_BYTES)].into());
        }
        Some(serde_json::from_str::<Text<'_>>(literal).ok()?.0)
    }

    /// Like [`decode_text`](Self::decode_text), but returns `None` for a string that is empty or only whitespace.
    #[inline]
    pub fn decode_nonblank_text(self) -> Option<Cow<'a, str>> {
        self.decode_text().filter(|text| !text.trim_start().is_empty())
    }

    /// Like [`decode_nonblank_text`](Self::decode_nonblank_text), but it may return only a prefix, which then has more
    /// than `char_count` characters between its leading and its trailing whitespace.
    pub fn decode_text_prefix(self, char_count: usize) -> Option<Cow<'a, str>> {
        let decode_prefix = || {
            let literal = self.0?.get();
            let start = char_count + char_count / 4;
            // No escape sequence contains a space, so the literal can end before one.
            let end = start + memchr::memchr(b' ', literal.as_bytes().get(start..2 * start)?)?;
            let prefix = serde_json::from_str::<String>(&[&literal[..end], "\""].concat()).ok()?;
            (prefix.trim().chars().count() > char_count).then_some(prefix.into())
        };
        decode_prefix().or_else(|| self.decode_nonblank_text())
    }

    /// If it is a string that [`parse_lenient_time`] accepts, returns that timestamp.
    #[inline]
    pub fn decode_time(self) -> Option<Timestamp> {
        parse_lenient_time(&self.decode_text()?)
    }

    /// If it is a valid `T`, returns that. This scans the value a second time.
    pub fn decode_as<T: Deserialize<'a>>(self) -> Option<T> {
        parse_value(self.0?.get()).ok()
    }
}

/// A value that is built in one pass from whichever JSON type is found. `null` is the default value.
pub trait FromAnyValue<'de>: Default {
    /// Builds the value for a type that no other method handles.
    fn from_unexpected_type() -> Self {
        Self::default()
    }

    /// Builds the value from a string. A string with an unpaired surrogate is an error before this is called.
    fn from_string(_text: &str) -> Self {
        Self::from_unexpected_type()
    }

    /// Builds the value from an array. It must consume all `elements`.
    fn from_array<A: SeqAccess<'de>>(elements: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_seq(elements).map(|_| Self::from_unexpected_type())
    }

    /// Builds the value from an object. It must consume all `members`.
    fn from_object<A: MapAccess<'de>>(members: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_map(members).map(|_| Self::from_unexpected_type())
    }
}

/// Deserializes a `T` through [`FromAnyValue`].
#[derive(Debug, Default)]
pub struct Lenient<T>(pub T);

impl<'de, T: FromAnyValue<'de>> Deserialize<'de> for Lenient<T> {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValueVisitor(PhantomData)).map(Self)
    }
}

/// A member that is expected to be an object, parsed in one pass. An object that is not a valid `T` is an error.
#[derive(Debug, Default)]
pub enum Object<T> {
    /// It is absent or `null`.
    #[default]
    Absent,
    /// It is an object.
    Present(T),
    /// It has another type.
    UnexpectedType,
}

impl<T> Object<T> {
    /// Returns the object, if it is one.
    #[inline]
    pub fn as_option(&self) -> Option<&T> {
        match self {
            Self::Present(object) => Some(object),
            Self::Absent | Self::UnexpectedType => None,
        }
    }
}

impl<'de, T: Deserialize<'de>> FromAnyValue<'de> for Object<T> {
    fn from_unexpected_type() -> Self {
        Self::UnexpectedType
    }

    #[inline]
    fn from_object<A: MapAccess<'de>>(members: A) -> Result<Self, A::Error> {
        T::deserialize(MapAccessDeserializer::new(members)).map(Self::Present)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValueVisitor(PhantomData))
    }
}

struct AnyValueVisitor<T>(PhantomData<T>);

impl<'de, T: FromAnyValue<'de>> Visitor<'de> for AnyValueVisitor<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_unit<E: Error>(self) -> Result<T, E> {
        Ok(T::default())
    }

    fn visit_bool<E: Error>(self, _: bool) -> Result<T, E> {
        Ok(T::from_unexpected_type())
    }

    fn visit_i64<E: Error>(self, _: i64) -> Result<T, E> {
        Ok(T::from_unexpected_type())
    }

    fn visit_u64<E: Error>(self, _: u64) -> Result<T, E> {
        Ok(T::from_unexpected_type())
    }

    fn visit_f64<E: Error>(self, _: f64) -> Result<T, E> {
        Ok(T::from_unexpected_type())
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        Ok(T::from_string(text))
    }

    #[inline]
    fn visit_seq<A: SeqAccess<'de>>(self, elements: A) -> Result<T, A::Error> {
        T::from_array(elements)
    }

    #[inline]
    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<T, A::Error> {
        T::from_object(members)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::{SNIPPET_CHARS, build_snippet};

    #[test]
    fn a_text_prefix_has_the_snippet_of_the_whole_text() {
        let pieces =
            [" ", "   ", "a", "word", "é", "日本", r"\n", r"\\", r#"\""#, r"\u00e9", r"\ud83d\ude00", r"\ud83d"];
        let mut rng = fastrand::Rng::with_seed(1);
        let mut prefix_count = 0;
        for _ in 0..5000 {
            let piece_count = rng.usize(1..=pieces.len());
            let content: String = (0..rng.usize(..400)).map(|_| pieces[rng.usize(..piece_count)]).collect();
            let literal = format!("\"{content}\"");
            let value: LazyValue<'_> = serde_json::from_str(&literal).unwrap();
            let (prefix, text) = (value.decode_text_prefix(SNIPPET_CHARS), value.decode_nonblank_text());
            assert_eq!(prefix.as_deref().map(build_snippet), text.as_deref().map(build_snippet), "{literal}");
            prefix_count += usize::from(prefix != text);
        }
        assert!(prefix_count > 100, "{prefix_count}");
    }
}
