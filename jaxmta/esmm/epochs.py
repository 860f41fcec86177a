"""Epoch after epoch, until the validation loss stops falling."""

import dataclasses

from jaxmta import devices, progress
from jaxmta.esmm import finishing, judging
from jaxmta.esmm.checkpoints import Keeper, Progress
from jaxmta.esmm.dataset import Dataset
from jaxmta.esmm.loops import Trainer
from jaxmta.esmm.training import State

_PATIENCE = 2


@dataclasses.dataclass(frozen=True, eq=False)
class Run:
    """One fit's training. The rows of each step depend on `seed` and the step's place alone."""

    trainer: Trainer
    data: Dataset
    keeper: Keeper
    epochs: int
    seed: int

    def train(self, untrained: State) -> Progress:
        """Go on from the checkpoint if there is one, and otherwise from this state."""
        state, done = self.keeper.resume(untrained, self.trainer.optimizer, self.epochs)
        del untrained
        state = devices.shared(state, self.trainer.mesh)
        if not done.history:
            self._judge(state, done)
        while len(done.history) <= min(self.epochs, done.best_epoch + _PATIENCE):
            state = self._finish_epoch(state, done)
            self._judge(state, done)
            self.keeper.save(state, done)
        return done

    def _finish_epoch(self, state: State, done: Progress) -> State:
        epoch, kept = len(done.history), self.trainer.kept
        with progress.bar(f"ESMM, epoch {epoch} of at most {self.epochs}", self.data.training.rows, "row") as bar:
            bar.update(done.rows)
            for window, rows in self.data.training.windows((self.seed, 2, epoch), kept, done.windows):
                state, loss = self.trainer.run(state, window)
                done.windows, done.rows = done.windows + 1, done.rows + rows
                done.loss, done.weight = done.loss + loss, done.weight + float(window.weight.sum())
                self.keeper.save_if_due(state, done)
                bar.update(rows)
        return state

    def _judge(self, state: State, done: Progress) -> None:
        """Score the epoch on validation, keep it if it is the best, and start the next one's sums."""
        model, epoch = self.trainer.model, len(done.history)
        params = finishing.calibrate(model, finishing.copy_to_host(state.params, self.data.encoder), self.data)
        scored = judging.score_batches(model, params, self.data.validation)
        scores = judging.score_table(scored)
        loss = judging.summed_loss(scores)
        if not epoch or loss < done.history[done.best_epoch]["validation_loss"]:
            done.best_epoch, done.best_params, done.best_scored = epoch, params, scored
        line = {"epoch": epoch, "training_loss": done.loss / done.weight if done.weight else None}
        aucs = {f"{task}_auc": auc for task, auc in scores.select("task", "auc").rows()}
        done.history.append(line | {"validation_loss": loss} | aucs)
        done.windows, done.rows, done.loss, done.weight = 0, 0, 0.0, 0.0
