"""Streams on plain sockets with small buffers, which read only when told to."""

import socket
import struct
from urllib.parse import urlencode


def raw_request(query=None, headers=()):
    lines = [
        f"GET /v1/stream?{urlencode(query or {})} HTTP/1.1",
        "Host: localhost",
        "Connection: Upgrade",
        "Upgrade: websocket",
        "Sec-WebSocket-Version: 13",
        f"Sec-WebSocket-Key: {'A' * 22}==",
        *headers,
    ]
    return "\r\n".join([*lines, "", ""]).encode()


def raw_handshake(server, query=None, headers=()):
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(60)
    connection.connect(("127.0.0.1", server.port))
    connection.sendall(raw_request(query, headers))
    return connection


def raw_stream(server, query=None):
    connection = raw_handshake(server, query)
    assert connection.recv(1024).startswith(b"HTTP/1.1 101")
    return connection


def raw_frame(payload, opcode=1):
    """With a mask of zeros."""
    length = bytes([128 | len(payload)]) if len(payload) < 126 else struct.pack(">BQ", 255, len(payload))
    return bytes([128 | opcode]) + length + bytes(4) + payload
