"""A grader proxy that caches each method's result for each text, in a file that outlives a run."""

import pickle
from functools import cache, partial
from itertools import batched

BATCH_SIZE = 50


class CachedGrader:
    """Calls `load_grader` only on the first cache miss."""

    def __init__(self, load_grader, cache_path):
        self._get_grader, self._cache_path = cache(load_grader), cache_path
        self._cache = pickle.loads(cache_path.read_bytes()) if cache_path.exists() else {}
        for name in ("rubrics", "summary"):
            if name not in self._cache:
                self._cache[name] = getattr(self._get_grader(), name)
            setattr(self, name, self._cache[name])
        for method in ("grade", "get_oof_grades", "criteria", "explain"):
            setattr(self, method, partial(self._call_cached, method))

    def _call_cached(self, method, answers, **kwargs):
        uncached = [
            answer for answer in answers if (method, answer.item, answer.text) not in self._cache
        ]
        for batch in batched(uncached, BATCH_SIZE):
            results = getattr(self._get_grader(), method)(list(batch), **kwargs)
            keys = [(method, answer.item, answer.text) for answer in batch]
            self._cache.update(zip(keys, results, strict=True))
            self._cache_path.write_bytes(pickle.dumps(self._cache))
        return [self._cache[method, answer.item, answer.text] for answer in answers]
