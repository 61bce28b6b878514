"""Runs engines in turns, and checks that they agree."""

import statistics
import subprocess
import sys
import time

OURS = "cohortkit"

# A process inherits its parent's peak, so the parent must be a small one.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))"""


def peak_bytes(command):
    """The most memory that a command has resident, which is no less than its heap."""
    return int(subprocess.check_output([sys.executable, "-S", "-c", PEAK, *command]))


def race(name, engines, runs, answer):
    """Each engine's median seconds. `answer` reads what an engine returned, off the clock.

    A peer that takes over a second, and twice as long as another, cannot set the ratio and runs once.
    """
    seconds, expected = {engine: [] for engine in engines}, None
    for _ in range(runs):
        fastest = min(min(times, default=0) for engine, times in seconds.items() if engine != OURS)
        for engine, run in engines.items():
            if engine != OURS and min(seconds[engine], default=0) > max(1, 2 * fastest):
                continue
            start = time.perf_counter()
            result = run()
            seconds[engine].append(time.perf_counter() - start)
            found = answer(engine, result)
            expected = found if expected is None else expected
            if not found or found != expected:
                sys.exit(f"{name}: {engine} has another answer, as in {sorted(found ^ expected)[:3]}")
    return {engine: round(statistics.median(times), 4) for engine, times in seconds.items()}


def ratio(seconds):
    """The fastest peer's time over ours."""
    return min(time for engine, time in seconds.items() if engine != OURS) / seconds[OURS]
