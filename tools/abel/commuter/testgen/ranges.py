"""Makes a case of the model of ranges concrete, as scene.py and calls.py do for the others."""

from collections.abc import Iterator

from abel.commuter.analyzer import Call, Case, Failure, run
from abel.commuter.model import negation
from abel.commuter.models.ranges import SPAN, Ranges
from abel.commuter.models.state import ZEROS
from abel.commuter.symbolic.paths import Path
from abel.commuter.testgen.calls import PAGE
from abel.commuter.testgen.scene import FIRST_FD, Numbering, least, protection

# Not a power of two, so that ranges straddle the nodes of whatever tree a kernel keeps.
BLOCK_PAGES = 24
BLOCK = BLOCK_PAGES * PAGE


def steps_and_results(case: Case) -> tuple[list[str], tuple[str, ...]]:
    initial, final = case.initial.copy(), case.final
    assert isinstance(initial, Ranges) and isinstance(final, Ranges)
    for call in case.calls:
        for place in _places(call):
            initial.memory.canonical(place)
    initial.invariant()

    pages = Numbering(ZEROS)
    calls = [f"p0 call {_spell_call(pages, call)}" for call in case.calls]
    set_up = list(_set_up(pages, initial))
    checks = {}
    for check in (check for call in case.calls for check in _checks(call)):
        _, check.result = run(final, check, len(case.calls))
        checks[f"p0 check {_spell_call(pages, check)}"] = _spell_result(pages, check)
    results = (*(_spell_result(pages, call) for call in case.calls), *checks.values())
    return [*set_up, *calls, *checks], results


def _places(call: Call) -> list[int]:
    if "place" not in call.arguments:
        return []
    span = 1 if call.name in ("memread", "memwrite") else SPAN
    return [call.arguments["place"] + step for step in range(span)]


def _checks(call: Call) -> Iterator[Call]:
    if call.name == "pwrite":
        yield Call("pread", {"offset": call.arguments["offset"]})
    if call.name in ("mmap", "munmap", "memwrite"):
        yield from (Call("memread", {"place": place}) for place in _places(call))


def _set_up(pages: Numbering, state: Ranges) -> Iterator[str]:
    blocks = {least(place): block for place, block in state.memory.used()}
    mappings = []
    for place, block in sorted(blocks.items()):
        where = f"@{place} {protection(block.writable)}"
        if Path.current.prefer(negation(block.of_file)):
            mappings.append(f"p0 anonymous {where} {pages(block.contents)}")
        else:
            mappings.append(f"p0 mapped {where} 0 {least(block.offset)}")
    data = state.file.data
    yield f"block {BLOCK_PAGES}"
    yield " ".join(["file 0", *(str(pages(data.peek(at))) for at in range(least(data.length)))])
    yield 'name "n0" 0'
    yield f"p0 descriptor {FIRST_FD} 0 0"
    yield from mappings


def _spell_call(pages: Numbering, call: Call) -> str:
    given, size = call.arguments, SPAN * BLOCK
    address = f"@{least(given['place'])}" if "place" in given else ""
    match call.name:
        case "pread":
            return f"pread {FIRST_FD} buffer {size} {least(given['offset']) * BLOCK}"
        case "pwrite":
            data = f"page={pages(given['page'])}"
            return f"pwrite {FIRST_FD} {data} {size} {least(given['offset']) * BLOCK}"
        case "ftruncate":
            return f"ftruncate {FIRST_FD} {least(given['length']) * BLOCK}"
        case "mmap":
            source = "MAP_PRIVATE|MAP_ANONYMOUS -1 0"
            if given["source"] is not None:
                source = f"MAP_SHARED {FIRST_FD} {least(given['source']) * BLOCK}"
            return f"mmap {address} {size} {protection(given['writable'])} MAP_FIXED|{source}"
        case "munmap":
            return f"munmap {address} {size}"
        case "mprotect":
            return f"mprotect {address} {size} {protection(given['writable'])}"
        case "memwrite":
            return f"memwrite {address} {pages(given['page'])}"
    return f"memread {address}"


def _spell_result(pages: Numbering, call: Call) -> str:
    if isinstance(call.result, Failure):
        return call.result.reason
    match call.name:
        case "pread":
            read = [str(pages(page)) for page in call.result if page is not None]
            return f"{len(read) * BLOCK} page={','.join(read)}" if read else "0"
        case "pwrite":
            return str(SPAN * BLOCK)
        case "mmap":
            return f"@{least(call.arguments['place'])}"
        case "memread":
            return str(pages(call.result))
    return "0"
