//! Leptos's effect, compiled once. Effects run only in the browser.

use leptos::reactive::effect::{self, EffectFunction};

pub struct Effect(());

impl Effect {
    pub fn new<T: 'static, M>(mut work: impl EffectFunction<T, M> + 'static) -> Self {
        if cfg!(not(feature = "ssr")) {
            let mut last = None;
            let work: Box<dyn FnMut()> = Box::new(move || last = Some(work.run(last.take())));
            effect::Effect::new(work);
        }
        Self(())
    }
}
