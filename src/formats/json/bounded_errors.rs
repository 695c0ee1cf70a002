//! A deserializer adapter whose errors never quote the input.
//!
//! serde formats an unexpected string into its error message, so one 90 MiB string can take over 1 GiB.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

/// Wraps a deserializer, and in turn each visitor, seed and accessor that passes through it.
pub struct BoundedErrors<T>(pub T);

/// An error that discards its message without formatting it.
#[derive(Debug, thiserror::Error)]
#[error("unexpected string")]
struct UnexpectedString;

impl Error for UnexpectedString {
    fn custom<T: fmt::Display>(_message: T) -> Self {
        Self
    }
}

/// Implements each of the deserializer's methods by calling the same method of the wrapped one.
macro_rules! forward_deserialize {
    ($($method:ident($($parameter:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($parameter: $type,)* visitor: V) -> Result<V::Value, D::Error> {
            self.0.$method($($parameter,)* BoundedErrors(visitor))
        }
    )*};
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for BoundedErrors<D> {
    type Error = D::Error;

    forward_deserialize! {
        deserialize_any() deserialize_bytes() deserialize_byte_buf() deserialize_i128() deserialize_u128()
        deserialize_option() deserialize_ignored_any() deserialize_newtype_struct(name: &'static str)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, D::Error> {
        self.deserialize_any(EnumVisitor(visitor))
    }

    // In these methods serde_json would build the error itself. `deserialize_any` leaves that to the visitor.
    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string unit unit_struct seq tuple tuple_struct map struct
        identifier
    }
}

/// Implements each of the visitor's methods by calling the wrapped one with [`UnexpectedString`] as the error type.
macro_rules! forward_visit_string {
    ($($method:ident($type:ty))*) => {$(
        fn $method<E: Error>(self, value: $type) -> Result<V::Value, E> {
            self.0.$method::<UnexpectedString>(value).map_err(E::custom)
        }
    )*};
}

/// Implements each of the visitor's methods by calling the wrapped one.
macro_rules! forward_visit {
    ($($method:ident($($parameter:ident: $type:ty)?))*) => {$(
        fn $method<E: Error>(self, $($parameter: $type)?) -> Result<V::Value, E> {
            self.0.$method($($parameter)?)
        }
    )*};
}

impl<'de, V: Visitor<'de>> Visitor<'de> for BoundedErrors<V> {
    type Value = V::Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(formatter)
    }

    forward_visit_string! {
        visit_str(&str) visit_borrowed_str(&'de str) visit_bytes(&[u8]) visit_borrowed_bytes(&'de [u8])
    }

    forward_visit! {
        visit_unit() visit_none() visit_bool(value: bool) visit_f64(value: f64)
        visit_i64(value: i64) visit_u64(value: u64) visit_i128(value: i128) visit_u128(value: u128)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<V::Value, D::Error> {
        self.0.visit_some(BoundedErrors(deserializer))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<V::Value, D::Error> {
        self.0.visit_newtype_struct(BoundedErrors(deserializer))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, elements: A) -> Result<V::Value, A::Error> {
        self.0.visit_seq(BoundedErrors(elements))
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<V::Value, A::Error> {
        self.0.visit_map(BoundedErrors(members))
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for BoundedErrors<S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(BoundedErrors(deserializer))
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for BoundedErrors<A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        self.0.next_element_seed(BoundedErrors(seed))
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for BoundedErrors<A> {
    type Error = A::Error;

    /// A key is always a string, so its type is never unexpected.
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        self.0.next_key_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.0.next_value_seed(BoundedErrors(seed))
    }
}

/// Visits an enum in either of its forms: `"variant"` or `{"variant": value}`.
struct EnumVisitor<V>(V);

impl<'de, V: Visitor<'de>> Visitor<'de> for EnumVisitor<V> {
    type Value = V::Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(formatter)
    }

    fn visit_str<E: Error>(self, variant: &str) -> Result<V::Value, E> {
        self.0.visit_enum(StrDeserializer::new(variant))
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<V::Value, A::Error> {
        self.0.visit_enum(MapAccessDeserializer::new(members))
    }
}
