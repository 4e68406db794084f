//! Backs a database up, and restores one. Neither opens it as a serving Forge does, since that
//! would migrate it. Both block their thread on the file, so a serving Forge must not call them.

mod archive;

pub use store::backup::PendingWork;

use crate::database::{NewerDatabase, check_no_pooler, check_postgres};
use anyhow::{Context, Result, bail, ensure};
use archive::{Archive, Counts, Manifest, Part, Reader, Writer};
use boxed_macro::boxed;
use contract::{Preferences, Time};
use futures::TryStreamExt;
use kernel::settings::preferences;
use std::{
    io::{Read, Write},
    time::Duration,
};
use store::{
    Conn,
    backup::{self, Loader, Table},
    migrations,
};
use tokio::time::{Instant, sleep};

/// Postgres lists the connections of a Forge that has just stopped for a moment longer.
const DISCONNECT_WAIT: Duration = Duration::from_secs(2);

/// A connection that leaves the database at the migration where it found it.
pub struct UnmigratedDatabase {
    conn: Conn,
    /// The last migration that was applied, or None if no Forge has used the database.
    migration: Option<i64>,
}

#[derive(Clone, Copy)]
pub struct RestoreOptions {
    pub replace: bool,
    pub paused: bool,
}

pub struct Restored {
    pub taken_at: Time,
    pub rows: u64,
    /// Tables in the backup that are not Forge's.
    pub left_out: Vec<String>,
    pub pending: PendingWork,
    pub is_paused: bool,
}

pub fn is_backup(file: impl Read) -> bool {
    Archive::new(file).open().is_ok()
}

#[boxed]
impl UnmigratedDatabase {
    pub async fn connect(url: &str) -> Result<Self> {
        check_no_pooler(url).await?;
        let mut conn = backup::connect(url).await.context("cannot connect to the database")?;
        check_postgres(&mut conn).await?;
        let applied = migrations::applied(&mut conn).await?;
        if let Some(unknown) = applied.iter().find(|version| !migrations::is_known(**version)) {
            bail!(NewerDatabase(*unknown));
        }
        Ok(Self { conn, migration: applied.last().copied() })
    }

    /// Returns how many rows it wrote.
    pub async fn back_up(mut self, file: impl Write) -> Result<u64> {
        let migration = self.migration.context(
            "no Forge has used this database, so there is nothing to back up. Give this command \
             the FORGE_DB_URL or FORGE_DATA_DIR that Forge serves with",
        )?;
        let conn = &mut self.conn;
        let manifest = Manifest {
            forge_backup: archive::FORMAT,
            forge_version: env!("CARGO_PKG_VERSION").to_owned(),
            migration,
            tables: backup::begin_snapshot(conn).await?,
            taken_at: store::now(conn).await?,
            sequences: backup::sequences(conn).await?,
        };
        let (mut writer, mut counts) = (Writer::begin(file, &manifest)?, Counts::new());
        for table in &manifest.tables {
            counts.insert(table.name.clone(), copy_out(conn, table, &mut writer).await?);
        }
        writer.finish(&counts)?;
        Ok(counts.values().sum())
    }

    /// After an error the database is as it was.
    pub async fn restore(mut self, file: impl Read, options: RestoreOptions) -> Result<Restored> {
        let mut archive = Archive::new(file);
        let (manifest, reader) = archive.open()?;
        self.check_can_restore(&manifest, options).await?;
        let mut tx = self.conn;
        backup::begin(&mut tx).await?;
        if let Some(migration) = self.migration {
            backup::drop_all(&mut tx, migration).await?;
        }
        let loader = Loader::begin(&mut tx, manifest.migration).await?;
        let copied = copy_in(&mut tx, &loader, &manifest, reader).await;
        // The file is checked first, since damage may show as a row that Postgres refuses.
        archive.verify()?;
        let rows = copied?;
        let names = manifest.tables.iter().map(|table| table.name.clone());
        let left_out = names.filter(|name| !loader.has(name)).collect();
        loader.finish(&mut tx, &manifest.sequences).await?;

        let stored = preferences(&mut tx).await?;
        let is_paused = stored.paused || options.paused;
        if is_paused != stored.paused {
            let paused = Preferences { paused: true, ..stored };
            kernel::settings::save_preferences(&mut tx, &paused).await?;
        }
        if options.paused {
            backup::hold_live_runs(&mut tx).await?;
        }
        let now = store::now(&mut tx).await?;
        store::settings::set(&mut tx, crate::workspace::RESTORED_AT, &now).await?;
        let pending = backup::pending_work(&mut tx).await?;
        backup::commit(tx).await?;
        Ok(Restored { taken_at: manifest.taken_at, rows, left_out, pending, is_paused })
    }

    async fn check_can_restore(
        &mut self,
        manifest: &Manifest,
        options: RestoreOptions,
    ) -> Result<()> {
        let Manifest { migration, forge_version, .. } = manifest;
        ensure!(
            migrations::is_known(*migration),
            "a newer Forge wrote this backup (version {forge_version}, migration {migration}). \
             Restore it with that Forge or a later one"
        );
        ensure!(
            *migration >= migrations::FIRST_RELEASED,
            "this backup is from before the first release (migration {migration}), and Forge \
             cannot restore it"
        );
        let began = Instant::now();
        while backup::is_in_use(&mut self.conn).await? {
            ensure!(
                began.elapsed() < DISCONNECT_WAIT,
                "a Forge is using this database. Stop every one that does, then try again"
            );
            sleep(DISCONNECT_WAIT / 20).await;
        }
        ensure!(
            self.migration.is_none() || options.replace,
            "this database holds a Forge's data already. To put the backup in its place, add \
             --replace; to keep a copy of it, run `forge backup` first"
        );
        Ok(())
    }
}

async fn copy_out(conn: &mut Conn, table: &Table, writer: &mut Writer<impl Write>) -> Result<u64> {
    let (mut rows, mut piece, mut count) = (backup::rows(conn, table).await?, Vec::new(), 0);
    while let Some(row) = rows.try_next().await? {
        piece.extend_from_slice(row.as_ref());
        count += 1;
        if piece.len() >= archive::PIECE_BYTES {
            writer.add_piece(table, &piece)?;
            piece.clear();
        }
    }
    if !piece.is_empty() {
        writer.add_piece(table, &piece)?;
    }
    Ok(count)
}

async fn copy_in(
    tx: &mut Conn,
    loader: &Loader,
    manifest: &Manifest,
    mut reader: Reader<'_, impl Read>,
) -> Result<u64> {
    let own = manifest.tables.iter().filter(|table| loader.has(&table.name));
    let mut loaded = Counts::from_iter(own.map(|table| (table.name.clone(), 0)));
    let written = loop {
        match reader.next_part(manifest)? {
            Part::End(counts) => break counts,
            Part::Piece(table, lines) => {
                let Some(count) = loaded.get_mut(&table.name) else { continue };
                let added = loader.add(tx, table, &lines).await;
                *count += added.with_context(|| format!("cannot load the table {}", table.name))?;
            }
        }
    };
    match loaded.iter().find(|(table, count)| written.get(*table) != Some(count)) {
        Some((table, _)) => Err(archive::damaged(format!("rows of {table} are missing"))),
        None => Ok(loaded.values().sum()),
    }
}
