//! The error of every server function.

use contract::Problem;
use leptos::server_fn::{
    codec::JsonEncoding,
    error::{FromServerFnError, ServerFnErrorErr},
};
use serde::{Deserialize, Serialize};

/// A problem document. The gateway's own refusals have the same shape, so they also arrive as this.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Fault(pub Box<Problem>);

impl Fault {
    pub fn new(status: u16, detail: impl Into<String>) -> Self {
        Self(Box::new(Problem::new(status, detail)))
    }

    pub fn unanswered() -> Self {
        Self::new(502, "Forge did not answer. Check the connection, then try again.")
    }

    /// Someone else has changed a value that the form changes too.
    #[cfg(feature = "ssr")]
    pub fn clash() -> Self {
        Self::new(412, "Nothing was saved, since the same thing has been changed elsewhere.")
    }

    pub fn is_clash(&self) -> bool {
        self.0.status == 412
    }

    /// Nothing is wrong, but the operator must look at a preview first.
    pub fn is_unconfirmed(&self) -> bool {
        self.0.status == 428
    }

    pub fn is_signed_out(&self) -> bool {
        self.0.status == 401
    }

    pub fn sentence(&self) -> String {
        match self.is_signed_out() {
            true => "Your sign-in has ended. Sign in again in another tab, then try again here."
                .to_owned(),
            false => match &self.0.errors[..] {
                [only] => only.message.clone(),
                _ => self.0.detail.clone(),
            },
        }
    }
}

impl FromServerFnError for Fault {
    type Encoder = JsonEncoding;

    fn from_server_fn_error(error: ServerFnErrorErr) -> Self {
        match error {
            // A proxy's error page is not a problem document, so it arrives as a failure to
            // deserialise.
            ServerFnErrorErr::Request(_) | ServerFnErrorErr::Deserialization(_) => {
                Self::unanswered()
            }
            other => Self::new(400, other.to_string()),
        }
    }
}

#[cfg(feature = "ssr")]
impl From<kernel::Error> for Fault {
    fn from(error: kernel::Error) -> Self {
        Self(Box::new(error.into()))
    }
}

impl From<contract::InvalidId> for Fault {
    fn from(why: contract::InvalidId) -> Self {
        Self::new(404, format!("This is {why}."))
    }
}
