//! Turns an element's attributes and listeners into [`AnyAttribute`]s.

use super::memo::Memo;
use leptos::{
    attr::{
        any_attribute::{AnyAttribute, IntoAnyAttribute},
        custom::{CustomAttributeKey, custom_attribute},
    },
    ev::{self, EventDescriptor},
    html::ElementType,
    prelude::{Get, NodeRef, ReadSignal, RwSignal, Signal},
    tachys::{html, reactive_graph::SharedReactiveFunction},
};
use std::sync::{Arc, Mutex};
use wasm_bindgen::JsCast;
use web_sys::Event;

/// An attribute with None is left out, and a flag that is set has an empty text.
type Text = Option<Arc<str>>;

pub enum Value {
    Fixed(Text),
    Reactive(Box<dyn FnMut() -> Value + Send>),
}

impl Value {
    fn text(self) -> Text {
        match self {
            Self::Fixed(text) => text,
            Self::Reactive(mut read) => read().text(),
        }
    }

    fn into_function<T: 'static>(mut self, convert: fn(Text) -> T) -> SharedReactiveFunction<T> {
        Arc::new(Mutex::new(move || match &mut self {
            Self::Fixed(text) => convert(text.clone()),
            Self::Reactive(read) => convert(read().text()),
        }))
    }
}

pub trait IntoValue {
    fn into_value(self) -> Value;
}

impl IntoValue for &str {
    fn into_value(self) -> Value {
        Value::Fixed(Some(self.into()))
    }
}

impl IntoValue for bool {
    fn into_value(self) -> Value {
        self.then_some("").into_value()
    }
}

impl<T: IntoValue> IntoValue for Option<T> {
    fn into_value(self) -> Value {
        self.map_or(Value::Fixed(None), T::into_value)
    }
}

impl<T: IntoValue, F: FnMut() -> T + Send + 'static> IntoValue for F {
    fn into_value(mut self) -> Value {
        Value::Reactive(Box::new(move || self().into_value()))
    }
}

macro_rules! as_text {
    ($($kind:ty),*) => {$(
        impl IntoValue for $kind {
            fn into_value(self) -> Value {
                self.to_string().as_str().into_value()
            }
        }
    )*};
}
as_text!(String, i32, u32, usize, f64);

macro_rules! as_reactive {
    ($($signal:ident),*) => {$(
        impl<T: IntoValue + Clone + Send + Sync + 'static> IntoValue for $signal<T> {
            fn into_value(self) -> Value {
                (move || self.get()).into_value()
            }
        }
    )*};
}
as_reactive!(Memo, ReadSignal, RwSignal, Signal);

#[derive(Clone)]
struct Name(&'static str);

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        self.0
    }
}

impl CustomAttributeKey for Name {
    /// With an empty key, hydration would write each attribute into the page again.
    const KEY: &str = "named";
}

pub fn attribute(name: &'static str, value: Value) -> AnyAttribute {
    macro_rules! named {
        ($value:expr) => {
            match name {
                "class" => html::class::class($value).into_any_attr(),
                "inner_html" => html::element::inner_html($value).into_any_attr(),
                _ => custom_attribute(Name(name), $value).into_any_attr(),
            }
        };
    }
    match value {
        Value::Fixed(text) => named!(text),
        reactive => named!(reactive.into_function(|text| text)),
    }
}

pub fn class_switch(class: &'static str, is_on: Value) -> AnyAttribute {
    html::class::class((class, is_on.into_function(|it| it.is_some()))).into_any_attr()
}

pub fn flag_property(name: &'static str, is_on: Value) -> AnyAttribute {
    html::property::prop(name, is_on.into_function(|it| it.is_some())).into_any_attr()
}

pub fn listener<E: EventDescriptor<EventType: JsCast>>(
    event: E,
    mut handle: impl FnMut(E::EventType) + 'static,
) -> AnyAttribute {
    // No handler runs on the server, so none is compiled for it.
    if cfg!(feature = "ssr") {
        return ().into_any_attr();
    }
    let handle: Box<dyn FnMut(Event)> = Box::new(move |event| handle(event.unchecked_into()));
    ev::on(ev::Custom::<Event>::new(event.name()), handle).into_any_attr()
}

pub fn node_ref<E: ElementType<Output: JsCast + Clone>>(target: NodeRef<E>) -> AnyAttribute {
    html::node_ref::node_ref::<E, _>(target).into_any_attr()
}
