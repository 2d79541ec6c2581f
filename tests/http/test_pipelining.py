import socket
from http.client import parse_headers


def test_short_long_and_bodiless_answers_on_one_connection_come_whole_and_in_order(shared_server):
    paths = ["/v1/cells/0/0/0", "/v1/lod/0/0/0.glb?radius=3", "/v1/chunks/0/0/0.bytes", "/v1/cells/0/x/0"]
    asked = [(method, path) for path in paths for method in ("GET", "HEAD")]
    with socket.create_connection(("127.0.0.1", shared_server.port), timeout=60) as connection:
        connection.sendall(
            "".join(f"{method} {path} HTTP/1.1\r\nHost: a\r\n\r\n" for method, path in asked).encode()
        )
        with connection.makefile("rb") as answers:
            for method, path in asked:
                alone = shared_server.http.request(method, path)
                assert int(answers.readline().split()[1]) == alone.status_code
                length = int(parse_headers(answers)["content-length"])
                assert answers.read(length if method == "GET" else 0) == alone.content
