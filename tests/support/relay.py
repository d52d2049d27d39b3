"""A TCP relay on loopback, so that a test can cut the connections to a real server."""

from contextlib import asynccontextmanager, suppress

import trio


class Relay:
    def __init__(self, target):
        self.target, self.port = target, None
        self.silent = False
        """Meanwhile, what the server says is lost."""
        self._scopes = set()

    @asynccontextmanager
    async def running(self):
        [listener] = await trio.open_tcp_listeners(0, host="127.0.0.1")
        self.port = listener.socket.getsockname()[1]
        async with trio.open_nursery() as nursery:
            nursery.start_soon(trio.serve_listeners, self._serve, [listener])
            yield self
            nursery.cancel_scope.cancel()

    def cut(self):
        for scope in self._scopes:
            scope.cancel()

    async def _serve(self, client):
        async def pump(source, sink):
            with suppress(trio.BrokenResourceError):
                async for data in source:
                    if not (self.silent and sink is client):
                        await sink.send_all(data)
            nursery.cancel_scope.cancel()

        async with await trio.open_tcp_stream("127.0.0.1", self.target) as server, trio.open_nursery() as nursery:
            self._scopes.add(nursery.cancel_scope)
            nursery.start_soon(pump, client, server)
            nursery.start_soon(pump, server, client)
