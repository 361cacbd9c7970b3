"""usage: on_terminal.py [AWAITED TYPED]... -- COMMAND...

Runs COMMAND on a terminal of 30 x 100, types each text once the one before it has appeared, and
ends with COMMAND's status.
"""

import contextlib
import os
import pty
import sys
import termios

split = sys.argv.index("--")
dialogue, command = [os.fsencode(word) for word in sys.argv[1:split]], sys.argv[split + 1 :]
pid, terminal = pty.fork()
if pid == 0:
    termios.tcsetwinsize(0, (30, 100))
    os.execvp(command[0], command)

seen = b""
with contextlib.suppress(OSError):  # how a terminal ends
    while piece := os.read(terminal, 4096):
        os.write(1, piece)
        seen += piece
        if dialogue and dialogue[0] in seen:
            os.write(terminal, dialogue[1])
            dialogue, seen = dialogue[2:], b""
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
