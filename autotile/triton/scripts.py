"""The workloads of a user's benchmark or test: it is run once, in a process of its own."""

import json
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from autotile.base import fields, limits
from autotile.base.aliases import Document
from autotile.errors import AutotileError, InputError
from autotile.language.workloads import Narrowing, Workload
from autotile.language.workloads.sources import check_syntax
from autotile.language.workloads.triton import check_chip
from autotile.machine.targets import Target, resolve_target
from autotile.machine.targets.tools import SECOND_GENERATION_DEFAULT
from autotile.triton import hosts, installation
from autotile.triton.compiler import Compiler
from autotile.triton.failures import UserCodeError
from autotile.triton.knobs import MULTIBUFFER
from autotile.triton.toolchain import TOOLCHAIN

SCRIPT_LIMIT_S = 120.0
_LAUNCH_ADVICE = "call one in it, or give its arguments in a workload file, as in docs/triton.md"


@dataclass(frozen=True)
class Script:
    file: Path
    arguments: Sequence[str] = ()
    knobs: Mapping[str, object] = field(default_factory=dict)
    """Further ones, each with its rule of `space`."""


@dataclass
class Findings:
    workloads: list[Workload] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """What the script launched before it failed is among the workloads all the same."""


def read_knobs(options: Iterable[str]) -> dict[str, object]:
    """From `NAME`, `NAME=16,32,64` or `NAME=1..128`."""
    knobs: dict[str, object] = {}
    for option in options:
        name, _, values = map(str.strip, option.partition("="))
        least, is_range, most = values.partition("..")
        rule = {"min": least, "max": most} if is_range else values.split(",") if values else {}
        with fields.at(f"--knob {option}"):
            if not name.isidentifier():
                raise InputError("expected NAME, NAME=16,32,64 or NAME=1..128")
            knobs[name] = Narrowing.from_spec(rule, lowest=0).to_spec()
    return knobs


def run_script(script: Script, target: str | None, limit_s: float | None) -> Findings:
    with fields.at("target"):
        chip = resolve_target(target or SECOND_GENERATION_DEFAULT)
    check_chip(chip)
    check_syntax(script.file)
    installation.architecture(chip)
    installation.require()
    findings, documents = Findings(), []
    for finding in _findings(script, chip, limit_s):
        if "document" in finding:
            documents.append(finding["document"])
        else:
            (findings.notes if "note" in finding else findings.failures).extend(finding.values())
    with fields.at(str(script.file)):
        limits.check("different launches", len(documents), limits.WORKLOADS)
    known = {knob for document in documents for knob in document["space"]} | {MULTIBUFFER}
    if documents and (unknown := [knob for knob in script.knobs if knob not in known]):
        raise InputError(f"--knob: nothing that {script.file} launches takes a whole {unknown[0]}")
    # One process serves all workloads of a file, as long as they come in a row.
    homes = [*dict.fromkeys(map(_home, documents))]
    for document in sorted(documents, key=lambda document: homes.index(_home(document))):
        try:
            workload = _workload(document, script, chip)
            TOOLCHAIN.space(workload, limit_s)
            findings.workloads.append(workload)
        except AutotileError as error:
            findings.failures.append(f"{document['triton'].rpartition(':')[2]} is skipped: {error}")
    findings.workloads = _named(findings.workloads)
    if not (documents or findings.failures):
        causes = "; ".join(findings.notes or [_LAUNCH_ADVICE])
        raise InputError(f"{script.file} launches no Triton kernel to tune; {causes}")
    return findings


def _findings(script: Script, chip: Target, limit_s: float | None) -> list[Document]:
    with tempfile.TemporaryDirectory(prefix="autotile-") as name:
        folder, log, ending = Path(name), Path(name, "findings"), []
        log.touch()
        process = hosts.HostProcess(folder)
        task = partial(_run, script, chip, Compiler(folder, limit_s or hosts.LIMIT_S), log)
        try:
            process.run(task, script.file.name, limit_s or SCRIPT_LIMIT_S)
        except UserCodeError as error:
            advice = "; --time-limit gives it longer" * ("did not return" in str(error))
            ending = [{"failure": f"{error}{advice}"}]
        finally:
            process.kill()
        findings = [json.loads(line) for line in log.read_text().split("\n")[:-1]]
        for finding in findings:
            if "called exit(" in finding.get("failure", ""):
                finding["failure"] += process.last_words
        if not (findings or ending) and process.last_words:  # it may have said why it gave up
            ending = [{"note": process.last_words.removeprefix("; ")}]
        return findings + ending


def _run(script: Script, chip: Target, compiler: Compiler, log: Path) -> None:
    from autotile.triton.host.scripting import run

    run(script, chip, compiler, log)


def _home(document: Document) -> str:
    return str(document["triton"].rpartition(":")[0])


def _workload(document: Document, script: Script, chip: Target) -> Workload:
    own = (knob for knob in script.knobs if knob in (*document["space"], MULTIBUFFER))
    keys: Document = {"name": document["triton"].rpartition(":")[2].rpartition(".")[2]}
    keys |= {"space": document["space"] | {knob: script.knobs[knob] for knob in own}}
    if script.arguments and Path(_home(document)) == script.file.resolve():
        keys["argv"] = list(script.arguments)
    return Workload.from_dict(document | keys, target=chip, origin=str(script.file))


def _named(workloads: Sequence[Workload]) -> list[Workload]:
    """Calls of one function are told apart by their first tensor, or else by a number."""
    uses, seen, named = Counter(one.name for one in workloads), Counter[str](), []
    for workload in workloads:
        name = workload.name
        if uses[name] > 1 and workload.inputs:
            name += "_" + "x".join(map(str, workload.inputs[0].shape))
        seen[name] += 1
        named.append(replace(workload, name=f"{name}_{seen[name]}" if seen[name] > 1 else name))
    return named
