"""A minimal Language Server Protocol client for the tests and benchmarks. Positions are in UTF-16."""

import json
import queue
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

Message = dict[str, Any]
TIMEOUT_SECONDS = 120
CURSOR = "‸"


def find_position(text: str, pattern: str) -> dict[str, int]:
    """Returns the position of the `CURSOR` in `pattern`, whose other characters occur in `text`."""
    prefix = text[: text.index(pattern.replace(CURSOR, "")) + pattern.index(CURSOR)]
    line_prefix = prefix.rpartition("\n")[2]
    return {"line": prefix.count("\n"), "character": len(line_prefix.encode("utf-16-le")) // 2}


class LspClient:
    """Runs a server for the inventory in `root`. File names are relative to `root`."""

    def __init__(
        self, command: Sequence[str | Path], root: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.root = root
        self.process = subprocess.Popen(
            command, cwd=root, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.texts: dict[str, str] = {}
        self.versions: dict[str, int] = {}
        self.publications: dict[str, Message] = {}
        self.responses: dict[int, Message] = {}
        self.request_count = 0
        self.messages: queue.Queue[Message | None] = queue.Queue()
        threading.Thread(target=self.read_messages, daemon=True).start()
        capabilities = {"workspace": {"workspaceEdit": {"resourceOperations": ["rename"]}}}
        self.request("initialize", {"rootUri": root.as_uri(), "capabilities": capabilities})
        self.notify("initialized", {})

    def read_messages(self) -> None:
        assert self.process.stdout
        while header := self.process.stdout.readline():
            self.process.stdout.readline()
            self.messages.put(json.loads(self.process.stdout.read(int(header.split(b":")[1]))))
        self.messages.put(None)

    def send_payloads(self, *payloads: bytes) -> None:
        assert self.process.stdin
        for payload in payloads:
            self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(payload), payload))
        self.process.stdin.flush()

    def notify(self, method: str, params: object) -> None:
        self.send_payloads(json.dumps({"jsonrpc": "2.0", "method": method, "params": params}).encode())

    def send_request(self, method: str, params: object) -> int:
        self.request_count += 1
        message = {"jsonrpc": "2.0", "id": self.request_count, "method": method, "params": params}
        self.send_payloads(json.dumps(message).encode())
        return self.request_count

    def wait_until(self, is_done: Callable[[], object]) -> None:
        while not is_done():
            message = self.messages.get(timeout=TIMEOUT_SECONDS)
            assert message is not None, "the server exited"
            if message.get("method") == "textDocument/publishDiagnostics":
                self.publications[message["params"]["uri"]] = message["params"]
            elif "method" not in message:
                assert message["id"] not in self.responses, "a request has two responses"
                self.responses[message["id"]] = message

    def wait_for_response(self, request_id: int) -> Message:
        self.wait_until(lambda: request_id in self.responses)
        return self.responses[request_id]

    def request(self, method: str, params: object) -> Any:
        response = self.wait_for_response(self.send_request(method, params))
        assert "error" not in response, response
        return response["result"]

    def get_uri(self, name: str) -> str:
        return (self.root / name).as_uri()

    def set_text(self, name: str, text: str | None = None) -> None:
        """Opens the document `name` or replaces its text. The default `text` is the saved file's."""
        text = (self.root / name).read_bytes().decode() if text is None else text
        self.versions[name] = self.versions.get(name, 0) + 1
        document = {"uri": self.get_uri(name), "version": self.versions[name]}
        if name in self.texts:
            self.notify(
                "textDocument/didChange", {"textDocument": document, "contentChanges": [{"text": text}]}
            )
        else:
            self.notify(
                "textDocument/didOpen", {"textDocument": document | {"languageId": "yaml", "text": text}}
            )
        self.texts[name] = text

    def build_position_params(self, name: str, pattern: str) -> Message:
        if name not in self.texts:
            self.set_text(name)
        return {
            "textDocument": {"uri": self.get_uri(name)},
            "position": find_position(self.texts[name], pattern),
        }

    def request_at(self, method: str, name: str, pattern: str, **params: object) -> Any:
        """Sends `textDocument/<method>` for the `CURSOR` in `pattern`."""
        return self.request(f"textDocument/{method}", self.build_position_params(name, pattern) | params)

    def get_diagnostics(self, name: str) -> list[Message]:
        """Returns the last diagnostics that were received for `name`."""
        return list(self.publications.get(self.get_uri(name), {}).get("diagnostics", []))

    def wait_for_diagnostics(self, name: str) -> list[Message]:
        """Returns the diagnostics of the current version of the open document `name`."""
        uri = self.get_uri(name)
        self.wait_until(lambda: self.publications.get(uri, {}).get("version") == self.versions[name])
        return self.get_diagnostics(name)

    def read_resident_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0]) / 1024

    def shut_down(self) -> int:
        """Returns the server's exit status."""
        try:
            self.request("shutdown", None)
            self.notify("exit", None)
            return self.process.wait(TIMEOUT_SECONDS)
        finally:
            self.process.kill()
