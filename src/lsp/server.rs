//! The main thread: the protocol's lifecycle, document changes and cancellation.

use std::io::{self, BufRead};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread;

use gen_lsp_types::{DidCloseTextDocumentParams, DidOpenTextDocumentParams, TextDocumentItem};
use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use serde_json::{Value as Json, from_value, json};
use url::Url;

use super::client::{Client, create_response_error, send_message, send_notification};
use super::documents::{Document, to_file_path};
use super::requests::{self, QueuedRequest};
use super::{ServerConfig, ServerState, diagnostics};
use crate::engine::settings;
use crate::util::sync::lock_mutex;

/// Serves one client until it sends `exit` or closes stdin. Returns whether it sent `shutdown` first.
pub fn run_server(config: ServerConfig) -> io::Result<bool> {
    let mut input = io::stdin().lock();
    let Some(request) = read_initialize_request(&mut input) else { return Ok(false) };
    let state = Arc::new(create_state(config, &request.params));
    send_message(Response::new_ok(request.id, describe_server(&state.client)));

    // The workers are not joined: they write no files, and the client should not wait for them.
    let (request_sender, request_receiver) = mpsc::channel();
    let (change_sender, change_receiver) = mpsc::channel();
    let [request_state, check_state] = [Arc::clone(&state), Arc::clone(&state)];
    thread::Builder::new().spawn(move || requests::serve_requests(&request_state, request_receiver))?;
    thread::Builder::new().spawn(move || diagnostics::watch_projects(&check_state, change_receiver))?;

    let mut is_shut_down = false;
    while let Some(message) = read_message(&mut input) {
        match message {
            Message::Request(request) if is_shut_down => {
                reject_request(request, ErrorCode::InvalidRequest, "the server is shut down");
            }
            Message::Request(request) => {
                is_shut_down = request.method == "shutdown";
                state.client.add_pending_request(request.id.clone());
                let _ = request_sender.send(QueuedRequest { request, documents: state.get_documents() });
            }
            Message::Notification(notification) if notification.method == "exit" => break,
            Message::Notification(notification) => {
                let method = notification.method.clone();
                if let Err(error) = handle_notification(&state, notification, &change_sender) {
                    log_error(&format!("invalid parameters for `{method}`: {error}"));
                }
            }
            Message::Response(_) => {}
        }
    }
    Ok(is_shut_down)
}

/// Returns the next valid message, or `None` at the end of `input`.
fn read_message(input: &mut impl BufRead) -> Option<Message> {
    loop {
        match Message::read(input) {
            Ok(message) => return message,
            // The error quotes the message, which may contain secrets.
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                log_error("ignored a malformed message")
            }
            Err(_) => return None,
        }
    }
}

fn read_initialize_request(input: &mut impl BufRead) -> Option<Request> {
    loop {
        match read_message(input)? {
            Message::Request(request) if request.method == "initialize" => return Some(request),
            Message::Request(request) => {
                reject_request(request, ErrorCode::ServerNotInitialized, "expected an `initialize` request");
            }
            Message::Notification(notification) if notification.method == "exit" => return None,
            _ => {}
        }
    }
}

fn reject_request(request: Request, code: ErrorCode, message: &str) {
    send_message(Response::new_err(request.id, code as i32, message.to_owned()));
}

fn log_error(message: &str) {
    send_notification("window/logMessage", json!({"type": 1, "message": message}));
}

fn create_state(config: ServerConfig, params: &Json) -> ServerState {
    let root_uri = params["workspaceFolders"][0]["uri"].as_str().or(params["rootUri"].as_str());
    let workspace_directory = root_uri.and_then(|uri| to_file_path(&Url::parse(uri).ok()?));
    let default_root = config.root.clone().or_else(|| settings::find_root(&workspace_directory?).ok());
    let state = ServerState {
        config,
        client: Client::from_capabilities(&params["capabilities"]),
        default_root,
        documents: Mutex::default(),
        projects: Mutex::default(),
    };
    if let Some(root) = &state.default_root {
        state.open_project(root);
    }
    state
}

fn describe_server(client: &Client) -> Json {
    const INCREMENTAL_SYNC: u8 = 2;
    json!({
        "serverInfo": {"name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION")},
        "capabilities": {
            "positionEncoding": client.encoding.as_str(),
            "textDocumentSync": {"openClose": true, "change": INCREMENTAL_SYNC},
            "codeActionProvider": {"codeActionKinds": ["quickfix"]},
            "completionProvider": {"triggerCharacters": ["{", "<", ":", "."]},
            "definitionProvider": true,
            "documentSymbolProvider": true,
            "hoverProvider": true,
            "inlayHintProvider": true,
            "referencesProvider": true,
            "renameProvider": {"prepareProvider": true},
            "workspaceSymbolProvider": true,
        },
    })
}

fn handle_notification(
    state: &ServerState,
    Notification { method, mut params }: Notification,
    change_sender: &Sender<()>,
) -> serde_json::Result<()> {
    match method.as_str() {
        "$/cancelRequest" => {
            let id = from_value(params.get_mut("id").map(Json::take).unwrap_or_default())?;
            let error = create_response_error(ErrorCode::RequestCanceled, "the request was cancelled");
            state.client.complete_request(id, Err(error));
            return Ok(());
        }
        "initialized" => {}
        "textDocument/didOpen" => {
            let params: DidOpenTextDocumentParams = from_value(params)?;
            let TextDocumentItem { uri, version, text, .. } = params.text_document;
            if let Some(path) = to_file_path(&uri) {
                state.open_project(&path);
            }
            lock_mutex(&state.documents).insert_document(Document { uri, version, text });
        }
        "textDocument/didChange" => {
            lock_mutex(&state.documents).apply_changes(from_value(params)?, state.client.encoding);
        }
        "textDocument/didClose" => {
            let params: DidCloseTextDocumentParams = from_value(params)?;
            lock_mutex(&state.documents).remove_document(&params.text_document.uri);
        }
        _ => return Ok(()),
    }
    let _ = change_sender.send(());
    Ok(())
}
