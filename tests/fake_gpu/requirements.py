"""Skips a test whose compiler is missing, except in CI, where a skip would hide a gap."""

import os
import platform
import shutil

import pytest


def unavailable(reason: str):
    if os.environ.get("CI"):
        pytest.fail(f"{reason}; in CI the CUDA tests must run")
    pytest.skip(reason)


def require_emulator() -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        unavailable("the CUDA emulator needs Linux on x86-64")
    if not shutil.which("g++"):
        unavailable("the CUDA emulator needs g++")


def require_nvrtc():
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()  # the library loads on the first call
    except (ImportError, RuntimeError) as error:
        unavailable(f"NVRTC is missing; the test extra installs it on Linux ({error})")
    return nvrtc
