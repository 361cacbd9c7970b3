"""The account's arithmetic, for the loops that people write, on a made-up clock.

A wait for a batch takes 0.1 s, a step 0.3 s, and a batch of a validation 0.02 s and 0.05 s.
"""

import itertools
import json
import random
from collections import Counter

import pytest
from rankfit._recording.account import Account
from rankfit._recording.intervals import Intervals
from rankfit._recording.passes import Pass

PARTS = ("data", "compute", "collectives", "validation", "saving")


class Program:
    """Leaves the marks that the probe's hooks would."""

    def __init__(self):
        self.account, self.now, self.with_gradients = Account(), 0.0, True
        self.mark(Account.note_probe)

    def mark(self, method, argument=None):
        self.account.take([(method, self.now, argument)])

    def work(self, seconds):
        self.now += seconds

    def span(self, kind, seconds):
        self.mark(getattr(Account, f"begin_{kind}"))
        self.work(seconds)
        self.mark(getattr(Account, f"end_{kind}"))

    def step(self, optimizer=1):
        self.work(0.2)
        self.mark(Account.backward)
        if optimizer:
            self.mark(Account.step, optimizer)
        self.work(0.1)

    def train(self, batches):
        for _ in batches:
            self.step()

    def validate(self, batches, with_gradients=True):
        self.with_gradients = with_gradients
        for _ in batches:
            self.work(0.05)
        self.with_gradients = True

    def loader(self, batches=10, wait=0.1, **more):
        return Loader(self, batches, wait, **more)

    def lines(self):
        self.mark(Account.close)
        intervals = self.account.intervals
        return [*intervals.ended, *filter(None, [intervals.current()])] if intervals else []

    def totals(self):
        """Of what is neither 0 nor null. `unsplit` is the time without data and compute."""
        sums = Counter()
        for line in self.lines():
            assert sum(line[part] or 0 for part in PARTS[:3]) <= line["seconds"]
            sums.update({key: line[key] or 0 for key in (*PARTS, "steps")})
            sums["unsplit"] += line["seconds"] if line["data"] is None else 0
        return {key: round(value, 3) for key, value in sums.items() if round(value, 3)}

    def by_epoch(self, key):
        sums = Counter()
        for line in self.lines():
            sums[line["epoch"]] += line[key]
        return {epoch: round(value, 3) for epoch, value in sums.items()}


class Loader:
    def __init__(self, program, batches, wait, start=0.0, epoch=None):
        self.program, self.batches, self.wait = program, batches, wait
        self.start, self.epoch = start, epoch

    def __iter__(self):
        return Batches(self)


class Batches:
    def __init__(self, loader):
        self.loader, self.program, self.given = loader, loader.program, 0
        self.each = Pass(None if loader.epoch is None else (loader.epoch, 0))
        self.each.loader, self.each.starts_workers = loader, loader.start > 0
        self.program.mark(Account.begin_fetch, self.each)
        self.program.work(loader.start)
        self.program.mark(Account.end_fetch, False)

    def __iter__(self):
        return self

    def __next__(self):
        if not self.given:
            self.each.with_gradients = self.program.with_gradients
        self.program.mark(Account.begin_fetch, self.each)
        if self.given == self.loader.batches:
            self.program.mark(Account.end_fetch, True)
            raise StopIteration
        self.given += 1
        self.program.work(self.loader.wait)
        self.program.mark(Account.deliver, 4)

    def __del__(self):
        self.program.mark(Account.drop, self.each)


def reading_ahead(loader):
    batches = iter(loader)
    next(batches)
    yield from batches
    yield


def for_ever(loader):
    while True:
        yield from loader


@pytest.fixture
def program():
    return Program()


