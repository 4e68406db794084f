//! Leptos's memo, compiled once and not for each type of value.

use leptos::{
    prelude::{DefinedAt, Get, ReadUntracked, Signal, Track},
    reactive::{computed, signal::guards::ReadGuard},
};
use std::{any::Any, marker::PhantomData, panic::Location, sync::Arc};

type Value = Arc<dyn Any + Send + Sync>;
/// From the last value, it makes the next one and says whether that differs.
type Compute = Box<dyn Fn(Option<Value>) -> (Value, bool) + Send + Sync>;

pub struct Memo<T>(computed::Memo<Value>, PhantomData<fn() -> T>);

impl<T: PartialEq + Send + Sync + 'static> Memo<T> {
    pub fn new(compute: impl Fn(Option<&T>) -> T + Send + Sync + 'static) -> Self {
        let compute = move |last: Option<Value>| -> (Value, bool) {
            let last = last.as_deref().and_then(<dyn Any + Send + Sync>::downcast_ref);
            let next = compute(last);
            let has_changed = last != Some(&next);
            (Arc::new(next), has_changed)
        };
        Self(untyped(Box::new(compute)), PhantomData)
    }
}

fn untyped(compute: Compute) -> computed::Memo<Value> {
    computed::Memo::new_owning(compute)
}

fn value_of(memo: computed::Memo<Value>) -> Option<Value> {
    memo.try_read_untracked().map(|value| Value::clone(&value))
}

impl<T> Clone for Memo<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Memo<T> {}

impl<T> DefinedAt for Memo<T> {
    fn defined_at(&self) -> Option<&'static Location<'static>> {
        self.0.defined_at()
    }
}

impl<T> Track for Memo<T> {
    fn track(&self) {
        self.0.track();
    }
}

impl<T: Send + Sync + 'static> ReadUntracked for Memo<T> {
    type Value = ReadGuard<T, Arc<T>>;

    fn try_read_untracked(&self) -> Option<Self::Value> {
        value_of(self.0)?.downcast().ok().map(ReadGuard::new)
    }
}

impl<T: Clone + Send + Sync + 'static> From<Memo<T>> for Signal<T> {
    fn from(memo: Memo<T>) -> Self {
        Self::derive(move || memo.get())
    }
}
