"""Run a command, and print its output and peak memory as JSON.

A child's peak starts from the size of its parent, so the parent must be as small as this one.
"""

import json
import subprocess
import sys


def peak_bytes_of_children() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


if __name__ == "__main__":
    finished = subprocess.run(sys.argv[1:], capture_output=True, text=True)
    if finished.returncode:
        sys.exit(finished.stderr)
    print(json.dumps({"output": finished.stdout, "peak_bytes": peak_bytes_of_children()}))
