//! Turns whatever may stand in a view into an [`AnyView`].

use super::memo::Memo;
use leptos::{
    either::Either,
    prelude::{AnyView, Get, RwSignal, Signal},
    tachys::{
        reactive_graph::SharedReactiveFunction,
        view::{any_view, iterators::StaticVec},
    },
};
use std::sync::{Arc, Mutex};

pub trait IntoAny {
    fn into_any(self) -> AnyView;
}

pub(super) fn erased<T: any_view::IntoAny>(view: T) -> AnyView {
    view.into_any()
}

pub fn siblings(views: Vec<AnyView>) -> AnyView {
    erased(StaticVec::from(views))
}

/// When the side changes, the old elements are discarded. Otherwise Leptos reuses them.
pub fn either(is_left: bool, view: AnyView) -> AnyView {
    erased(if is_left { Either::Left(view) } else { Either::Right(view) })
}

impl IntoAny for AnyView {
    fn into_any(self) -> AnyView {
        self
    }
}

impl IntoAny for () {
    fn into_any(self) -> AnyView {
        erased(self)
    }
}

impl IntoAny for String {
    fn into_any(self) -> AnyView {
        erased(self)
    }
}

impl<T: IntoAny> IntoAny for Option<T> {
    fn into_any(self) -> AnyView {
        erased(self.map(T::into_any))
    }
}

impl<T: IntoAny> IntoAny for Vec<T> {
    fn into_any(self) -> AnyView {
        erased(Vec::from_iter(self.into_iter().map(T::into_any)))
    }
}

impl<T: IntoAny, const N: usize> IntoAny for [T; N] {
    fn into_any(self) -> AnyView {
        siblings(self.map(T::into_any).into())
    }
}

impl<T: IntoAny, F: FnMut() -> T + Send + 'static> IntoAny for F {
    fn into_any(mut self) -> AnyView {
        reactive(Box::new(move || self().into_any()))
    }
}

fn reactive(draw: Box<dyn FnMut() -> AnyView + Send>) -> AnyView {
    erased::<SharedReactiveFunction<AnyView>>(Arc::new(Mutex::new(draw)))
}

macro_rules! as_text {
    ($($kind:ty),*) => {$(
        impl IntoAny for $kind {
            fn into_any(self) -> AnyView {
                self.to_string().into_any()
            }
        }
    )*};
}
as_text!(&str, char, u32, u64, usize);

macro_rules! as_reactive {
    ($($signal:ident),*) => {$(
        impl<T: IntoAny + Clone + Send + Sync + 'static> IntoAny for $signal<T> {
            fn into_any(self) -> AnyView {
                (move || self.get()).into_any()
            }
        }
    )*};
}
as_reactive!(Memo, RwSignal, Signal);
