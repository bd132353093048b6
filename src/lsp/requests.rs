//! The thread that answers requests, in the order of their arrival.

use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::Receiver;

use lsp_server::{ErrorCode, Request};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::ServerState;
use super::client::{RequestResult, create_response_error};
use super::diagnostics::quick_fixes;
use super::documents::Documents;
use super::features::{RequestContext, completion, hover, inlay_hints, navigation, rename, symbols};
use crate::util::stack::run_on_large_stack;

/// A request, and the documents as they were when it arrived.
pub struct QueuedRequest {
    pub request: Request,
    pub documents: Documents,
}

pub(super) fn serve_requests(state: &ServerState, queue: Receiver<QueuedRequest>) {
    for QueuedRequest { request: Request { id, method, params }, documents } in queue {
        if !state.client.is_pending(&id) {
            continue;
        }
        let context = RequestContext { state, documents: &documents, id: &id };
        let handle_request =
            AssertUnwindSafe(|| run_on_large_stack(|| dispatch_request(&context, &method, params)));
        let result = panic::catch_unwind(handle_request).unwrap_or_else(|_| {
            let message = format!("`{method}` failed with an internal error; see the server's log");
            Err(create_response_error(ErrorCode::InternalError, message))
        });
        state.client.complete_request(id, result);
    }
}

fn dispatch_request(context: &RequestContext, method: &str, params: Json) -> RequestResult<Json> {
    match method {
        "shutdown" => Ok(Json::Null),
        "textDocument/codeAction" => {
            call_handler(params, |params| quick_fixes::list_code_actions(context.documents, params))
        }
        "textDocument/completion" => {
            call_handler(params, |params| completion::list_completions(context, params))
        }
        "textDocument/definition" => {
            call_handler(params, |params| navigation::find_definitions(context, params))
        }
        "textDocument/documentSymbol" => {
            call_handler(params, |params| symbols::list_document_symbols(context, params))
        }
        "textDocument/hover" => call_handler(params, |params| hover::build_hover(context, params)),
        "textDocument/inlayHint" => {
            call_handler(params, |params| inlay_hints::list_inlay_hints(context, params))
        }
        "textDocument/prepareRename" => {
            call_handler(params, |params| rename::prepare_rename(context, params))
        }
        "textDocument/references" => {
            call_handler(params, |params| navigation::find_references(context, params))
        }
        "textDocument/rename" => Ok(json!(rename::build_rename_edit(context, parse_params(params)?)?)),
        "workspace/symbol" => call_handler(params, |params| symbols::find_workspace_symbols(context, params)),
        _ => Err(create_response_error(ErrorCode::MethodNotFound, format!("unknown method `{method}`"))),
    }
}

fn call_handler<P: DeserializeOwned, R: Serialize>(
    params: Json,
    handler: impl FnOnce(P) -> R,
) -> RequestResult<Json> {
    Ok(json!(handler(parse_params(params)?)))
}

fn parse_params<P: DeserializeOwned>(params: Json) -> RequestResult<P> {
    serde_json::from_value(params).map_err(|error| create_response_error(ErrorCode::InvalidParams, error))
}
