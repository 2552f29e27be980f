"""Programs take turns at the same work, each in a process of its own, so that memory is theirs alone.

A program is a function whose last argument is `tick`. It calls that after each unit of work and is held
there until its next turn. The first unit is a warm-up.
"""

import multiprocessing
import os
import re
import resource
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Finish:
    seconds: float  # the median turn
    first_peak_mib: float  # after the first timed turn
    peak_mib: float
    output: object  # what the program passed to its last tick


def peak_mib():
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    # Unlike getrusage's, this figure does not inherit the parent's.
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def _serve(pipe, program, arguments):
    os.dup2(2, 1)  # standard output is for results
    began = time.perf_counter()

    def tick(output=None):
        nonlocal began
        if (torch := sys.modules.get("torch")) and torch.accelerator.is_available():
            torch.accelerator.synchronize()
        pipe.send((time.perf_counter() - began, peak_mib(), output))
        pipe.recv()
        began = time.perf_counter()

    program(*arguments, tick)


def race(programs, rounds):
    """`programs` maps a name to a function and its arguments."""
    context = multiprocessing.get_context("spawn")
    pipes, processes, turns = {}, [], {name: [] for name in programs}
    try:
        for name, (program, *arguments) in programs.items():
            pipes[name], theirs = context.Pipe()
            processes.append(context.Process(target=_serve, args=(theirs, program, arguments)))
            processes[-1].start()
            theirs.close()
            pipes[name].recv()
        for _ in range(rounds):
            for name, pipe in pipes.items():
                pipe.send(None)
                turns[name].append(pipe.recv())
    finally:
        for process in processes:
            process.kill()
            process.join()
    return {
        name: Finish(statistics.median(turn[0] for turn in taken), taken[0][1], *taken[-1][1:])
        for name, taken in turns.items()
    }


def fastest(program, arguments, choices):
    """The last argument with which a peer does best, from one timed turn of each."""
    seconds = {choice: race({"": (program, *arguments, choice)}, 1)[""].seconds for choice in choices}
    print(f"{program.__name__}, seconds by setting: {seconds}", file=sys.stderr)
    return min(seconds, key=seconds.get)
