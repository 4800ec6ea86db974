"""Takes a run through its stages, handing the best weights from each to the next."""

import dataclasses
import logging

from bdnmt_jax.decoding.model_folder import ModelFolder
from bdnmt_jax.training import budget, defaults
from bdnmt_jax.training.context import Context
from bdnmt_jax.training.loop import StageLoop
from bdnmt_jax.training.warm_start import Origin, copy_encoder

logger = logging.getLogger(__name__)


def train_stages(context: Context, origin: Origin | None) -> None:
    """Skips the stages that have ended. After each other one, writes the best model so far."""
    loops = [StageLoop(context, stage) for stage in context.config.stages]
    _apply_budget(context, loops)
    winner: StageLoop | None = None
    for loop in loops:
        if trains := not loop.finished:
            if loop.progress.rounds:
                loop.resume()
            else:
                _start(loop, winner, origin)
            loop.run()
        if winner is not None and _beats(winner, loop):
            logger.warning(
                "Stage %s made the model worse, so the weights of stage %s are kept",
                *(loop.stage.name, winner.stage.name),
            )
        else:
            winner = loop
        if trains or loop is loops[-1]:
            _publish(context, winner)


def _publish(context: Context, loop: StageLoop) -> None:
    """Writes the run's model folder, unless it holds these weights already."""
    folder, checkpoint = context.folder.model, f"{loop.stage.name}/{loop.progress.kept_round}"
    if folder.exists() and ModelFolder.open(folder).card.checkpoint == checkpoint:
        logger.info("The model in %s stays as it is", folder)
        return
    card = dataclasses.replace(context.card(loop.directions), checkpoint=checkpoint)
    ModelFolder.write(folder, card, context.prepared.assets, loop.best_params())


def _start(loop: StageLoop, previous: StageLoop | None, origin: Origin | None) -> None:
    context = loop.context
    if previous:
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


def _beats(earlier: StageLoop, later: StageLoop) -> bool:
    """Scores compare only if both stages translate the same way."""
    first, second = earlier.progress.best_score, later.progress.best_score
    comparable = bool(later.directions) and set(earlier.directions) == set(later.directions)
    return comparable and first is not None and second is not None and first > second


def _apply_budget(context: Context, loops: list[StageLoop]) -> None:
    """A changed budget goes to the stages still to come, and a larger one to the latest too."""
    plan, minutes = context.plan, defaults.minutes(context.config)
    if minutes == plan.minutes:
        return
    for loop in [loop for loop in loops if loop.stage.name in plan.stages][-1:]:
        old = plan.stages[loop.stage.name]
        if old.round_seconds:
            extra = minutes - plan.minutes if minutes else 1e9
            new = budget.extended(context.config, loop.stage, old, extra, loop.rounds.most)
            plan.stages[loop.stage.name] = new
    plan.minutes = minutes
    plan.save(context.folder.plan)
