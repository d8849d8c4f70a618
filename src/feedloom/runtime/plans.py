"""The operator's ranking file, and the model files that it names."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, MsgspecError, Struct, json, toml

from feedloom.model.errors import Refused
from feedloom.model.ranking import DEFAULT_WEIGHTS, FEATURES, Arm, Plan
from feedloom.settings import Settings

T = TypeVar("T")

Weights = dict[str, Annotated[float, Meta(ge=-1e6, le=1e6)]]


class ModelFile(Struct, frozen=True):
    format: Literal[1]
    version: str
    weights: Weights
    training: Any = None  # how it came about, for people to read


class _Scoring(Struct, forbid_unknown_fields=True, kw_only=True):
    model: str = ""
    weights: Weights = {}


class _Arm(_Scoring, kw_only=True):
    share: Annotated[float, Meta(gt=0, le=1)]
    order: Literal["top", "latest"] = "top"


class _Experiment(Struct, forbid_unknown_fields=True):
    name: Annotated[str, Meta(min_length=1)]
    arms: Annotated[dict[Annotated[str, Meta(min_length=1)], _Arm], Meta(min_length=1)]


class _RankingFile(_Scoring, kw_only=True):
    experiment: _Experiment | None = None


def plan_path(settings: Settings) -> Path:
    return Path(settings.rank_file or settings.data_dir / "ranking.toml")


def load_plan(settings: Settings) -> Plan:
    path = plan_path(settings)
    file = _read(path, toml.decode, _RankingFile) if settings.rank_file or path.exists() else _RankingFile()

    def weights_for(scoring: _Scoring, base: Weights) -> Weights:
        if scoring.model:
            model = path.parent / scoring.model
            base = DEFAULT_WEIGHTS | _known(_read(model, json.decode, ModelFile).weights, model)
        return base | _known(scoring.weights, path)

    weights = weights_for(file, DEFAULT_WEIGHTS)
    usual = Arm("", 1, tuple(weights.values()))
    if file.experiment is None:
        return Plan(usual)
    arms = [
        Arm(name, arm.share, tuple(weights_for(arm, weights).values()), arm.order == "latest")
        for name, arm in file.experiment.arms.items()
    ]
    if (total := sum(arm.share for arm in arms)) > 1 + 1e-9:
        raise Refused(f"the shares of the arms come to {total:g}, which is more than 1", str(path))
    return Plan(usual, file.experiment.name, tuple(arms))


def _read(path: Path, decode: Callable[..., T], shape: type[T]) -> T:
    try:
        return decode(path.read_bytes(), type=shape)
    except OSError as error:
        raise Refused(str(error.strerror), str(path)) from None
    except (MsgspecError, UnicodeDecodeError) as error:
        raise Refused(str(error), str(path)) from None


def _known(weights: Weights, path: Path) -> Weights:
    if unknown := sorted(weights.keys() - FEATURES):
        raise Refused(f"no feature is called {unknown[0]!r}; there are {', '.join(FEATURES)}", str(path))
    return weights
