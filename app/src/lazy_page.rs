//! Pages whose code is fetched when one of them is first opened.

use crate::{fault::Fault, live::check_sign_in, loading::FaultPage, view::*};
use leptos_router::{
    ChooseView, PossibleRouteMatch,
    hooks::{use_location, use_matched, use_url},
};
use std::{pin::Pin, sync::Arc};

pub type Page = fn() -> AnyView;
type Loading = Pin<Box<dyn Future<Output = Option<Page>>>>;

pub struct Route {
    pub path: Arc<dyn PossibleRouteMatch + Send + Sync>,
    pub page: LazyPage,
}

#[derive(Clone, Copy)]
pub struct LazyPage {
    /// The name of the part that holds its code.
    #[cfg(feature = "ssr")]
    pub part: &'static str,
    /// This is ready at once on the server, and for a part that is loaded.
    pub load: fn() -> Loading,
}

impl ChooseView for LazyPage {
    async fn choose(self) -> AnyView {
        let matched = use_matched();
        let opened = matched.get_untracked();
        let page = (self.load)().await;
        // If only the address's parameters have changed meanwhile, the router draws nothing.
        if let Some(path) = matched.try_get_untracked().filter(|it| *it != opened)
            && location().pathname().is_ok_and(|shown| shown == path)
        {
            location().reload().ok();
        }
        if let Some(page) = page {
            return page();
        }
        if let Err(fault) = check_sign_in().await {
            return view! { <FaultPage fault /> };
        }
        // Forge answers, so it is most likely a newer one, which lacks this build's files.
        load_afresh();
        view! { <FaultPage fault=Fault::unanswered() /> }
    }

    async fn preload(&self) {}
}

/// Has the browser load the route's address as a new document, unless the operator has moved on.
fn load_afresh() -> Option<()> {
    let url = use_url().try_get_untracked()?;
    if use_location().pathname.get_untracked() != url.path() {
        return None;
    }
    let query = if url.search().is_empty() { "" } else { "?" };
    match location().pathname().ok()? == url.path() {
        true => location().reload().ok(),
        false => location().assign(&[url.path(), query, url.search(), url.hash()].concat()).ok(),
    }
}

/// Defines `all`, which lists the routes. The pages of `main` are in the first file that is loaded,
/// and each other group is a part of its own.
macro_rules! routes {
    (
        main { $($main_path:tt => $main_page:ident,)* }
        $($part:ident { $($path:tt => $page:ident,)* })*
    ) => {
        use $crate::lazy_page::Page;
        use leptos::wasm_split::SplitLoaderError;

        $(
            #[cfg_attr(
                feature = "split",
                leptos::wasm_split::wasm_split(
                    $part, wasm_split_path = ::leptos::wasm_split, fallible
                )
            )]
            fn $part(path: &'static str) -> Result<Page, SplitLoaderError> {
                Ok(match path {
                    $($path => $page,)*
                    _ => unreachable!("it is asked only for its own paths"),
                })
            }
        )*

        fn all() -> Vec<Route> {
            vec![
                $(routes!(@route main, $main_path, || {
                    Box::pin(std::future::ready(Some($main_page as Page)))
                }),)*
                $($(routes!(@route $part, $path, || {
                    let page = $part($path);
                    #[cfg(not(feature = "split"))]
                    let page = std::future::ready(page);
                    Box::pin(async { page.await.ok() })
                }),)*)*
            ]
        }
    };
    (@route $part:ident, $path:tt, $load:expr) => {
        Route {
            path: std::sync::Arc::new(leptos_router::path!($path)),
            page: LazyPage {
                #[cfg(feature = "ssr")]
                part: stringify!($part),
                load: $load,
            },
        }
    };
}
pub(crate) use routes;
