"""Functions for workers to run in the tests. A worker imports this module, so it imports little."""

import os
import sys
import time


def slow_in_caller(caller, number):
    """Return a square and the process that worked it out. The caller dawdles, so that the workers get their share."""
    if os.getpid() == caller:
        time.sleep(0.02)
    return number * number, os.getpid()


def die_in_worker(caller, number):
    if os.getpid() != caller and number % 50 == 49:
        os._exit(1)
    time.sleep(0.002)
    return number * number


def hang_in_worker(caller, number):
    time.sleep(0.002 if os.getpid() == caller else 1000)
    return number * number


def fail_from(first_bad, number):
    time.sleep(0.002)
    if number >= first_bad:
        raise ValueError(f"bad {number}")
    return number


def echo(caller, data):
    return data, slow_in_caller(caller, 0)[1]


def modules_after(caller, function, item):
    """Do a real item, and tell which process did it and whether that has imported NumPy."""
    function(item)
    return slow_in_caller(caller, 0)[1], "numpy" in sys.modules
