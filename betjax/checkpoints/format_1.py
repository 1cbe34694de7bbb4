"""The migration from format 1, which was written in the names of the code of release 0.1."""

import re
from typing import Any

import numpy as np

from betjax.checkpoints.archive import Arrays, add_array
from betjax.checkpoints.vocabulary import FUNCTIONS, PARTS, RECORDS, all_functions

_WORDS = {
    "SequentialTest.Game": "game",
    "SequentialTest.Panel": "panel",
    "SequentialTest.Pool": "pool",
    "SequentialTest.LabelPrediction": "label prediction",
    "SequentialTest.LikelihoodRatio": "likelihood ratio",
    "SequentialTest.SPRT": "sprt",
    "Predictor.Neighbours": "nearest neighbours",
    "Predictor.KDSwitch": "kd-switch",
    "Witness.Fixed": "fixed witness",
    "Witness.KernelMMD": "kernel witness",
    "Witness.BoundedMean": "mean witness",
    "Witness.KolmogorovSmirnov": "threshold witness",
    "Witness.ThresholdGrid": "threshold grid",
    "Witness.Neural": "neural witness",
    "Witness.Squashed": "squashed",
    "Witness.Averaged": "averaged",
    "Witness._LogRatio": "log ratio witness",
    "Expert.EachColumn": "each column",
    "Expert.Missingness": "missingness",
    "Expert.AllColumns": "all columns",
    "Expert.ColumnPairs": "column pairs",
    "Expert.MeanShift": "mean shift",
    "Expert.Regression": "regression",
    "Expert.Neighbours": "neighbours",
    "Strategy.MeanEmbedding": "mean embedding",
    "Strategy.ERM": "erm",
    "Strategy.OGA": "oga",
    "Network.Multiscale": "multiscale network",
    "Network.ConvNet": "convolutional network",
    "Network.Custom": "custom network",
    "Trainer.Trainer": "trainer",
    "scalers.Scaler": "scaler",
    "trust.Trust": "calibration",
    "Payoff.RunningMax": "running max payoff",
    "Bettor.ONS": "ons",
    "Bettor.AGRAPA": "agrapa",
    "Bettor.UniversalPortfolio": "universal portfolio",
    "Bettor.Constant": "constant bet",
    **{f"Payoff.{name}": f"{name.lower()} payoff" for name in ("Linear", "Sigmoid", "Standardised")},
    **{
        f"Kernel.{name}": f"{name.lower()} kernel" for name in ("Gaussian", "Laplace", "Linear", "Polynomial", "Custom")
    },
    **{name: name.lower() for name in ("Options", "History", "Schema", "Encoder", "Scaling", "Moments", "Category")},
}

# What later fields hold for a part or record that had none of them.
_ADDED: dict[str, tuple[Any, ...]] = {
    "encoder": ({"dict": []},),
    "category": (3, 0),
    "options": (None, None, False, None),
    "game": (None, False),
    "each column": (1.0,),
}

_NONE: dict[str, list[Any]] = {"dict": []}
_BLANK: dict[str, Any] = {
    "pipeline": None,
    "measures": None,
    "findings": {
        "is": "findings",
        "key": None,
        "clock": None,
        "names": [],
        "slow": _NONE,
        "roundings": _NONE,
        "means": _NONE,
    }
    | dict.fromkeys(("copies", "shared", "straddling"), 0),
}
_KEYS = {word: keys for word, (_, keys) in (PARTS | RECORDS).items()} | {
    "encoder": "starts width numeric scaling moments categories tallies embeddings",
    "moments": "missing infinite finite mean sd lowest highest waiting",
}

# Format 1 holds an optimizer's state for Flax's batch statistics, and a probe of a test that trained them.
_TRAINED_STATISTICS = re.compile(r"\.trainer\.[^']*\['batch_stats'\]")


