//! Reads the parameters in the page's address.

use crate::{reactive::part, view::*};
use std::collections::HashMap;

/// The query parameters of the page's address. The router's own map is not used, because it decodes
/// each value twice.
pub fn parameters() -> Memo<HashMap<String, String>> {
    let search = leptos_router::hooks::use_location().search;
    Memo::new(move |_| {
        serde_urlencoded::from_str(search.read().trim_start_matches('?')).unwrap_or_default()
    })
}

/// One query parameter, or "" if it is missing.
pub fn query(name: &'static str) -> Memo<String> {
    part(parameters(), move |all| all.get(name).cloned().unwrap_or_default())
}

pub fn path_id() -> Memo<String> {
    let params = leptos_router::hooks::use_params_map();
    Memo::new(move |_| params.read().get("id").unwrap_or_default())
}
