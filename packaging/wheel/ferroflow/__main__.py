"""Hands over to the real command, which stays beside the library so that it can find it."""

import os
import signal
import sys


def main() -> None:
    command = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin", "ferroflow")
    if sys.platform == "win32":
        import subprocess

        # Windows has no exec. Ctrl-C reaches the command too, and its status is the one to give.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call([command + ".exe", *sys.argv[1:]]))
    # Python ignores these, which the command would inherit.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(command, [command, *sys.argv[1:]])


if __name__ == "__main__":
    main()