def migrate(old: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    """The manifest in format 2. Arrays that it needs besides the old ones are added to `arrays`."""
    translator = _Translator(arrays)
    kept = ("test", "options", "history", "rows", "repeated", "batches", "saturated")
    # What format 1 did not keep starts empty: the findings of the sampling design, and the measures of effects.
    new = {"is": "comparison", **_BLANK, **{name: translator.value(old[name]) for name in kept}}
    new |= {"used": [new["history"]["rounds"]] * 2, "winnings": new["history"]["last"]}
    new["memory"] = {"is": "memory", "stamps": translator.value(old["stamps"]), "record": None, "seen": None}
    if "engine" in old:
        engine = translator.engine(old["engine"], new["test"], new["winnings"])
        deputy = old.get("deputy")
        probed = "probe" in old and not any(map(_TRAINED_STATISTICS.search, old["engine"]["state"]))
        new["pipeline"] = {
            "is": "pipeline",
            **{name: translator.value(old[name]) for name in ("schema", "encoder")},
            "context": [],
            "engine": engine | ({"probe": old["probe"]} if probed else {}),
            "attribution": deputy and {"attribution": translator.engine(deputy, translator.value(deputy["test"]), 0.0)},
            "reshuffled": [],
        }
    return {"test": new["test"], "state": new}


class _Translator:
    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays

    def value(self, node: Any) -> Any:
        match node:
            case list():
                return list(map(self.value, node))
            case {"class": name, "fields": fields}:
                return self._instance(_WORDS[name], {key: self.value(field) for key, field in fields.items()})
            case {"function": name} if name in all_functions():
                return node
            case {"function": name}:
                name = name.rpartition(".")[2]
                return {"function": name} if name in FUNCTIONS else {"own": name, "holds": []}
            case {"foreign": name, "holds": dict(fields)}:
                return {"own": name, "holds": {key: self.value(fields[key]) for key in fields if key != "trust"}}
            case {"foreign": name, "holds": holds}:
                return {"own": name, "holds": holds}
            case {"list": items} | {"dict": items}:
                return dict.fromkeys(node, self.value(items))
        return node

    def engine(self, old: dict[str, Any], test: Any, level: float) -> dict[str, Any]:
        sides = np.repeat(np.array([[1], [-1]], np.int8), self._load(old["pending"]).shape[1], axis=1)
        pending = {"is": "rounds", "rows": old["pending"], "sides": self._store(sides)}
        return {
            "engine": test,
            "shape": old["shape"],
            "pending": pending,
            "level": level,
            "state": self._state(old["state"]),
        }

    def _instance(self, word: str, fields: dict[str, Any]) -> dict[str, Any]:
        if word == "calibration":
            fields["shares"] = {"is": "mixture", "log_wealths": self._logs(fields["shares"])}
        if word == "moments":
            fields["waiting"] = list(map(self._store, self._load(fields["waiting"])))
        keys, values = _KEYS[word].split(), (*fields.values(), *_ADDED.get(word, ()))
        return {"is": word, **dict(zip(keys, values, strict=True))}

    def _state(self, leaves: dict[str, Any]) -> list[Any]:
        """The arrays keep their order. The learners get clocks of their own, which start as the wealth's."""
        tests = [path.removesuffix(".ledger.pairs") for path in leaves if path.endswith(".ledger.pairs")]
        state = []
        for path, leaf in leaves.items():
            test = max((test for test in tests if path.startswith(f"{test}.")), key=len, default=None)
            part = "" if test is None else path.removeprefix(test)
            if part in (".squares", ".ledger.log_wealth.total"):
                state.append(leaves[f"{test}.ledger.pairs"])
            if path.endswith(".trust.shares"):
                leaf = self._logs(leaf)
            if part.startswith((".payoff", ".bettor")):
                leaf = self._store(self._load(leaf)[None], leaf)
            if self._load(leaf).size and not _TRAINED_STATISTICS.search(path):
                state.append(leaf)
        return state

    def _logs(self, node: Any) -> Any:
        return self._store(np.log(self._load(node)).ravel())

    def _load(self, node: dict[str, str]) -> np.ndarray:
        return self._arrays[node.get("array") or node["key"]]

    def _store(self, array: np.ndarray, like: dict[str, str] | None = None) -> dict[str, str]:
        name = add_array(self._arrays, array)
        return like | {"key": name} if like and "key" in like else {"array": name}
