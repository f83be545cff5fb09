"""The search for a cure: of all the changes tried, those that earn most beyond their price.

Fresh starts show what the data allow. The search then goes forward from the user's settings, one
move at a time, and if that falls short, backward from the best start, restoring the user's values.
"""

from fastnet.diagnosis import signs
from fastnet.diagnosis.advice import merged
from fastnet.diagnosis.changes import SHAPE, Changes, differing, lengthened, planned_steps
from fastnet.diagnosis.scores import CLEAR, SLIGHT, luck
from fastnet.diagnosis.suspects import suspects
from fastnet.diagnosis.symptoms import Symptoms
from fastnet.diagnosis.verdicts import FAILED
from fastnet.search.moves import ORDINARY, TUNING, UNUSUAL, fresh_starts, moves, rates
from fastnet.search.trials import Trial, Trials

REPEATS = 4  # that a trial needs before it is believed
LONGER, MOST_STEPS = 5, 10_000  # a trial may take so many times the steps, or else so many


def _together(name: str, changes: Changes) -> tuple[str, ...]:
    """The settings that are given back with this one."""
    if name in SHAPE:
        return SHAPE
    return (name, "lr") if name == "optimizer" else (name,)


class Search:
    def __init__(self, trials: Trials) -> None:
        self.trials = trials
        [self.base] = trials.train([{}])
        self._run = self.base.outcomes[0].symptoms
        self._prices: dict[str, float] = {}  # by setting: the lowest that any move has asked

    def _price(self, trial: Trial) -> float:
        names = [n for n in trial.settings if n != "lr" or "optimizer" not in trial.changes]
        prices = sorted(self._prices.get(name, ORDINARY) for name in names)
        return sum(prices[:1]) + sum(TUNING if price == ORDINARY else price for price in prices[1:])

    def _worth(self, trial: Trial) -> float:
        """Whatever the score shows, a cure must make it learn, and rid it of its own verdict."""
        own = self.base.outcomes[0].verdict
        is_uncured = trial.share("weak", *FAILED, *[own] * (own != "healthy"))
        return trial.merit - self._price(trial) - UNUSUAL * is_uncured

    def _confirmed(self, trial: Trial) -> bool:
        """Give it another repeat. False if it needs none, or none is left."""
        repeat = len(trial.outcomes)
        return repeat < REPEATS and bool(self.trials.train([trial.changes], repeat))

    def _best(self) -> Trial:
        """A trial leads only for as long as further repeats bear it out."""
        while self._confirmed(best := max(self.trials.trained, key=self._worth)):
            pass
        return best

    def _highest(self) -> Trial:
        while self._confirmed(highest := max(self.trials.trained, key=lambda trial: trial.merit)):
            pass
        return highest

    def _moves(self, trial: Trial) -> list[Changes]:
        """As changes to the user's settings."""
        outcome, found, n_train = trial.worst, [], self._run.n_train
        most_steps = max(LONGER * planned_steps(self._run.settings, n_train), MOST_STEPS) + n_train
        for changes, price in moves(outcome.symptoms, outcome.verdict, trial is self.base):
            # What is odd only after our own changes says nothing of the user's settings.
            for name in changes.keys() - trial.changes.keys():
                self._prices[name] = min(price, self._prices.get(name, price))
            changes = differing(self._run.settings, trial.changes | changes)
            if planned_steps({**self._run.settings, **changes}, n_train) <= most_steps:
                found.append(changes)
        return found

    def _follow_the_diagnosis(self) -> None:
        """Undo every suspect at once, and then those that only show once these are gone."""
        trial = self.base
        while True:
            self._moves(trial)  # for their prices
            undone = merged(suspects(trial.worst.symptoms))
            changes = differing(self._run.settings, trial.changes | undone)
            if self.trials[changes].outcomes or not (trained := self.trials.train([changes])):
                return
            [trial] = trained

    def _climb(self) -> Trial:
        """From the best so far: give one setting back, or make one move that could pay."""
        while True:
            best = self._best()
            self.trials.train(best.without(_together(n, best.changes)) for n in best.settings)
            if self._best() is not best:
                continue
            room = self._highest().merit + SLIGHT / 2 - self._price(best) - self._worth(best)
            by_price: dict[float, list[Changes]] = {}
            for changes in self._moves(best):
                if (extra := self._price(Trial(changes)) - self._price(best)) < room:
                    by_price.setdefault(round(max(extra, 0), 3), []).append(changes)
            for extra in sorted(by_price):
                self.trials.train(by_price[extra])
                if self._best() is not best:
                    break
            else:
                return best

    def _give_back(self, trial: Trial) -> None:
        """Restore the user's values, the shape first, wherever the network still learns."""
        least = trial.merit - 2 * SLIGHT
        for name in sorted(trial.settings, key=lambda n: (n not in SHAPE, -self._prices.get(n, 1))):
            if name not in trial.changes:
                continue
            fewer = trial.without(_together(name, trial.changes))
            trained = self.trials.train([fewer])
            if name == "optimizer" and not any(one.merit >= least for one in trained):
                settings = {**self._run.settings, **fewer}
                others = (differing(self._run.settings, fewer | lr) for lr in rates(settings)[:2])
                trained = self.trials.train(others)
            for one in sorted(trained, key=lambda one: -one.merit)[:1]:
                trial = one if one.merit >= least else trial

    def _finds_signal(self) -> bool:
        """The best of many scores on the same rows is above chance by luck alone, so ask more."""
        runs = [outcome.symptoms for outcome in self._highest().outcomes.values()]

        def is_telling(run: Symptoms) -> bool:
            lead = max(run.score, run.linear) - run.chance
            is_lower = run.loss < run.constant_loss and not signs.is_at_chance(run, run.score)
            return is_lower or lead > 2 * luck(run.chance, run.n_rows)

        return 2 * sum(map(is_telling, runs)) > len(runs)

    def run(self) -> Trial | None:
        """None if nothing that was tried does better than chance."""
        self._follow_the_diagnosis()
        starts = self.trials.train(fresh_starts(self._run))
        for start in sorted(starts, key=lambda trial: -trial.merit)[:1]:
            if start.share("unfinished") or not self._finds_signal():
                self.trials.train([start.changes | lengthened(self._run, LONGER, MOST_STEPS)])
        return self.narrow() if self._finds_signal() else None

    def narrow(self) -> Trial:
        """It may be called again, once more is known of a trial."""
        best = self._climb()
        if self._highest().merit - best.merit > CLEAR:
            self._give_back(self._highest())
            best = self._climb()
        return self._with_the_users_shape(best)

    def _with_the_users_shape(self, best: Trial) -> Trial:
        """If anything else will do."""
        while best.changes.keys() & SHAPE:
            others = [one for one in self.trials.trained if not one.changes.keys() & SHAPE]
            as_good = [one for one in others if one.merit >= best.merit - SLIGHT]
            if not as_good:
                break
            if not self._confirmed(other := max(as_good, key=self._worth)):
                return other
        return best
