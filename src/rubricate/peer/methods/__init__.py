"""Rank aggregation methods. `rubricate.peer.rank` calls them through `registry`."""
