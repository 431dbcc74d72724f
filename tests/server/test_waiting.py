"""Requests that wait for the models, with a real HTTP server and work that ends when the test says."""

import socket
import threading
import time

import requests
import uvicorn
from fastapi import FastAPI

from ribvert.server.routes.common import new_router
from ribvert.server.routes.waiting import IN_LINE
from ribvert.server.worker import Worker

WAITING = 60  # more than there are threads for requests


def test_a_long_queue_blocks_no_other_route_and_is_dropped_with_its_clients():
    worker, router, arrived, done = Worker(), new_router(), threading.Semaphore(0), []

    @router.post("/wait", dependencies=IN_LINE)
    def wait(name: str) -> None:
        future = worker.submit(lambda: done.append(name))
        arrived.release()
        future.result()

    router.get("/other")(lambda: "answered")
    app = FastAPI(routes=router.routes)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        url = "http://{}:{}".format(*address)
        threading.Thread(target=server.run, args=([listener],), daemon=True).start()
        for _ in range(WAITING):
            with socket.create_connection(address) as client:
                client.sendall(b"POST /wait?name=gone HTTP/1.1\r\nHost: a\r\n\r\n")
                assert arrived.acquire(timeout=60)
        assert requests.get(f"{url}/other", timeout=60).json() == "answered"
        while server.server_state.connections:
            time.sleep(0.05)
        worker.start(lambda: None)
        assert requests.post(f"{url}/wait?name=here", timeout=60).ok
        server.should_exit = True
    worker.stop()
    assert done == ["here"]
