"""Rows in several places: on several GPUs, beyond one GPU's memory, or in a Dask array.

``ShardedPoints`` implements ``Points`` by sending ``tasks`` to shards and adding up the answers.
What differs between the places is only how a task reaches a shard: see ``shard.Shards``.
"""
