"""An npm registry and a Python index on loopback, filled by the test."""

import base64
import hashlib
import html
import io
import json
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Registry:
    def __init__(self, url):
        self.url = url
        self.pages = {}
        self.requests = []
        self.redirects = {}
        self._releases = {}

    def publish_npm(self, name, version, files, **manifest):
        manifest = {"name": name, "version": version, **manifest}
        members = {"package.json": json.dumps(manifest), **files}
        archive = _tar({f"package/{path}": text for path, text in members.items()})
        path = f"/npm/{name}/-/{name}-{version}.tgz"
        self.pages[path] = ("application/octet-stream", archive)
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(archive).digest()).decode()
        versions = self._releases.setdefault(("npm", name), {})
        versions[version] = manifest | {"dist": {"tarball": self.url + path, "integrity": integrity}}
        page = {"name": name, "dist-tags": {"latest": version}, "versions": versions}
        self.pages[f"/npm/{name}"] = ("application/json", json.dumps(page).encode())

    def publish_wheel(self, name, version, source, requires=(), python=">=3", files=None, tag="py3"):
        """The package is one module, whose `main` is its executable."""
        module = name.replace("-", "_")
        info = f"{module}-{version}.dist-info"
        metadata = [
            "Metadata-Version: 2.1",
            f"Name: {name}",
            f"Version: {version}",
            f"Requires-Python: {python}",
        ]
        members = {
            f"{module}.py": source,
            **(files or {}),
            f"{info}/METADATA": "\n".join([*metadata, *(f"Requires-Dist: {one}" for one in requires)]),
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {module}:main\n",
        }
        members[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in (*members, f"{info}/RECORD"))
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for path, text in members.items():
                archive.writestr(path, text)
        self._publish_python(name, f"{module}-{version}-{tag}-none-any.whl", buffer.getvalue(), python)

    def publish_source(self, name, version, files=None, python=">=3"):
        stem = f"{name.replace('-', '_')}-{version}"
        files = files or {"setup.py": "raise SystemExit('built')"}
        archive = _tar({f"{stem}/{path}": text for path, text in files.items()})
        self._publish_python(name, f"{stem}.tar.gz", archive, python)

    def _publish_python(self, name, file, content, python):
        self.pages[f"/files/{file}"] = ("application/octet-stream", content)
        links = self._releases.setdefault(("python", name), [])
        address = f"/files/{file}#sha256={hashlib.sha256(content).hexdigest()}"
        links.append(f'<a href="{address}" data-requires-python="{html.escape(python)}">{file}</a>')
        self.pages[f"/simple/{name}/"] = ("text/html", "".join(links).encode())


@contextmanager
def registry():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def do_HEAD(self):
            served.requests.append(self.path)
            kind, body = served.pages.get(self.path, (None, b"{}"))
            if place := served.redirects.get(self.path):
                self.send_response(302)
                self.send_header("Location", place)
            else:
                self.send_response(200 if kind else 404)
            self.send_header("Content-Type", kind or "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        served = Registry(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield served
        server.shutdown()


def _tar(members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for path, text in members.items():
            member = tarfile.TarInfo(path)
            member.size, member.mode = len(text.encode()), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()