def test_a_plain_loop_leaves_out_what_lies_before_between_and_after_its_epochs(program):
    program.work(50)
    program.span("save", 1)
    for _ in range(2):
        program.train(program.loader(start=0.5))
        program.validate(program.loader(wait=0.02, start=0.3))
        program.span("save", 0.7)
        program.span("collective", 5)
        program.work(100)
    assert program.account.intervals.first_batch == pytest.approx(51.6)
    expected = {"data": 2.4, "compute": 6, "validation": 2, "saving": 1.4, "steps": 20}
    assert program.totals() == expected
    assert program.by_epoch("validation") == {0: 1, 1: 1}
    assert program.by_epoch("samples") == {0: 40, 1: 40}


@pytest.mark.parametrize("ending", ["break", "kept", "ahead"])
def test_the_last_batch_has_its_compute_and_no_more(program, ending):
    kept = iter(program.loader(99))
    program.train(
        {
            "break": lambda: itertools.islice(program.loader(99), 10),
            "kept": lambda: itertools.islice(kept, 10),
            "ahead": lambda: reading_ahead(program.loader()),
        }[ending]()
    )
    program.work(1000)
    assert program.totals() == {
        "data": 0.8 if ending == "ahead" else 0.9,
        "compute": 3,
        "steps": 10,
    }


def test_a_wrapper_that_reads_ahead_ends_before_its_last_batch(program):
    for _ in range(2):
        program.train(reading_ahead(program.loader()))
        program.validate(reading_ahead(program.loader(wait=0.02)))
        program.work(100)
    assert program.totals() == {"data": 1.8, "compute": 6, "validation": 1.4, "steps": 20}
    assert program.by_epoch("steps") == {0: 10, 1: 10}


def test_a_validation_of_one_batch_that_was_read_ahead_has_its_work(program):
    for _ in range(2):
        program.train(program.loader())
        program.validate(reading_ahead(program.loader(1, 0.02)))
    assert program.by_epoch("validation") == {0: 0.07, 1: 0.07}


def test_a_step_long_after_the_last_batch_does_not_make_the_time_between_compute(program):
    program.train(program.loader())
    program.work(1000)
    program.step()
    assert program.totals()["compute"] < 3.5


@pytest.mark.parametrize("optimizers", [[0], [0, 0, 1], [1, 2], [1, 0, 1, 1, 0]])
def test_steps_may_be_by_hand_accumulated_shared_or_skipped(program, optimizers):
    for _, optimizer in zip(program.loader(), itertools.cycle(optimizers)):
        program.step(optimizer)
    assert program.totals() == {"data": 0.9, "compute": 3, "steps": 10}


@pytest.mark.parametrize("at_once", [4, 12])
def test_all_batches_of_a_step_may_be_fetched_first(program, at_once):
    for _ in range(2):
        batches = reading_ahead(program.loader(12))
        while taken := list(itertools.islice(batches, at_once)):
            program.span("collective", 0.05)
            for optimizer in [0] * (len(taken) - 1) + [1]:
                program.step(optimizer)
    totals = program.totals()
    assert totals["compute"] >= 7.1 and totals["collectives"] == round(0.05 * 24 / at_once, 3)
    assert program.by_epoch("steps") == {0: 12, 1: 12} and "validation" not in totals


def test_loaders_side_by_side_share_an_epoch(program):
    short = for_ever(program.loader(3))
    for _ in range(2):
        program.train(zip(program.loader(), program.loader(99), short))
    assert program.totals() == {"data": 5.7, "compute": 6, "steps": 60}
    assert program.by_epoch("steps") == pytest.approx({0: 30, 1: 30}, abs=1)


def test_a_loader_that_gives_several_batches_a_step_trains_from_its_second_step(program):
    more = iter(program.loader(99))
    for _ in program.loader():
        next(more), next(more), next(more)
        program.step()
    totals = program.totals()
    assert (totals["compute"], totals["data"], totals["steps"]) == (3, 3.6, 40)


def test_a_new_pass_for_every_batch_is_one_epoch_with_long_waits(program):
    for _ in range(10):
        next(iter(program.loader(start=1))), next(iter(program.loader(start=1)))
        program.step()
    totals = program.totals()
    assert (totals["data"], totals["steps"], list(program.by_epoch("steps"))) == (19.8, 20, [0])
    assert "validation" not in totals and totals["compute"] == 2.9


