//! Serves until it is told to stop, then hands its runs over.

use crate::{assets, demo::Demo, settings::Settings, wiring};
use anyhow::{Context, Result};
use app::server::Dashboard;
use axum::{Router, serve::ListenerExt};
use engine::Engine;
use metrics_exporter_prometheus::PrometheusBuilder;
use private_postgres::PrivatePostgres;
use secrecy::ExposeSecret;
use std::{net::SocketAddr, time::Duration};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    sync::oneshot,
    time::timeout,
};
use url::Url;

const LAST_REQUESTS: Duration = Duration::from_secs(1);

pub async fn serve(settings: Settings, demo: Option<&Demo>) -> Result<()> {
    // First, so that a signal during the start still stops the private Postgres.
    let stop_requested = stop_requested()?;
    let listener =
        TcpListener::bind((settings.host.as_str(), settings.port)).await.with_context(|| {
            format!(
                "cannot listen on {}, port {}. Set FORGE_HOST or PORT to another",
                settings.host, settings.port
            )
        })?;
    let address = listener.local_addr()?;
    let postgres = wiring::start_postgres(&settings, demo.is_some()).await?;
    let database =
        wiring::open_database(&settings, postgres.as_ref().map(PrivatePostgres::url)).await?;
    let public_url = settings.public_url.clone().map_or_else(|| own_url(address), Ok)?;
    let engine = wiring::engine(&settings, database, Some(public_url.clone())).await?;

    let shown_password = demo.and_then(|demo| demo.shown_password(&settings, address));
    let chosen = settings.password.clone().or(shown_password.map(Into::into));
    let made_password = engine.set_up_password(chosen).await?;
    // A folder is quick to read, and the first request should find its projects. A remote may be slow.
    if settings.workspace.as_ref().is_some_and(|workspace| !workspace.is_git()) {
        engine.refresh_workspace().await.ok();
    }
    let zone = settings.zone;
    let router = router(&engine, settings, public_url.clone(), demo.is_some(), shown_password)?;
    let (stop, stopped) = oneshot::channel::<()>();
    let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
    let server = axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>());
    let server =
        tokio::spawn(server.with_graceful_shutdown(async { _ = stopped.await }).into_future());
    if let Some(demo) = demo {
        demo.add_schedules(&engine, zone).await?;
        demo.add_work(&engine, &public_url, zone).await?;
    }
    engine.start();

    match (made_password, shown_password) {
        (Some(made), _) => {
            println!("Your password is {}. It is shown only this once.", made.expose_secret())
        }
        (None, Some(password)) => println!("The demo's password is {password}"),
        (None, None) => {}
    }
    println!("Forge is at {public_url}");

    stop_requested.await;
    tracing::info!("Stopping. Live runs go on, and the next Forge takes them over");
    drop(stop);
    _ = tokio::join!(engine.hand_over(), timeout(LAST_REQUESTS, server));
    Ok(())
}

fn router(
    engine: &Engine,
    settings: Settings,
    public_url: Url,
    is_demo: bool,
    shown_password: Option<&'static str>,
) -> Result<Router> {
    let options = assets::leptos_options()?;
    let (public, private) = assets::routes(&options);
    let (build, folder) = (assets::BUILD.to_owned(), options.site_pkg_dir.clone());
    let dashboard = app::server::router(Dashboard {
        engine: engine.clone(),
        options,
        build: build.clone(),
        is_demo,
    });
    let gateway = gateway::Settings {
        public_url,
        allowed_hosts: settings.allowed_hosts,
        api_key: settings.api_key,
        // Cookies ignore the port, so a demo would otherwise sign the operator out of the real one.
        cookie_name: if is_demo { "forge_demo_session" } else { "forge_session" },
        build,
        metrics: PrometheusBuilder::new().install_recorder()?,
        sign_in_page: Box::new(move |headers, next, error| {
            app::server::sign_in_page(&folder, is_demo, shown_password, headers, next, error)
        }),
    };
    Ok(gateway::router(engine.clone(), gateway, dashboard.merge(private), public))
}

fn own_url(address: SocketAddr) -> Result<Url> {
    let host = if address.ip().is_unspecified() {
        format!("localhost:{}", address.port())
    } else {
        address.to_string()
    };
    Ok(format!("http://{host}").parse()?)
}

fn stop_requested() -> Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
