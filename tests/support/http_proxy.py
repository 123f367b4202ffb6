"""An HTTP proxy on loopback, which can lose a response or imitate an outage."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

FORWARDED_HEADERS = ("Content-Type", "Idempotency-Key")


class HttpProxy(ThreadingHTTPServer):
    """`is_blocked(method, path, body)` selects the requests whose connection is closed before they are forwarded."""

    def __init__(self, upstream_url):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = httpx.Client(base_url=upstream_url, timeout=120, trust_env=False)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.is_blocked = lambda method, path, body: False
        self.dropped_count, self.drop_target = 0, None
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def drop_next_response(self, method, path_part=""):
        """Forward the next matching request, and close the connection in place of its response."""
        self.drop_target = method, path_part

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self.upstream.close()


class _Handler(BaseHTTPRequestHandler):
    def forward_request(self):
        proxy, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if proxy.is_blocked(self.command, self.path, body):
            return
        headers = {name: self.headers[name] for name in FORWARDED_HEADERS if name in self.headers}
        response = proxy.upstream.request(self.command, self.path, content=body, headers=headers)
        if (target := proxy.drop_target) and self.command == target[0] and target[1] in self.path:
            proxy.dropped_count, proxy.drop_target = proxy.dropped_count + 1, None
            return
        self.send_response(response.status_code)
        self.send_header("Content-Type", response.headers.get("Content-Type", ""))
        self.send_header("Content-Length", len(response.content))
        self.end_headers()
        self.wfile.write(response.content)

    do_GET = do_POST = do_PATCH = do_DELETE = forward_request

    def log_message(self, *_):
        """Requests are not logged."""
