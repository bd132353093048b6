//! The client's capabilities, its unanswered requests, and the messages to it.

use std::io;
use std::sync::Mutex;

use foldhash::HashSet;
use lsp_server::{ErrorCode, Message, Notification, RequestId, Response, ResponseError};
use serde::Serialize;
use serde_json::Value as Json;

use super::line_index::PositionEncoding;
use crate::util::sync::lock_mutex;

pub type RequestResult<T> = Result<T, ResponseError>;

pub struct Client {
    pub encoding: PositionEncoding,
    /// Whether a workspace edit may rename a file.
    pub can_rename_files: bool,
    pub can_refresh_inlay_hints: bool,
    pending_requests: Mutex<HashSet<RequestId>>,
}

impl Client {
    pub fn from_capabilities(capabilities: &Json) -> Self {
        let contains_item =
            |list: &Json, name: &str| list.as_array().is_some_and(|items| items.contains(&name.into()));
        let accepts_utf8 = contains_item(&capabilities["general"]["positionEncodings"], "utf-8");
        let workspace = &capabilities["workspace"];
        Self {
            encoding: if accepts_utf8 { PositionEncoding::Utf8 } else { PositionEncoding::Utf16 },
            can_rename_files: contains_item(&workspace["workspaceEdit"]["resourceOperations"], "rename"),
            can_refresh_inlay_hints: workspace["inlayHint"]["refreshSupport"] == true,
            pending_requests: Mutex::default(),
        }
    }

    pub fn add_pending_request(&self, id: RequestId) {
        lock_mutex(&self.pending_requests).insert(id);
    }

    pub fn is_pending(&self, id: &RequestId) -> bool {
        lock_mutex(&self.pending_requests).contains(id)
    }

    pub fn has_pending_requests(&self) -> bool {
        !lock_mutex(&self.pending_requests).is_empty()
    }

    /// Sends the response, unless the request already has one because it was cancelled.
    pub fn complete_request(&self, id: RequestId, response_result: RequestResult<Json>) {
        if lock_mutex(&self.pending_requests).remove(&id) {
            send_message(Response { id, response_result });
        }
    }
}

pub fn send_message(message: impl Into<Message>) {
    // A write fails only if the client is gone, and the main thread then reads the end of stdin.
    let _ = message.into().write(&mut io::stdout().lock());
}

pub fn send_notification(method: &str, params: impl Serialize) {
    send_message(Notification::new(method.to_owned(), params));
}

pub fn create_response_error(code: ErrorCode, message: impl ToString) -> ResponseError {
    ResponseError { code: code as i32, message: message.to_string(), data: None }
}
