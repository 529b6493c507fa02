"""A program at a pseudo-terminal, as a user meets it."""

import fcntl
import os
import select
import struct
import subprocess
import termios

PATIENCE_SECONDS = 600


class Terminal:
    """All three of its standard streams are the terminal, unless `stdout` or `stderr` is given."""

    def __init__(self, *command, env=None, stdout=None, stderr=None):
        self.screen, line = os.openpty()
        fcntl.ioctl(line, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        self.settings_at_start = self.settings()
        self.unread = b""
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=line,
            stdout=stdout or line,
            stderr=stderr or line,
            env={**os.environ, "TERM": "xterm", "LC_ALL": "C", "EDITRC": os.devnull, **(env or {})},
            start_new_session=True,
            # As the controlling terminal, it turns Ctrl-C into a signal.
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(line)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.screen)

    def settings(self):
        return termios.tcgetattr(self.screen)

    def type(self, keys):
        os.write(self.screen, keys.encode())

    def expect(self, text):
        """Waits for `text`, and returns what came before it."""
        while text.encode() not in self.unread:
            assert self._read(), f"it ended without {text!r}, after {self.unread[-500:]!r}"
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode()

    def finish(self):
        """Waits for the end, and returns the status."""
        while self._read():
            pass
        return self.process.wait()

    def _read(self):
        ready, _, _ = select.select([self.screen], [], [], PATIENCE_SECONDS)
        assert ready, f"nothing came after {self.unread[-500:]!r}"
        try:
            more = os.read(self.screen, 1 << 16)
        except OSError:  # how Linux says that the other end has closed
            return False
        self.unread += more
        return bool(more)
