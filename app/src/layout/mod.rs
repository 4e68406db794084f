//! What surrounds every page: the navigation, the banners and the dialogs.

mod connection;

use crate::{
    commands::{self, CommandButton, Notices},
    confirm::{self, ConfirmDialog},
    global_status::global_status,
    keyboard::{self, CommandMenu, ShortcutsDialog, overlays},
    live::live,
    navigation::{Destination, PRIMARY_LINKS, SECONDARY_LINKS},
    outcome::Verb,
    page_context::page_context,
    time::clock,
    ui::{DemoBanner, Icon, Menu, shapes},
    view::*,
};
use connection::{ConnectionBanner, ConnectionIndicator};
use leptos_router::hooks::use_location;

#[component]
pub fn Layout(is_routing: ReadSignal<bool>, children: Children) -> AnyView {
    commands::provide();
    confirm::provide();
    keyboard::provide();
    let live = live();
    view! {
        <a href="#content" rel="external" class="button fixed -top-20 left-2 z-50 focus:top-2">
            "Skip to content"
        </a>
        <Navigation />
        <div class="md:pl-56" data-offline=move || live.is_offline()>
            {page_context().read_value().is_demo.then(DemoBanner)}
            <PausedBanner />
            <main
                id="content"
                tabindex="-1"
                class="relative px-4 pt-6 pb-24 outline-none md:px-8 md:pb-12"
            >
                <div
                    class="mx-auto max-w-300 has-[>[data-wide]]:max-w-none"
                    class:hide-late=is_routing
                >
                    {children()}
                </div>
                <Show when=move || is_routing.get()><Skeleton /></Show>
            </main>
        </div>
        <div
            class="pointer-events-none fixed inset-x-4 bottom-32 z-40 flex flex-col items-center \
                gap-2 md:bottom-16 md:left-60"
        >
            <ConnectionBanner />
            <Notices />
        </div>
        <ConfirmDialog />
        <CommandMenu />
        <ShortcutsDialog />
    }
}

/// A sidebar, or on a phone a bar along the bottom.
#[component]
fn Navigation() -> AnyView {
    let path = use_location().pathname;
    let item = "relative flex items-center rounded-control text-muted hover:text-text \
        aria-[current]:text-text max-md:h-14 max-md:flex-1 max-md:flex-col max-md:justify-center \
        max-md:gap-1 max-md:text-xs max-md:aria-[current]:text-accent md:h-8 md:gap-2.5 md:px-2 \
        md:font-medium md:aria-[current]:bg-inset";
    let global_status = global_status();
    let count = move || {
        let class = "min-w-5 rounded-full bg-red px-1.5 text-center text-xs leading-5 font-medium \
            whitespace-nowrap text-on-solid max-md:absolute max-md:top-1 max-md:left-1/2 \
            max-md:ml-1.5 md:ml-auto";
        Some(global_status.read().open_items)
            .filter(|count| *count > 0)
            .map(|count| view! { <span class=class>{count}</span> })
    };
    let link = move |(href, label, shape): Destination| {
        let is_current = move || match path.read().split('/').nth(1) {
            Some("work-items" | "artifacts") => href == "/threads",
            Some("review") => href == "/inbox",
            section => section == href.split('/').nth(1),
        };
        view! {
            <a href=href class=item aria-current=move || is_current().then_some("page")>
                <Icon shape />
                {label}
                {(href == "/inbox").then_some(count)}
            </a>
        }
    };
    view! {
        <nav
            aria-label="Main"
            class="fixed bottom-0 left-0 z-20 flex bg-card max-md:right-0 max-md:border-t \
                max-md:pb-[env(safe-area-inset-bottom)] md:top-0 md:w-56 md:flex-col md:gap-1 \
                md:overflow-y-auto md:border-r md:*:shrink-0 md:p-3"
        >
            <a
                href="/"
                class="mb-3 flex h-10 items-center gap-2 px-2 text-base font-semibold max-md:hidden"
            >
                <img src="/favicon.svg" alt="" class="size-6" />
                "Forge"
            </a>
            {PRIMARY_LINKS.map(link)}
            {SECONDARY_LINKS.map(|group| {
                view! {
                    <div class="mt-3 space-y-1 max-md:hidden">
                        {group.iter().copied().map(link).collect_view()}
                    </div>
                }
            })}
            <div class="flex-1 md:hidden">
                <Menu
                    class=item
                    opens_up=true
                    label=view! { <Icon shape=shapes::MORE />"More" }
                >
                    {SECONDARY_LINKS
                        .concat()
                        .into_iter()
                        .map(|(href, label, _)| {
                            view! {
                                <a class="button px-2!" href=href>{label}</a>
                            }
                        })
                        .collect_view()}
                    <NavPreferences />
                </Menu>
            </div>
            <div class="mt-auto max-md:hidden"><NavPreferences /></div>
        </nav>
    }
}

#[component]
fn NavPreferences() -> AnyView {
    let (commands, overlays, clock) = (commands::commands(), overlays(), clock());
    let theme = commands.theme;
    let next = Memo::new(move |_| match theme.read().as_deref() {
        None => "light".to_owned(),
        Some("light") => "dark".to_owned(),
        Some(_) => "system".to_owned(),
    });
    // This runs after the form has read its fields, since the event reaches the form first.
    let apply = move |_| commands.show_theme(&next.get_untracked());
    let hint = |keys| {
        view! {
            <span aria-hidden="true" class="ml-auto max-md:hidden">{keyboard::keys(keys)}</span>
        }
    };
    let quiet = "button quiet w-full justify-start! px-2! font-normal! text-muted!";
    view! {
        <div class="once-hydrated">
            <button class=quiet on:click=move |_| overlays.menu.open()>
                "Commands"
                {hint("Ctrl/⌘ K")}
            </button>
            <button class=format!("{quiet} max-md:hidden") on:click=move |_| overlays.help.open()>
                "Shortcuts"
                {hint("?")}
            </button>
        </div>
        <div on:submit=apply>
            <CommandButton verb=Verb::SetTheme subject=next class=quiet>
                {move || format!("Theme: {}", theme.get().as_deref().unwrap_or("system"))}
            </CommandButton>
        </div>
        <form method="post" action="/sign-out"><button class=quiet>"Sign out"</button></form>
        <p
            class="mt-1 flex flex-wrap justify-between gap-x-3 border-t px-2 pt-3 pb-1 text-xs \
                text-muted"
        >
            <ConnectionIndicator />
            <span>{move || clock.zone_name()}</span>
        </p>
    }
}

#[component]
fn PausedBanner() -> AnyView {
    let global_status = global_status();
    view! {
        <Show when=move || global_status.read().paused>
            <aside
                aria-label="Paused"
                class="flex items-center justify-center gap-3 bg-amber-tint px-4 py-1 text-amber"
            >
                <p>"Everything is paused. No run starts, and fires are skipped."</p>
                <CommandButton verb=Verb::ResumeAll subject="all".to_owned()>
                    "Resume"
                </CommandButton>
            </aside>
        </Show>
    }
}

#[component]
fn Skeleton() -> AnyView {
    view! {
        <div
            class="show-late absolute inset-x-4 top-6 mx-auto max-w-300 space-y-3 md:inset-x-8"
            aria-hidden="true"
        >
            <div class="mb-6 h-9 w-56 rounded-control bg-inset" />
            {[(); 6].map(|()| view! { <div class="h-10 rounded-control bg-inset" /> })}
        </div>
    }
}
