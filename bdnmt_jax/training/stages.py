"""Takes a run through its stages, handing the best weights from each to the next."""

import dataclasses
import logging
from collections.abc import Callable

import jax

from bdnmt_jax.decoding.model_folder import ModelFolder
from bdnmt_jax.errors import UserError
from bdnmt_jax.model import hosts
from bdnmt_jax.model.transformer import Params
from bdnmt_jax.run_folder import CARD, read_record
from bdnmt_jax.training import budget
from bdnmt_jax.training.context import Context
from bdnmt_jax.training.loop import StageLoop
from bdnmt_jax.training.signals import Stopped
from bdnmt_jax.training.warm_start import Origin, copy_encoder

logger = logging.getLogger(__name__)

# Gives the model that `init_from` or `pretrained` names. Only the leader calls it.
OpenOrigin = Callable[[], Origin]


def train_stages(context: Context, origin: OpenOrigin | None) -> None:
    """Skips the stages that have ended. Writes the best model between stages and on stopping."""
    loops = [StageLoop(context, stage) for stage in context.config.stages]
    _apply_budget(context, loops)
    winner: StageLoop | None = None
    for loop in loops:
        if not loop.finished:
            _train(loop, winner, origin)
        winner = _better(winner, loop)
    _publish(winner or loops[-1])


def _train(loop: StageLoop, previous: StageLoop | None, origin: OpenOrigin | None) -> None:
    if loop.progress.rounds:
        loop.resume()
    else:
        _start(loop, previous, origin)
    try:
        loop.run()
    except Stopped:
        if loop.progress.best_round:
            _publish(_better(previous, loop))
        raise


def _publish(loop: StageLoop) -> None:
    """Writes the run's model folder, unless it holds these weights already."""
    context, checkpoint = loop.context, f"{loop.stage.name}/{loop.progress.kept_round}"
    folder = context.folder.model

    def write() -> None:
        if (folder / CARD).exists() and read_record(folder / CARD)["checkpoint"] == checkpoint:
            return
        card = dataclasses.replace(context.card(loop.directions), checkpoint=checkpoint)
        ModelFolder.write(folder, card, context.prepared.assets, loop.best_weights())
        context.folder.commit()

    hosts.from_leader(write)


def _start(loop: StageLoop, previous: StageLoop | None, origin: OpenOrigin | None) -> None:
    context, placement = loop.context, loop.context.steps.placement
    if previous:
        _publish(previous)
        params = placement.put_weights(hosts.from_leader(previous.best_weights))
        decoder_trained = previous.progress.decoder_trained
    else:
        params, decoder_trained = context.steps.initial_params(context.config.seed), False
        if origin:
            fresh = placement.to_leader(params)
            weights, decoder_trained = hosts.from_leader(lambda: _inherit(context, origin(), fresh))
            params = placement.put_weights(weights)
    trains_decoder = not all(objective.masked for objective in loop.stage.objectives)
    if trains_decoder and not decoder_trained and (previous or origin) and loop.stage.copy_encoder:
        params = copy_encoder(params)
    loop.start(params, decoder_trained or trains_decoder)


def _inherit(context: Context, origin: Origin, fresh: Params) -> tuple[Params, bool]:
    params = origin.params(context.prepared.assets, fresh, context.steps.placement.local)
    return jax.device_get(params), origin.decoder_trained


def _better(earlier: StageLoop | None, later: StageLoop) -> StageLoop:
    """The later stage, unless both translate the same way and it scores lower."""
    if earlier and later.directions and set(earlier.directions) == set(later.directions):
        first, second = earlier.progress.best_score, later.progress.best_score
        if first is not None and second is not None and first > second:
            names = later.stage.name, earlier.stage.name
            logger.warning("Stage %s made the model worse, so stage %s's weights are kept", *names)
            return earlier
    return later


def _apply_budget(context: Context, loops: list[StageLoop]) -> None:
    """A larger budget goes to the latest stage and those after it. 0 leaves the plan as it is."""
    plan, minutes = context.plan, context.config.minutes
    if minutes in (0, plan.minutes):
        return
    if not 0 < plan.minutes < minutes:
        planned = f"for {plan.minutes:g} minutes" if plan.minutes else "without a time limit"
        raise UserError(
            f"This run was planned {planned}, and a budget can only grow. "
            f"Give --config.minutes={plan.minutes:g} to resume it, or choose another --workdir."
        )
    for loop in [loop for loop in loops if loop.progress.rounds][-1:]:
        if (old := plan.stages.get(loop.stage.name)) and old.round_seconds:
            extra, most = minutes - plan.minutes, loop.rounds.most
            plan.stages[loop.stage.name] = budget.extended(
                context.config, loop.stage, old, extra, most
            )
    plan.minutes = minutes
    context.save_plan()