def test_a_cycled_loader_has_epochs_and_one_whose_batches_are_kept_has_no_more_waits(program):
    program.train(itertools.islice(for_ever(program.loader()), 25))
    assert program.by_epoch("steps") == {0: 10, 1: 10, 2: 5}
    program = Program()
    program.train(itertools.islice(itertools.cycle(program.loader()), 100))
    assert program.totals() == {"data": 0.9, "compute": 30, "steps": 100}


@pytest.mark.parametrize("with_gradients", [True, False])
@pytest.mark.parametrize("before_the_step", [True, False])
@pytest.mark.parametrize("kind", ["whole", "ahead", "endless"])
def test_validation_within_an_epoch_is_no_training(program, kind, before_the_step, with_gradients):
    endless = for_ever(program.loader(99, 0.02))
    batches = {
        "whole": lambda: program.loader(wait=0.02),
        "ahead": lambda: reading_ahead(program.loader(wait=0.02)),
        "endless": lambda: itertools.islice(endless, 10),
    }[kind]
    for index, _ in enumerate(program.loader(20)):
        if index % 8 == 4 and before_the_step:
            program.validate(batches(), with_gradients)
        program.step()
        if index % 8 == 4 and not before_the_step:
            program.validate(batches(), with_gradients)
    expected = {"data": 1.9, "compute": 6, "validation": 1.4, "steps": 20}
    assert program.totals() == pytest.approx(expected, abs=0.11)
    assert program.by_epoch("steps") == {0: 20}


@pytest.mark.parametrize("within_step", [False, True], ids=["train() at once", "train() later"])
@pytest.mark.parametrize("on_its_batches", [False, True])
def test_from_eval_to_train_is_validation(program, on_its_batches, within_step):
    batches = iter(program.loader(999))
    for index in range(20):
        if index % 8 == 5:
            program.mark(Account.begin_evaluation)
            program.validate(itertools.islice(batches, 10)) if on_its_batches else program.work(1.5)
            if not within_step:
                program.mark(Account.end_evaluation, False)
        next(batches)
        program.work(0.2)
        if index % 8 == 5 and within_step:
            program.mark(Account.end_evaluation, True)
        program.mark(Account.backward)
        program.work(0.1)
    assert program.totals() == {"data": 1.9, "compute": 6, "validation": 3, "steps": 20}


def test_from_eval_to_train_is_validation_without_any_loader_too(program):
    for index in range(21):
        if index % 8 == 5:
            program.mark(Account.begin_evaluation)
            program.work(1.5)
        program.work(0.3)
        if index % 8 == 5:
            program.mark(Account.end_evaluation, True)
        program.mark(Account.backward)
    assert program.totals() == {"unsplit": 6, "validation": 3, "steps": 21}


@pytest.mark.parametrize("every, returns", [(1, True), (8, False)], ids=["teacher", "frozen"])
def test_evaluation_in_each_step_or_through_a_step_is_compute(program, every, returns):
    for index, _ in enumerate(program.loader(20)):
        if index % every == 0:
            program.mark(Account.begin_evaluation)
        program.work(1)
        if returns:
            program.mark(Account.end_evaluation, True)
        program.step()
    assert program.totals() == {"data": 1.9, "compute": 26, "steps": 20}


def test_a_long_validation_is_in_the_records_while_it_runs(program):
    program.train(program.loader())
    batches = iter(program.loader(9999, 0.02))
    program.validate(itertools.islice(batches, 1000))
    intervals = program.account.intervals
    assert sum(line["validation"] for line in [*intervals.ended, intervals.current()]) > 69
    assert program.account.phase() == "validation"


def test_a_look_at_a_batch_a_trial_step_and_a_first_validation_are_start_up(program):
    program.mark(Account.note_inference)
    next(iter(program.loader()))
    program.work(10)
    program.step()
    early = iter(program.loader(epoch=7))
    program.validate(program.loader(wait=0.02), with_gradients=False)
    start = program.now
    program.train(early)
    assert program.account.intervals.first_batch == pytest.approx(start + 0.1)
    assert program.totals() == {"data": 0.9, "compute": 3, "steps": 10}
    assert list(program.by_epoch("steps")) == [7]


