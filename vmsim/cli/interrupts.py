"""Ending the process at Ctrl-C, whatever it is doing.

Python raises KeyboardInterrupt only between its own instructions, and a compilation or a run is one
call that may take minutes. But it writes each signal's number to a socket at once, which another
thread can wait on.
"""

import contextlib
import os
import signal
import socket
import threading

from vmsim.files.atomic import abandon

_SHOW_CURSOR_ON_A_CLEAR_LINE = "\x1b[?25h\r\x1b[2K"


def exit_at_interrupts() -> None:
    """From now on, SIGINT and SIGTERM drop what is half written and end the process."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    # A shell has a job in the background ignore Ctrl-C.
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN]
    if not numbers:
        return
    threading.Thread(target=_wait, args=(reader, numbers), daemon=True).start()
    signal.set_wakeup_fd(writer.fileno())
    for number in numbers:  # A plot's window borrows the socket's place, but calls this.
        signal.signal(number, lambda number, _: writer.send(bytes([number])))


def _wait(reader: socket.socket, numbers: list[signal.Signals]) -> None:
    while (number := reader.recv(1)[0]) not in numbers:
        pass
    abandon()
    with contextlib.suppress(OSError):
        start = _SHOW_CURSOR_ON_A_CLEAR_LINE if os.isatty(2) else ""
        os.write(2, f"{start}Interrupted.\n".encode())
    os._exit(128 + number)
