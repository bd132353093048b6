"""Serves NetBox on loopback, posts an export to its bulk import views, and compares what its API returns.

`tools/check-netbox` runs this in NetBox's environment, with PostgreSQL and Redis started.
"""

import csv
import http.client
import importlib
import json
import os
import re
import sys
import threading
import urllib.parse
from pathlib import Path
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server

CSRF_TOKEN = "a" * 32
# The attribute by which an import names a related object or a choice.
LOOKUP_ATTRIBUTES = {"vrf": "name", "group": "name", "vlan": "vid", "status": "value"}


def load_attribute(module: str, name: str) -> Any:
    """Imports from Django, which is not installed where this file is type-checked."""
    return getattr(importlib.import_module(module), name)


def create_schema() -> None:
    """Creates the tables from NetBox's models. Replaying its migrations instead takes many minutes."""
    labels = [app.label for app in load_attribute("django.apps", "apps").get_app_configs()]
    load_attribute("django.conf", "settings").MIGRATION_MODULES = dict.fromkeys(labels)
    with load_attribute("django.db", "connection").cursor() as cursor:
        cursor.execute("CREATE EXTENSION ltree")
        cursor.execute("CREATE COLLATION natural_sort (provider = icu, locale = 'und-u-kn-true')")
    load_attribute("django.core.management", "call_command")(
        "migrate", run_syncdb=True, skip_checks=True, verbosity=0
    )


class SilentRequestHandler(WSGIRequestHandler):
    def log_message(self, format: str, *arguments: Any) -> None:
        pass


class NetboxClient:
    """Starts the server, and sends requests to it as a superuser."""

    def __init__(self) -> None:
        application = load_attribute("django.core.wsgi", "get_wsgi_application")()
        server = make_server("127.0.0.1", 0, application, handler_class=SilentRequestHandler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.port = server.server_port
        user = load_attribute("users.models", "User").objects.create(username="admin", is_superuser=True)
        session = load_attribute("django.test", "Client")()
        session.force_login(user)
        self.headers = {
            "Cookie": f"sessionid={session.cookies['sessionid'].value}; csrftoken={CSRF_TOKEN}",
            "X-CSRFToken": CSRF_TOKEN,
            "Content-Type": "application/x-www-form-urlencoded",
        }

    def send_request(self, path: str, form: dict[str, str] | None = None) -> tuple[int, str]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        body = urllib.parse.urlencode(form) if form else None
        connection.request("POST" if form else "GET", path, body, self.headers)
        response = connection.getresponse()
        return response.status, response.read().decode()

    def import_csv(self, object_type: str, text: str) -> None:
        form = {"import_method": "direct", "format": "csv", "csv_delimiter": "auto", "data": text}
        status, page = self.send_request(f"/ipam/{object_type}/import/", form)
        if status != http.HTTPStatus.FOUND:
            sys.exit(f"NetBox rejected {object_type} with status {status}: {re.findall(r'Record .*', page)}")

    def list_objects(self, object_type: str) -> list[dict[str, Any]]:
        objects: list[dict[str, Any]] = []
        while True:
            _, body = self.send_request(f"/api/ipam/{object_type}/?ordering=id&offset={len(objects)}")
            page = json.loads(body)
            objects += page["results"]
            if not page["next"]:
                return objects


def format_cell(netbox_object: dict[str, Any], column: str, vlans: dict[int, Any]) -> str:
    """Returns the field `column` of `netbox_object` in the form that an import uses."""
    if column == "vlan_group":
        vlan = netbox_object["vlan"]
        return str(vlans[vlan["id"]]["group"]["name"]) if vlan else ""
    value = netbox_object[column]
    if isinstance(value, dict):
        value = value[LOOKUP_ATTRIBUTES[column]]
    return json.dumps(value) if isinstance(value, bool) else str(value or "")


def check_export(directory: Path) -> None:
    paths = sorted(directory.glob("*.csv"))
    if not paths:
        sys.exit(f"{directory} has no CSV files")
    client = NetboxClient()
    for path in paths:
        object_type = path.stem.partition("-")[2]
        text = path.read_text()
        rows = list(csv.DictReader(text.splitlines(keepends=True)))
        if rows:
            client.import_csv(object_type, text)
        vlans = {vlan["id"]: vlan for vlan in client.list_objects("vlans")}
        for row, netbox_object in zip(rows, client.list_objects(object_type), strict=True):
            stored_row = {column: format_cell(netbox_object, column, vlans) for column in row}
            if stored_row != row:
                sys.exit(f"{path}: NetBox stored {stored_row}, expected {row}")
        print(f"ok: {path}: {len(rows)} rows")


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "netbox.settings"
    load_attribute("django", "setup")()
    if sys.argv[1] == "--create-schema":
        create_schema()
    else:
        check_export(Path(sys.argv[1]))


if __name__ == "__main__":
    main()
