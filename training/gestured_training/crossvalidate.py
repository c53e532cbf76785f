"""Leave-one-person-out evaluation."""

from dataclasses import replace

from pydantic import BaseModel

from gestured.console import console
from gestured.errors import InvalidRequestError
from gestured_training.checkpoints import Checkpoint
from gestured_training.data.discover import find_recordings
from gestured_training.evaluate import engine_for, evaluate
from gestured_training.metrics import ClipScores, pool_scores
from gestured_training.train import Plan, train


class Folds(BaseModel):
    people: dict[str, float]
    """Each person's accuracy, from a model that never saw them."""
    pooled: ClipScores


def leave_one_person_out(plan: Plan) -> Folds:
    """Each fold is a run of its own under `plan.run`, so an interrupted series goes on."""
    assert plan.data is not None
    cache = plan.cache or plan.run / "cache"
    recordings = find_recordings(plan.data, cache, plan.recipe.protocol)
    people = sorted({recording.person for recording in recordings if recording.person})
    if len(people) < 3:
        raise InvalidRequestError(
            "Leaving one person out needs a `person` column with three people."
        )
    scores = {}
    for number, person in enumerate(people, 1):
        console.print(f"Fold {number} of {len(people)}: without {person}")
        fold = replace(plan, run=plan.run / f"fold-{number}", cache=cache, test_people=(person,))
        train(fold)
        checkpoint = Checkpoint.load(fold.run)
        theirs = [recording for recording in recordings if recording.person == person]
        report = evaluate(
            person, engine_for(checkpoint), checkpoint.card, theirs, frozenset(), sweep=False
        )
        if report.clips:
            scores[person] = report.clips
    return Folds(
        people={person: found.accuracy for person, found in scores.items()},
        pooled=pool_scores(scores.values()),
    )
