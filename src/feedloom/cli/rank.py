from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter, validators
from msgspec import json
from msgspec.structs import asdict
from rich.console import Console
from rich.table import Table

from feedloom.cli.running import with_context
from feedloom.model.errors import Refused
from feedloom.model.ids import time_at
from feedloom.reads.served import MOST_PAGES, outcomes
from feedloom.rules import learning
from feedloom.rules.experiments import FALSE_ALARMS, FEWEST_USERS, Estimate, compare
from feedloom.runtime.context import Context
from feedloom.runtime.plans import ModelFile, plan_path

Pages = Annotated[int, Parameter(validator=validators.Number(gte=1), help="Use at most this many of the latest pages.")]

app = App(name="rank", help="Fit the model of the ranked feed, and compare the arms of an experiment.")


@app.command
def train(*, out: Path | None = None, pages: Pages = MOST_PAGES) -> None:
    """Fit a model on the logged pages and the engagement that followed. No feed changes until you put it to use.

    Parameters
    ----------
    out
        Where to write the model. By default a new file under models/, beside the ranking file.
    """

    async def run(ctx: Context) -> None:
        training = learning.train(await outcomes(ctx, most=pages), ctx.ranker.plan.usual.weights)
        print(f"Fitted on {training.pages:,} pages. Held out: {training.held_out:,},", end=" ")
        print(f"served from {time_at(training.split):%Y-%m-%d %H:%M} UTC on.")
        grades = {"current": training.current, "trained": training.trained}
        rows = [[name, f"{each.auc:.3f}", f"{each.ndcg:.3f}"] for name, each in grades.items()]
        _print_table(["model", "AUC", f"NDCG@{learning.DEPTH}"], rows)

        version, plan = f"{time_at(ctx.clock.now()):%Y%m%d-%H%M%S}", plan_path(ctx.settings).absolute()
        path = (out or plan.parent / "models" / f"rank-{version}.json").absolute()
        facts = asdict(training)
        model = ModelFile(1, version, facts.pop("weights"), facts)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(json.format(json.encode(model)) + b"\n")
        except OSError as error:
            raise Refused(str(error.strerror), str(path)) from None
        name = path.relative_to(plan.parent) if path.is_relative_to(plan.parent) else path
        print(f"Wrote {path}\nTo use it, put this line at the top of {plan}, or in an arm, and restart:")
        print(f"model = {json.encode(str(name)).decode()}")

    with_context(run)


@app.command
def report(*, experiment: str | None = None, pages: Pages = MOST_PAGES) -> None:
    """Engagement in each arm: the share of the posts shown that a user liked, answered or reposted.

    Parameters
    ----------
    experiment
        The name of an earlier experiment. By default the one in the ranking file.
    """

    async def run(ctx: Context) -> None:
        plan = ctx.ranker.plan
        if not (name := experiment or plan.experiment):
            raise Refused(f"{plan_path(ctx.settings)} sets up no experiment; name an earlier one with --experiment")
        if not (rates := learning.rates_by_arm(await outcomes(ctx, name, pages))):
            raise Refused(f"no page has been logged for the experiment {name!r}")
        listed = [arm.name for arm in plan.arms if arm.name in rates and name == plan.experiment]
        results = compare({arm: rates[arm] for arm in [*listed, *rates]})
        print(f"Experiment {name}, with {1 - FALSE_ALARMS:.0%} confidence intervals over users")
        _print_table(
            ["arm", "users", "engagement", f"against {results[0].arm}", "verdict"],
            [[each.arm, f"{each.users:,}", _show(each.engagement), *_judge(each.difference)] for each in results],
        )

    with_context(run)


def _show(estimate: Estimate, sign: str = "") -> str:
    return f"{estimate.value:{sign}.2%}" + ("" if estimate.margin is None else f" ± {estimate.margin:.2%}")


def _judge(difference: Estimate | None) -> tuple[str, str]:
    if difference is None:
        return "", ""
    if difference.differs_from_zero:
        return _show(difference, "+"), "better" if difference.value > 0 else "worse"
    return _show(difference, "+"), f"under {FEWEST_USERS} users" if difference.margin is None else "no clear difference"


def _print_table(columns: list[str], rows: list[list[str]]) -> None:
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, emoji=False, highlight=False, width=160).print(table)
