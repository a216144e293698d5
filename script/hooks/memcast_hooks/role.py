"""A server's start is run once and whole. Nothing in it is shortened, and no made-up value is followed."""

is_server = False


def become_server() -> None:
    global is_server
    is_server = True
