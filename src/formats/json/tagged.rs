//! Enums whose variant is named by a `type` member.
//!
//! `#[serde(tag = "type")]` copies the whole object into a tree before it looks at the tag. This streams the members
//! that follow the tag, and borrows those before it unparsed.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::value::{CowStrDeserializer, EnumAccessDeserializer, MapAccessDeserializer};
use serde::de::{DeserializeSeed, Deserializer, EnumAccess, Error, IgnoredAny, MapAccess, VariantAccess, Visitor};
use serde_json::value::RawValue;

use super::parse::parse_with_seed;
use super::values::Str;

/// A borrowed member can take more memory than its text, so there is a limit. Real records have about twenty.
const MAX_MEMBERS_BEFORE_TAG: usize = 100_000;

/// Reads `T`, an enum with a plain `#[derive(Deserialize)]`, from an object whose `type` names the variant.
///
/// Members that precede `type` are scanned twice.
#[derive(Debug)]
pub struct Tagged<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Tagged<T> {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(TagVisitor(PhantomData))
    }
}

struct TagVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for TagVisitor<T> {
    type Value = Tagged<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object with a `type`")
    }

    #[inline]
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut preceding = Vec::new();
        while let Some(Str(key)) = map.next_key()? {
            if key == "type" {
                let members = Members { preceding, pending_value: None, following: map };
                return T::deserialize(EnumAccessDeserializer::new(members)).map(Tagged);
            }
            if preceding.len() == MAX_MEMBERS_BEFORE_TAG {
                break;
            }
            preceding.push((key, map.next_value()?));
        }
        Err(A::Error::missing_field("type"))
    }
}

/// An object's other members, with `following` positioned at the tag's value.
struct Members<'de, A> {
    preceding: Vec<(Cow<'de, str>, &'de RawValue)>,
    /// The value of the key last taken from `preceding`.
    pending_value: Option<&'de RawValue>,
    following: A,
}

impl<'de, A: MapAccess<'de>> EnumAccess<'de> for Members<'de, A> {
    type Error = A::Error;
    type Variant = Self;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(mut self, seed: S) -> Result<(S::Value, Self), A::Error> {
        Ok((self.following.next_value_seed(seed)?, self))
    }
}

impl<'de, A: MapAccess<'de>> VariantAccess<'de> for Members<'de, A> {
    type Error = A::Error;

    fn unit_variant(self) -> Result<(), A::Error> {
        IgnoredAny.visit_map(self.following).map(drop)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, A::Error> {
        seed.deserialize(MapAccessDeserializer::new(self))
    }

    fn tuple_variant<V: Visitor<'de>>(self, _len: usize, visitor: V) -> Result<V::Value, A::Error> {
        visitor.visit_map(self)
    }

    #[inline]
    fn struct_variant<V: Visitor<'de>>(self, _fields: &[&str], visitor: V) -> Result<V::Value, A::Error> {
        visitor.visit_map(self)
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Members<'de, A> {
    type Error = A::Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        let Some((key, value)) = self.preceding.pop() else {
            return self.following.next_key_seed(seed);
        };
        self.pending_value = Some(value);
        seed.deserialize(CowStrDeserializer::new(key)).map(Some)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        match self.pending_value.take() {
            Some(value) => parse_with_seed(value.get(), seed).map_err(A::Error::custom),
            None => self.following.next_value_seed(seed),
        }
    }
}
