"""A job that fails as native readers do. Worker processes import it."""

import ctypes


def misbehave(task, progress):
    if task == "crash":
        ctypes.string_at(0)
    if task == "hang":
        ctypes.PyDLL(None).sleep(600)  # it holds the interpreter's lock throughout
    return {"fine": {}, "also fine": {}}[task]