@pytest.mark.parametrize(("start", "turnover"), [(2, 8.4), (0, 0)])
def test_a_look_at_the_trainings_loader_is_a_wait_and_at_another_validation(
    program, start, turnover
):
    loader = program.loader(start=start)
    for _ in range(3):
        next(iter(loader))
        program.train(loader)
        next(iter(program.loader(wait=0.02)))
    next(iter(loader))
    totals = program.totals()
    assert (totals["data"], totals["validation"]) == (pytest.approx(3.1 + 4 * start), 0.06)
    assert sum(line.get("turnover", 0) for line in program.lines()) == pytest.approx(turnover)


def test_the_turnover_is_also_known_where_the_program_speaks(program):
    for epoch in range(3):
        program.mark(Account.wait, (epoch, False))
        for _ in program.loader(start=2):
            program.mark(Account.batch, 4)
            program.step()
            program.mark(Account.wait, (epoch, False))
        program.mark(Account.end_epoch)
    assert sum(line.get("turnover", 0) for line in program.lines()) == pytest.approx(4.2)


def test_batches_that_are_fetched_without_gradients_may_train(program):
    program.with_gradients = False
    for _ in range(2):
        program.train(program.loader())
    assert program.totals() == {"data": 1.9, "compute": 6, "steps": 20}


def test_a_loop_over_data_is_measured_only_if_it_runs_a_model(program):
    program.validate(program.loader())
    assert program.lines() == []
    program = Program()
    program.mark(Account.note_inference)
    for _ in range(2):
        program.validate(reading_ahead(program.loader()))
        program.work(10)
    assert program.totals() == {"data": 1.9, "compute": 1, "steps": 20}
    assert program.by_epoch("steps") == {0: 10, 1: 10}


def test_long_inference_before_a_training_is_no_start_up(program):
    program.mark(Account.note_inference)
    program.validate(program.loader(1000), with_gradients=False)
    program.train(program.loader())
    assert program.totals() == {"data": 100.9, "compute": 53, "steps": 1010}
    assert program.by_epoch("steps") == {0: 1000, 1: 10}


@pytest.mark.parametrize(
    "optimizers, steps", [([1], 60), ([0], 60), ([0, 0, 1], 20), ([1, 2], 30)], ids=str
)
def test_without_a_loader_there_are_steps_and_their_time(program, optimizers, steps):
    for index, optimizer in zip(range(60), itertools.cycle(optimizers)):
        program.step(optimizer)
        if index == 30:
            program.validate(program.loader(wait=0.02))
            program.span("save", 1)
    program.work(100)
    expected = {"unsplit": 17.8, "validation": 0.7, "saving": 1, "steps": steps}
    assert program.totals() == pytest.approx(expected, abs=0.11)


@pytest.mark.parametrize("use", [list, lambda loader: next(iter(loader)), iter])
def test_a_loader_that_is_only_looked_at_says_nothing_of_the_waits(program, use):
    kept = use(program.loader(99))
    if use is iter:
        next(kept)
    program.train(range(60))
    assert program.totals() == pytest.approx({"unsplit": 17.9, "steps": 60}, abs=0.11)


def test_the_programs_word_counts_once_and_the_probe_adds_the_rest(program):
    for epoch in 5, 6:
        program.mark(Account.wait, (epoch, False))
        for index, _ in enumerate(program.loader()):
            program.span("collective", 0.01)  # It shares the batch out.
            program.mark(Account.batch, 7)
            program.step()
            program.span("collective", 0.1)
            if index == 3:
                program.validate(program.loader(wait=0.02))
                program.span("save", 1)
            program.mark(Account.wait, (epoch, False))
        program.mark(Account.end_epoch)
        program.validate(program.loader(wait=0.02))
        program.work(100)
    program.train(program.loader())  # The program says that this is no training.
    expected = {"data": 2.09, "compute": 6, "collectives": 2, "validation": 2.8, "saving": 2}
    assert program.totals() == {**expected, "steps": 20}
    assert program.by_epoch("samples") == {5: 70, 6: 70}
    assert program.by_epoch("validation") == {5: 1.4, 6: 1.4}


