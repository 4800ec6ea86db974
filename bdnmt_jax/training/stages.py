"""Takes a run through its stages, handing the best weights from each to the next."""

import dataclasses
import logging

from bdnmt_jax.decoding.model_folder import ModelFolder
from bdnmt_jax.errors import UserError
from bdnmt_jax.training import budget
from bdnmt_jax.training.context import Context
from bdnmt_jax.training.loop import StageLoop
from bdnmt_jax.training.warm_start import Origin, copy_encoder

logger = logging.getLogger(__name__)


def train_stages(context: Context, origin: Origin | None) -> None:
    """Skips the stages that have ended. Writes the best model between stages and on stopping."""
    loops = [StageLoop(context, stage) for stage in context.config.stages]
    _apply_budget(context, loops)
    winner: StageLoop | None = None
    for loop in loops:
        if not loop.finished:
            _train(loop, winner, origin)
        winner = _better(winner, loop)
    _publish(context, winner or loops[-1])


def _train(loop: StageLoop, previous: StageLoop | None, origin: Origin | None) -> None:
    if loop.progress.rounds:
        loop.resume()
    else:
        _start(loop, previous, origin)
    try:
        loop.run()
    except KeyboardInterrupt:
        if loop.progress.best_round and loop.progress == loop.checkpoints.progress():
            _publish(loop.context, _better(previous, loop))
        raise


def _publish(context: Context, loop: StageLoop) -> None:
    """Writes the run's model folder, unless it holds these weights already."""
    folder, checkpoint = context.folder.model, f"{loop.stage.name}/{loop.progress.kept_round}"
    if folder.exists() and ModelFolder.open(folder).card.checkpoint == checkpoint:
        return
    card = dataclasses.replace(context.card(loop.directions), checkpoint=checkpoint)
    ModelFolder.write(folder, card, context.prepared.assets, loop.best_params())


def _start(loop: StageLoop, previous: StageLoop | None, origin: Origin | None) -> None:
    context = loop.context
    if previous:
        _publish(context, previous)
        params, decoder_trained = previous.best_params(), previous.progress.decoder_trained
    else:
        params = context.steps.initial_params(context.config.seed)
        decoder_trained = origin is not None and origin.decoder_trained
        if origin:
            params = origin.params(
                context.prepared.assets.languages, params, context.steps.placement
            )
    trains_decoder = not all(objective.masked for objective in loop.stage.objectives)
    if trains_decoder and not decoder_trained and (previous or origin) and loop.stage.copy_encoder:
        params = copy_encoder(params)
    loop.start(params, decoder_trained or trains_decoder)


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
            "Leave out --config.minutes to resume it, or choose another --workdir."
        )
    for loop in [loop for loop in loops if loop.progress.rounds][-1:]:
        if (old := plan.stages.get(loop.stage.name)) and old.round_seconds:
            extra, most = minutes - plan.minutes, loop.rounds.most
            plan.stages[loop.stage.name] = budget.extended(
                context.config, loop.stage, old, extra, most
            )
    plan.minutes = minutes
    plan.save(context.folder.plan)
