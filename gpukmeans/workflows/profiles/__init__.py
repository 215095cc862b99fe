"""What each cluster is like, in the input's own columns and units."""

from gpukmeans.workflows.profiles.comparisons import Comparison
from gpukmeans.workflows.profiles.drift import Drift, drifted
from gpukmeans.workflows.profiles.profiling import profile
from gpukmeans.workflows.profiles.results import ClusterProfile, Profile, Trait

__all__ = ["ClusterProfile", "Comparison", "Drift", "Profile", "Trait", "drifted", "profile"]
