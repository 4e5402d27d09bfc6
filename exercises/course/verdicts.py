"""Run a step's trials, and say plainly what went wrong."""

import _thread
import signal
import threading
import time
import traceback
from importlib import import_module
from inspect import getdoc
from pathlib import Path
from typing import Any, NamedTuple

from .steps import STEPS, Step
from .trials import Trial, Wrong

Records = dict[str, list[Any]]  # the finished chapters' results, by "module.function"


class Verdict(NamedTuple):
    word: str
    explanation: str = ""


def find_check(step: Step, function: str) -> Any:
    """It has the function's name or the step's, and its docstring is the fuller hint."""
    checks = import_module(f".check_{step.module}", __package__)
    return vars(checks).get(function.replace(".", "_").lower()) or getattr(checks, step.name)


def judge(step: Step, records: Records, seconds: float = 5) -> Verdict:
    """Each function is tried apart, so that a blank one hides no mistake in the next."""
    if not step.functions:
        return judge_function(step, "", [], 24 * seconds)
    own = {function: records[f"{step.module}.{function}"] for function in step.functions}
    verdicts = [judge_function(step, function, own[function], seconds) for function in own]
    return min(verdicts, key=lambda v: ["wrong", "not written yet", "right"].index(v.word))


def judge_function(step: Step, function: str, record: list[Any], seconds: float) -> Verdict:
    trial, check, finished = Trial(function, record), None, threading.Event()
    wall, processor = time.monotonic(), time.process_time()

    def late() -> bool:
        """The wall's clock overcounts on a busy machine, and the processor's with many threads."""
        return min(time.monotonic() - wall, time.process_time() - processor) > seconds

    def watch() -> None:
        while not finished.wait(0.1):
            if late():
                _thread.interrupt_main()  # as Ctrl-C does, on any operating system

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
    threading.Thread(target=watch).start()
    try:
        check = find_check(step, function)  # imports the chapter, which may have a typo
        check(trial)
        return Verdict("right")
    except NotImplementedError as blank:
        return Verdict("not written yet", where(blank))
    except Wrong as wrong:
        lines = wrong.lines | {"where": where(wrong)}
    except BaseException as error:  # even sys.exit() must not end the grading
        if isinstance(error, KeyboardInterrupt) and not late():
            raise
        got = "no end. Does a loop never stop?" if late() else f"{type(error).__name__}: {error}"
        lines = {"got": got, "where": where(error)}
    finally:
        finished.set()
    if check:
        advice = "" if lines.get("hint") else getdoc(check) or ""  # a hint is closer to the fault
        lines = {"in": function, "input": trial.scene, **lines, "consider": advice}
    texts = (f"{label.capitalize() + ':':10}{text}" for label, text in lines.items() if text)
    return Verdict("wrong", "\n".join(text.replace("\n", "\n" + " " * 10) for text in texts))


def where(error: BaseException) -> str:
    """The last few lines of a traceback that are in the student's own files."""
    frames, modules = traceback.extract_tb(error.__traceback__), {step.module for step in STEPS}
    theirs = [frame for frame in frames if Path(frame.filename).stem in modules][-3:]
    return "\n".join(f"{Path(f.filename).name}, line {f.lineno}: {f.line}" for f in theirs)
