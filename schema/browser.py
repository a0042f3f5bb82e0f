"""Opening the person's browser, or saying how to reach the page from another machine."""

import getpass
import os
import socket
import sys
from urllib.parse import urlsplit


def login_name() -> str | None:
    try:
        return getpass.getuser()
    except (ImportError, KeyError, OSError):  # No variable names the user, nor does the system.
        return None


def open_or_explain(url: str) -> tuple[bool, str]:
    """Return whether a browser was opened, and a sentence that does not repeat the URL."""
    import webbrowser

    screens = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    has_desktop = sys.platform in ("darwin", "win32") and "SSH_CONNECTION" not in os.environ
    if (has_desktop or any(map(os.environ.get, screens))) and webbrowser.open(url):
        return True, "Opened in the browser."
    port = urlsplit(url).port
    return False, (
        "There is no display here. To reach the page from your own machine, run there: "
        f"ssh -N -L {port}:127.0.0.1:{port} {login_name() or 'USER'}@{socket.gethostname()}"
    )
