"""As much of Hugging Face's API as `zoo.load` and `zoo.save` use, on loopback and in memory."""

import base64
import hashlib
import json
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote, urlsplit


@dataclass
class Repository:
    private: bool
    commits: dict = field(default_factory=dict)  # the files of each, the latest last

    @property
    def head(self):
        return next(reversed(self.commits), None)

    @property
    def files(self):
        return self.commits.get(self.head, {})

    def commit(self, changes):
        files = self.files | changes
        self.commits[hashlib.sha1(repr(files).encode()).hexdigest()] = files
        return self.head


class Hub(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        match self.route():
            case ["api", "models", owner, name] if repository := self.find(owner, name):
                siblings = [{"rfilename": file} for file in repository.files]
                self.reply({"id": name, "private": repository.private, "siblings": siblings})
            case [owner, name, "resolve", revision, file] if repository := self.find(owner, name):
                self.send_file(repository, revision, file)
            case _:
                self.refuse("RepoNotFound")

    do_HEAD = do_GET

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        match self.route():
            case ["api", "validate-yaml"]:
                self.reply({})
            case ["api", "repos", "create"]:
                asked = json.loads(body)
                name = f"{asked['organization']}/{asked['name']}"
                is_private = asked.get("private") or asked.get("visibility") == "private"
                self.server.repositories[name] = Repository(is_private)
                self.reply({"url": f"{self.server.url}/{name}"})
            case ["api", "models", _, _, "preupload", "main"]:
                mode = {"uploadMode": "regular", "shouldIgnore": False}
                self.reply({"files": [file | mode for file in json.loads(body)["files"]]})
            case ["api", "models", owner, name, "commit", "main"]:
                lines = map(json.loads, body.splitlines())
                files = [line["value"] for line in lines if line["key"] == "file"]
                changes = {file["path"]: base64.b64decode(file["content"]) for file in files}
                commit = self.find(owner, name).commit(changes)
                url = f"{self.server.url}/{owner}/{name}/commit/{commit}"
                self.reply({"commitUrl": url, "commitOid": commit})

    def route(self):
        return [unquote(part) for part in urlsplit(self.path).path.split("/")[1:]]

    def find(self, owner, name):
        return self.server.repositories.get(f"{owner}/{name}")

    def send_file(self, repository, revision, file):
        commit = repository.head if revision == "main" else revision
        if commit not in repository.commits:
            return self.refuse("RevisionNotFound")
        if file not in repository.commits[commit]:
            return self.refuse("EntryNotFound")
        content = repository.commits[commit][file]
        self.send(
            200, content, {"X-Repo-Commit": commit, "ETag": hashlib.sha1(content).hexdigest()}
        )

    def reply(self, value):
        self.send(200, json.dumps(value).encode(), {"Content-Type": "application/json"})

    def refuse(self, code):
        self.send(404, b"", {"X-Error-Code": code})

    def send(self, status, content, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass
