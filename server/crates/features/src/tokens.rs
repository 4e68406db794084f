//! Bearer tokens: what each allows, and which run is behind a call that is made with one.

use crate::{caller::Caller, librechat::LibreChatMonitor, workspace::config};
use boxed_macro::boxed;
use contract::{CreatedToken, FieldProblem, McpCall, NewToken, Scope, Token, TokenId};
use kernel::{Error, Kernel, Result};
use rules::{audit::AuditEvent, validation};
use std::{collections::HashSet, sync::Arc};
use store::{Db, audit, children, tokens};

/// What a bearer token allows.
#[derive(Clone, Debug)]
pub struct Grant {
    pub name: String,
    pub scopes: Vec<Scope>,
}

impl Grant {
    /// Who makes a request to the REST API with this token.
    pub fn caller(&self) -> Caller {
        if self.allows(Scope::Operator) {
            return Caller::operator();
        }
        Caller { name: self.caller_name(), has_operator_rights: false, ..Caller::forge() }
    }

    fn caller_name(&self) -> String {
        format!("Token {}", self.name)
    }

    pub fn allows(&self, scope: Scope) -> bool {
        self.scopes.contains(&scope) || self.scopes.contains(&Scope::Operator)
    }
}

/// The tokens and sessions that were valid at one moment. Being among them lets nobody in: it only
/// shows that a request is worth a look in the database.
#[derive(Default)]
pub struct Credentials {
    token_hashes: HashSet<String>,
    session_ids: HashSet<String>,
}

impl Credentials {
    pub fn has_token(&self, secret: &str) -> bool {
        self.token_hashes.contains(&::workspace::digest(secret.as_bytes()))
    }

    pub fn has_session(&self, id: &str) -> bool {
        self.session_ids.contains(id)
    }
}

pub struct Tokens {
    db: Db,
    librechat: Arc<LibreChatMonitor>,
}

#[boxed]
impl Tokens {
    pub fn new(kernel: &Kernel, librechat: &Arc<LibreChatMonitor>) -> Arc<Self> {
        Arc::new(Self { db: kernel.db.clone(), librechat: librechat.clone() })
    }

    pub async fn credentials(&self) -> Result<Credentials> {
        let (tokens, sessions) = store::credentials::all(&mut *self.db.conn().await?).await?;
        Ok(Credentials {
            token_hashes: HashSet::from_iter(tokens),
            session_ids: HashSet::from_iter(sessions),
        })
    }

    pub async fn create(&self, mut new: NewToken) -> Result<CreatedToken> {
        new.name = new.name.trim().to_owned();
        let no_scope =
            new.scopes.is_empty().then(|| FieldProblem::new("scopes", "Choose at least one."));
        let problems =
            Vec::from_iter(validation::name("name", &new.name).into_iter().chain(no_scope));
        if !problems.is_empty() {
            return Err(problems.into());
        }
        new.scopes = <Scope as contract::VariantArray>::VARIANTS
            .iter()
            .copied()
            .filter(|it| new.scopes.contains(it))
            .collect();
        // A token cannot be guessed, so a quick hash will do.
        let secret = crate::cipher::new_token();
        let mut tx = self.db.begin().await?;
        let token = tokens::create(&mut tx, &new, &::workspace::digest(secret.as_bytes())).await?;
        let token =
            token.ok_or_else(|| FieldProblem::new("name", "A token has this name already."))?;
        let event = AuditEvent::new("token.create").on(&token.id, &token.name).changing((), new);
        audit::commit(tx, &event).await?;
        Ok(CreatedToken { token, secret })
    }

    pub async fn list(&self) -> Result<Vec<Token>> {
        Ok(tokens::list(&mut *self.db.conn().await?).await?)
    }

    pub async fn revoke(&self, id: &TokenId) -> Result<Token> {
        let mut tx = self.db.begin().await?;
        let token = tokens::revoke(&mut tx, id).await?.ok_or(Error::NotFound("token"))?;
        let event = AuditEvent::new("token.revoke").on(id, &token.name);
        audit::commit(tx, &event).await?;
        Ok(token)
    }

    pub async fn grant_of(&self, secret: &str) -> Result<Option<Grant>> {
        let token = tokens::authenticate(
            &mut *self.db.conn().await?,
            &::workspace::digest(secret.as_bytes()),
        )
        .await?;
        Ok(token.map(|Token { name, scopes, .. }| Grant { name, scopes }))
    }

    /// Records an MCP request, and finds who made it. `tool` is None if the request only lists the
    /// tools.
    pub async fn receive_call(
        &self,
        grant: &Grant,
        conversation: Option<&str>,
        server: Scope,
        tool: Option<&str>,
    ) -> Result<Caller> {
        let conn = &mut *self.db.conn().await?;
        let run = match conversation {
            Some(conversation) => children::calling_run(conn, conversation).await?,
            None => None,
        };
        let name = match &run {
            Some(run) => self.librechat.agent_name(&run.agent).unwrap_or(run.agent.clone()),
            None => grant.caller_name(),
        };
        let has_operator_rights = run.is_none() && grant.allows(Scope::Operator);
        let caller = Caller { name, is_by_hand: false, has_operator_rights, run, folders: None };
        tokens::record_call(conn, server, tool, &caller.name, caller.run_id()).await?;
        Ok(caller)
    }

    /// Lists each MCP server, with what `librechat.yaml` should call it and its last call.
    pub async fn mcp_servers(&self) -> Result<Vec<(Scope, String, Option<McpCall>)>> {
        let conn = &mut *self.db.conn().await?;
        let (config, calls) = (config(conn).await?, tokens::last_calls(conn).await?);
        let last = |server| calls.iter().find(|call| call.server == server).cloned();
        Ok(Scope::SERVERS
            .map(|(server, _)| (server, config.server_name(server), last(server)))
            .into())
    }
}
