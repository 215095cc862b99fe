"""One file a suite. Each is a function that takes the settings and prints its tables."""

from bench.suites import command, kmeans, projections

SUITES = {"kmeans": kmeans.run, "command": command.run, "projections": projections.run}
