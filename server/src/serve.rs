//! Runs the server until a signal stops it, and then hands its runs over to the next process.

use crate::{demo::Demo, instances, settings::Settings, signals, static_files, wiring};
use anyhow::{Context, Result};
use app::http::Dashboard;
use axum::{Router, serve::ListenerExt};
use engine::Engine;
use kernel::{Loop, Tasks};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use private_postgres::PrivatePostgres;
use secrecy::{ExposeSecret, SecretString};
use socket2::SockRef;
use std::{
    io,
    net::{Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};
use tokio::{
    net::{TcpListener, TcpSocket},
    sync::oneshot,
    time::timeout,
};
use url::Url;

const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);
const OPEN_FILES: u64 = 10_000;
const BACKLOG: u32 = 1_024;

pub async fn serve(settings: Settings, demo: Option<&Demo>) -> Result<()> {
    // This comes first, so that a signal during start-up still stops the private Postgres.
    let stop_requested = signals::stop_requested()?;
    allow_many_connections();
    let listener = listen(&settings.host, settings.port).await.with_context(|| {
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
    let made_password = engine.sign_in.set_up_password(chosen).await?;
    // A folder is read now, so that the first request finds its projects. A git remote may be slow,
    // so it is read in the background.
    if settings.workspace.as_ref().is_some_and(|workspace| !workspace.is_git()) {
        engine.workspace.refresh().await.ok();
    }
    let zone = settings.zone;
    let local_key = SecretString::from(uuid::Uuid::new_v4().simple().to_string());
    let registration = instances::register(&settings.data_dir, address, &local_key);
    if let Err(error) = &registration {
        tracing::warn!(
            %error,
            "Cannot write to FORGE_DATA_DIR, so commands such as `forge run` need API_KEY"
        );
    }
    let router =
        router(&engine, settings, public_url.clone(), local_key, demo.is_some(), shown_password)?;
    let (stop, stopped) = oneshot::channel::<()>();
    let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
    let server = axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>());
    let server =
        tokio::spawn(server.with_graceful_shutdown(async { _ = stopped.await }).into_future());
    if let Some(demo) = demo {
        demo.seed(&engine, &public_url, zone).await?;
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
    drop((registration, stop));
    _ = tokio::join!(engine.tasks.shut_down(), timeout(SHUTDOWN_GRACE, server));
    Ok(())
}

/// Raises the limit on open files, usually 1,024, since each live run holds a connection. A failure
/// is ignored here, because a run that meets the limit reports it.
fn allow_many_connections() {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        setrlimit(Resource::RLIMIT_NOFILE, OPEN_FILES.clamp(soft, hard), hard).ok();
    }
}

/// On `::` the listener accepts IPv4 too, whatever the system's default is.
async fn listen(host: &str, port: u16) -> io::Result<TcpListener> {
    if host.parse() != Ok(Ipv6Addr::UNSPECIFIED) {
        return TcpListener::bind((host, port)).await;
    }
    let socket = TcpSocket::new_v6()?;
    SockRef::from(&socket).set_only_v6(false)?;
    socket.set_reuseaddr(true)?;
    socket.bind((Ipv6Addr::UNSPECIFIED, port).into())?;
    socket.listen(BACKLOG)
}

fn router(
    engine: &Engine,
    settings: Settings,
    public_url: Url,
    local_key: SecretString,
    is_demo: bool,
    shown_password: Option<&'static str>,
) -> Result<Router> {
    let options = static_files::leptos_options()?;
    let (public, private) = static_files::routes(&options);
    let (build, folder) = (assets::BUILD.to_owned(), options.site_pkg_dir.clone());
    let dashboard = app::http::router(Dashboard {
        engine: engine.clone(),
        options,
        build: build.clone(),
        parts: assets::PARTS,
        is_demo,
    });
    let gateway = gateway::Settings {
        public_url,
        allowed_hosts: settings.allowed_hosts,
        trusted_proxies: settings.trusted_proxies,
        is_on_railway: wiring::is_on_railway(),
        api_key: settings.api_key,
        local_key,
        // Cookies ignore the port, so a demo would otherwise sign the operator out of the real one.
        cookie_name: if is_demo { "forge_demo_session" } else { "forge_session" },
        build,
        metrics: record_metrics(&engine.tasks)?,
        sign_in_page: Box::new(move |headers, next, error| {
            app::http::sign_in_page(&folder, is_demo, shown_password, headers, next, error)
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

fn record_metrics(tasks: &Tasks) -> Result<PrometheusHandle> {
    const BUCKETS: [f64; 10] = [0.001, 0.01, 0.1, 0.5, 1.0, 5.0, 15.0, 60.0, 180.0, 600.0];
    let handle = PrometheusBuilder::new().set_buckets(&BUCKETS)?.install_recorder()?;
    // If nothing scrapes them, a histogram's samples would otherwise be kept for ever.
    tasks.repeat(Loop::named("metrics"), &Arc::new(handle.clone()), |handle| async move {
        handle.run_upkeep();
        Ok(None)
    });
    Ok(handle)
}
