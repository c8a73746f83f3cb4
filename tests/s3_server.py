"""moto's S3 on loopback, behind a layer that counts what is fetched and can fail as a store does."""

import threading

import boto3
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import WSGIRequestHandler, make_server

SECRET = "a-made-up-secret"


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class S3:
    def __init__(self):
        self._moto = DomainDispatcherApplication(create_backend_app)
        self.fault = None
        self.fetched = 0  # In bytes.
        self.written = []
        self.released = threading.Event()
        self._server = make_server("127.0.0.1", 0, self._serve, threaded=True, request_handler=_Quiet)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._server.port}",
            "AWS_ACCESS_KEY_ID": "a-made-up-key",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def connect(self):
        """Makes the tests' own client. Call it once `environment` is in the process's environment."""
        self.client = boto3.client("s3", endpoint_url=self.environment["AWS_ENDPOINT_URL"], region_name="us-east-1")

    def stop(self):
        self.released.set()
        self._server.shutdown()
        self._server.server_close()

    def _serve(self, request, respond):
        """`fault(method, path, query)` gives None, "refuse", "stall" or "cut"."""
        method, path = request["REQUEST_METHOD"], request["PATH_INFO"]
        fault = self.fault and self.fault(method, path, request["QUERY_STRING"])
        if fault == "stall":
            self.released.wait(30)
        if fault == "refuse":
            request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
            respond("403 Forbidden", [("Content-Type", "application/xml")])
            return [f"<Error><Code>AccessDenied</Code><Message>No, {SECRET}</Message></Error>".encode()]
        if fault and method != "GET":
            raise ConnectionResetError
        body = b"".join(self._moto(request, respond))
        if method == "GET":
            self.fetched += len(body)
        elif method == "PUT":
            self.written.append(path)
        return [body[: len(body) // 2] if fault else body]