def test_a_wait_that_is_known_to_hold_collectives_gives_them_up(program):
    for _ in range(3):
        program.mark(Account.wait, (0, True))
        next(iter(program.loader()))
        program.span("collective", 0.5)
        program.mark(Account.batch, None)
        program.step()
    assert program.totals() == {"data": 0.2, "compute": 0.9, "collectives": 1, "steps": 3}


def test_a_step_that_books_no_batch_leaves_the_samples_unknown():
    intervals = Intervals(0.0, 0, True)
    intervals.count(1, None)
    intervals.begin_epoch(1)
    intervals.count(0, 0)
    assert intervals.current()["samples"] is None


def test_an_interval_without_batches_claims_no_samples_where_those_are_unknown(program):
    program.mark(Account.wait, (0, False))
    program.mark(Account.batch, None)
    program.span("save", 100)
    assert [line["samples"] for line in program.lines()] == [None, None]


def test_a_long_wait_has_an_interval_of_its_own_even_if_every_epoch_begins_with_one(program):
    for _ in range(40):
        program.train(program.loader(100, start=10))
    loader = program.loader()
    for index, _ in enumerate(loader):
        loader.wait = 60 if index == 4 else 0.1
        program.step()
    (line,) = (line for line in program.lines() if 59 < line["data"] < 61)
    assert line["compute"] == 0 and line["time"] == pytest.approx(program.now - 1.9)


@pytest.mark.parametrize("steps_per_epoch", [1, 7, 150, 4000, 20000])
def test_a_week_makes_few_lines_and_loses_nothing(program, steps_per_epoch):
    steps, epochs = 20000 // steps_per_epoch * steps_per_epoch, 20000 // steps_per_epoch
    program.work = lambda seconds: Program.work(program, 75 * seconds)
    for _ in range(epochs):
        program.train(program.loader(steps_per_epoch))
        program.span("save", 0.01)
    lines = program.lines()
    assert program.now > 6.9 * 86400
    assert sum(len(json.dumps(line, separators=",:")) for line in lines) < 60_000
    assert sum(line["steps"] for line in lines) == steps
    assert sum(line["compute"] for line in lines) == pytest.approx(steps * 22.5)
    covered = {line["epoch"] + more for line in lines for more in range(line.get("epochs", 1))}
    assert covered == set(range(epochs))
    assert all("epochs" not in line for line in lines if line["epoch"] < 99)


def test_no_order_of_marks_books_more_time_than_has_passed():
    for seed in range(300):
        draw, program = random.Random(seed), Program()
        passes = [iter(program.loader(draw.randrange(9))) for _ in range(3)]
        marks = [(Account.backward, None), (Account.step, 1), (Account.note_inference, None)]
        for kind in "begin_save", "end_save", "begin_collective", "end_collective":
            marks.append((getattr(Account, kind), None))
        marks += [(Account.begin_evaluation, None), (Account.end_evaluation, seed % 2)]
        if seed % 3 == 0:
            marks += [(Account.wait, (1, seed % 2)), (Account.batch, 1), (Account.end_epoch, None)]
        for _ in range(150):
            program.work(draw.choice([0, 0.01, 3]))
            program.with_gradients, index, choice = (
                draw.random() < 0.8,
                draw.randrange(3),
                draw.random(),
            )
            if choice < 0.1:
                passes[index] = iter(program.loader(draw.randrange(9)))
            elif choice < 0.5:
                next(passes[index], None)
            else:
                program.mark(*draw.choice(marks))
            program.account.phase()
        lines = program.lines()
        assert all((line[part] or 0) >= 0 for line in lines for part in PARTS), seed
        booked = sum(line["seconds"] + (line["validation"] or 0) + line["saving"] for line in lines)
        assert booked <= program.now + 1e-3, seed
