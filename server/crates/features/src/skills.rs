//! Lists and finds the workspace's skills.

use boxed_macro::boxed;
use contract::{Page, Skill, SkillDetails, text};
use kernel::{Error, Kernel, Result};
use rules::validation;
use std::sync::Arc;
use store::{Db, skills};

pub struct Skills {
    db: Db,
}

#[boxed]
impl Skills {
    pub fn new(kernel: &Kernel) -> Arc<Self> {
        Arc::new(Self { db: kernel.db.clone() })
    }

    /// Lists skills by path.
    pub async fn list(
        &self,
        text: Option<String>,
        department: Option<String>,
        cursor: Option<String>,
        limit: u32,
    ) -> Result<Page<Skill>> {
        validation::filters(&[("q", &text), ("department", &department), ("cursor", &cursor)])?;
        let conn = &mut *self.db.conn().await?;
        let rows = skills::list(
            conn,
            text.as_deref(),
            department.as_deref(),
            cursor.as_deref(),
            limit + 1,
        )
        .await?;
        Ok(Page::from_overfetch(rows, limit, |last| last.path.clone()))
    }

    /// Finds a skill by its path, its folder or its name.
    pub async fn find(&self, name: &str) -> Result<SkillDetails> {
        let name = name.trim().trim_end_matches('/');
        validation::line("skill", "A skill", name, 1_000).map_or(Ok(()), Err)?;
        let mut found = skills::find_by_name(&mut *self.db.conn().await?, name).await?;
        let paths: Vec<_> = found.iter().map(|it| it.skill.path.as_str()).collect();
        let message = match &paths[..] {
            [] => format!("There is no skill “{}”.", text::shorten(name, 100)),
            [first, rest @ ..] if rest.is_empty() || *first == name => return Ok(found.remove(0)),
            _ => format!("Several skills have that name. Use one of: {}.", paths.join(", ")),
        };
        Err(Error::invalid("skill", message))
    }
}
