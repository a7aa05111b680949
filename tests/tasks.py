"""Tasks for workers, which have to import them."""

import os


def chatter(word, send):
    print("a stray line")
    send(word)
    return word.upper()


def die(send):
    os._exit(1)


def fail(send):
    raise LookupError("no such thing")
