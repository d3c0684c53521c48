"""Threads that wait on sockets until their sandbox closes."""

import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack


def start_polling(run: Callable[[int], None], name: str, cleanup: ExitStack) -> None:
    """`run` is given a descriptor that becomes readable when it must return. `cleanup` waits for that."""
    stop, stopped = map(cleanup.enter_context, socket.socketpair())
    thread = threading.Thread(target=run, args=(stopped.fileno(),), name=name, daemon=True)
    thread.start()
    cleanup.callback(thread.join)
    cleanup.callback(stop.shutdown, socket.SHUT_RDWR)
