"""Judge many entries, each in a process of its own, so that a crash or a hang costs only that entry."""

import multiprocessing
import signal
import sys
from multiprocessing.connection import wait

import torch

from .checks import trials
from .entries import offers
from .judge import judge
from .transport import carry
from .verdicts import Verdict

SECONDS_PER_ENTRY = 600


def score(checks, entries, lib, options):
    scores = {check: {} for check in checks}
    jobs = []
    for entry in entries:
        applicable = [check for check in checks if trials(check, entry, options)]
        if applicable and offers(lib, entry.path):
            jobs.append((entry, applicable))
        else:
            for check in applicable:
                scores[check][entry.title] = Verdict("missing", why=f"no {entry.path}")
    _warm_up({check for _, applicable in jobs for check in applicable}, lib)
    for done, (entry, verdicts) in enumerate(_run_apart(jobs, lib, options), 1):
        for check, verdict in verdicts.items():
            if verdict:
                scores[check][entry.title] = verdict
        if sys.stderr.isatty():
            print(
                f"\r\x1b[K{done}/{len(jobs)} {entry.title}" if done < len(jobs) else "\r\x1b[K", end="", file=sys.stderr
            )
    return scores


def _warm_up(checks, lib):
    """Pay for the libraries' lazy imports once, and not in every child."""
    if checks & {"jvp", "vmap", "optimizers"}:
        torch.func.jvp(torch.vmap(torch.sin), (torch.ones(1),), (torch.ones(1),))
        torch.optim.SGD([torch.ones(1)]).step()
    if "half" in checks:
        carry(lib, torch.ones(1, dtype=torch.bfloat16))


def _run_apart(jobs, lib, options):
    context = multiprocessing.get_context("fork")
    waiting, running = jobs[::-1], {}
    while waiting or running:
        while waiting and len(running) < options.jobs:
            entry, checks = waiting.pop()
            reader, writer = context.Pipe(duplex=False)
            process = context.Process(target=_work, args=(writer, entry, checks, lib, options), daemon=True)
            process.start()
            writer.close()
            running[reader] = process, entry, checks
        for reader in wait(list(running)):
            process, entry, checks = running.pop(reader)
            with reader:
                try:
                    verdicts = reader.recv()
                except EOFError:
                    verdicts = dict.fromkeys(checks, Verdict("wrong", why="crashed or hung"))
            process.join()
            yield entry, verdicts


def _work(writer, entry, checks, lib, options):
    signal.alarm(SECONDS_PER_ENTRY)
    writer.send({check: judge(check, entry, lib, options) for check in checks})
