"""moto's S3, served with short listing pages."""

from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.test import Client

from tests.servers.loopback import Request, Response, Server

PAGE = 3
CODES = {403: "AccessDenied", 500: "InternalError", 503: "SlowDown"}


class S3Server(Server):
    scheme = "s3"

    def __init__(self):
        super().__init__()
        self._moto = Client(create_backend_app("s3"), use_cookies=False)

    def make_bucket(self, name):
        assert self.answer(Request("PUT", f"/{name}", {}, {}, b"")).status == 200

    def answer(self, request):
        query = request.query | ({"max-keys": PAGE} if "list-type" in request.query else {})
        answer = self._moto.open(
            request.path,
            self.url,
            method=request.method,
            query_string=query,
            headers=list(request.headers.items()),
            data=request.body,
        )
        return Response(answer.status_code, answer.data, {name.title(): value for name, value in answer.headers})

    def error(self, status):
        body = f"<Error><Code>{CODES[status]}</Code><Message>Injected</Message></Error>"
        return Response(status, body.encode(), {"Connection": "close"})
