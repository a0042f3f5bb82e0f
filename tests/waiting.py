import time


def eventually(condition, seconds=30):
    """Return the condition's first true value. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never came true"
        time.sleep(0.02)
    return value
