//! XA transactions. Unless a request says otherwise, its reply is an [`XaResponse`].

use super::declare::prelude::*;

packets! {
    /// Starts work on a new branch.
    #[doc(alias = "SessionXAStartMessage")]
    pub struct XaStart<B> = (SESS_XA_START, FROM_CLIENT) -> SESS_XA_RESP {
        /// The transaction branch.
        xid: Xid<B>,
    }

    /// Ends the session's work on a branch.
    #[doc(alias = "SessionXAEndMessage")]
    pub struct XaEnd<B> = (SESS_XA_END, FROM_CLIENT) -> SESS_XA_RESP {
        /// The transaction branch.
        xid: Xid<B>,
        /// Whether the work failed. Artemis ignores it.
        failed: bool = false,
    }

    /// Commits a branch.
    #[doc(alias = "SessionXACommitMessage")]
    pub struct XaCommit<B> = (SESS_XA_COMMIT, FROM_CLIENT) -> SESS_XA_RESP {
        /// The transaction branch.
        xid: Xid<B>,
        /// Whether the branch was not prepared first.
        one_phase: bool = false,
    }

    /// Prepares a branch to commit.
    #[doc(alias = "SessionXAPrepareMessage")]
    pub struct XaPrepare<B> = (SESS_XA_PREPARE, FROM_CLIENT) -> SESS_XA_RESP {
        /// The transaction branch.
        xid: Xid<B>,
    }

    /// Rolls a branch back.
    #[doc(alias = "SessionXARollbackMessage")]
    pub struct XaRollback<B> = (SESS_XA_ROLLBACK, FROM_CLIENT) -> SESS_XA_RESP {
        /// The transaction branch.
        xid: Xid<B>,
    }

    /// Joins the work on an existing branch.
    #[doc(alias = "SessionXAJoinMessage")]
    pub struct XaJoin<B> = (SESS_XA_JOIN, FROM_CLIENT) -> SESS_XA_RESP {
        /// The transaction branch.
        xid: Xid<B>,
    }

    /// Suspends work on the current branch.
    pub struct XaSuspend = (SESS_XA_SUSPEND, FROM_CLIENT) -> SESS_XA_RESP {}

    /// Resumes work on a suspended branch.
    #[doc(alias = "SessionXAResumeMessage")]
    pub struct XaResume<B> = (SESS_XA_RESUME, FROM_CLIENT) -> SESS_XA_RESP {
        /// The transaction branch.
        xid: Xid<B>,
    }

    /// Forgets a branch that was completed heuristically.
    #[doc(alias = "SessionXAForgetMessage")]
    pub struct XaForget<B> = (SESS_XA_FORGET, FROM_CLIENT) -> SESS_XA_RESP {
        /// The transaction branch.
        xid: Xid<B>,
    }

    /// Marks a branch as failed, after a failover. There is a reply only if this fails.
    #[doc(alias = "SessionXAAfterFailedMessage")]
    pub struct XaFailed<B> = (SESS_XA_FAILED, FROM_CLIENT) {
        /// The transaction branch.
        xid: Xid<B>,
    }

    /// Asks for the prepared branches. The reply is an [`XaInDoubtResponse`].
    pub struct XaGetInDoubt = (SESS_XA_INDOUBT_XIDS, FROM_CLIENT) -> SESS_XA_INDOUBT_XIDS_RESP {}

    /// Sets the timeout of new branches. The reply is an [`XaSetTimeoutResponse`].
    #[doc(alias = "SessionXASetTimeoutMessage")]
    pub struct XaSetTimeout = (SESS_XA_SET_TIMEOUT, FROM_CLIENT) -> SESS_XA_SET_TIMEOUT_RESP {
        /// The timeout.
        timeout_seconds: i32,
    }

    /// Asks for that timeout. The reply is an [`XaGetTimeoutResponse`].
    pub struct XaGetTimeout = (SESS_XA_GET_TIMEOUT, FROM_CLIENT) -> SESS_XA_GET_TIMEOUT_RESP {}

    /// The outcome of an XA request, or of any request that failed with an XA error.
    #[doc(alias = "SessionXAResponseMessage")]
    pub struct XaResponse = (SESS_XA_RESP, RESPONSE) {
        /// Whether it failed.
        error: bool,
        /// The standard XA code; 0 for OK.
        response_code: i32,
        /// The broker's description.
        message: Option<JavaString<B>> = None,
        /// The request's id, if its layout has one. No XA request has.
        correlation_id: Option<CorrelationId> [since 130] = None,
    }

    /// Answers [`XaGetInDoubt`].
    #[doc(alias = "SessionXAGetInDoubtXidsResponseMessage")]
    pub struct XaInDoubtResponse<B> = (SESS_XA_INDOUBT_XIDS_RESP, RESPONSE) {
        /// The branches that await a decision.
        xids: Xids<B>,
    }

    /// Answers [`XaSetTimeout`].
    #[doc(alias = "SessionXASetTimeoutResponseMessage")]
    pub struct XaSetTimeoutResponse = (SESS_XA_SET_TIMEOUT_RESP, RESPONSE) {
        /// Whether the timeout was set.
        ok: bool,
    }

    /// Answers [`XaGetTimeout`].
    #[doc(alias = "SessionXAGetTimeoutResponseMessage")]
    pub struct XaGetTimeoutResponse = (SESS_XA_GET_TIMEOUT_RESP, RESPONSE) {
        /// The timeout.
        timeout_seconds: i32,
    }
}
