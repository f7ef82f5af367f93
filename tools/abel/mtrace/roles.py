"""Tells the plugin what a kernel's code is for. The roles are those of tools/mtrace/site.h."""

import re
from collections.abc import Iterator

from abel.base.errors import AbelError
from abel.mtrace.symbols import Symbol, SymbolTable
from abel.qemu import KERNEL_NAMES, Kernel

# A symbol has the first role whose pattern matches all of its name.
PATTERNS: dict[Kernel, dict[str, str]] = {
    "abel": {
        "syscall": "syscall_entry",
        "fault": "page_fault_entry",
        "shootdown": "shootdown_entry",
        "timer": "timer_entry|nmi_entry",
        "interrupt": r"wake_entry|trap_entry_\w+",
        "tick-work": r"(.+::)?(run_tick_work|run_leftover_batch)",
        "copy": r"(\w+::)*(copy_user_bytes|copy_page|clear_page)",
        "label": r"(\w+::)*label_page<.*>",
    },
    "linux": {
        "syscall": "entry_SYSCALL_64",
        "fault": "asm_exc_page_fault",
        "shootdown": "asm_sysvec_call_function(_single)?",
        "timer": "asm_sysvec_apic_timer_interrupt",
        "interrupt": r"asm_(sysvec|exc)_\w+|asm_(common|spurious)_interrupt",
        "copy": r"rep_(movs|stos)_alternative|clear_page_(rep|orig|erms)|copy_page(_regs)?"
        r"|_copy_(to|from)_iter|copy_(page|folio)_from_iter_atomic",
    },
}
WHOLE_FUNCTION_ROLES = ("copy", "label")


def roles_file(kernel: Kernel, symbols: SymbolTable) -> str:
    patterns = PATTERNS[kernel]
    any_role = re.compile("|".join(patterns.values()))
    found = [
        (symbol, next(role for role in patterns if re.fullmatch(patterns[role], symbol.name)))
        for symbol in symbols
        if any_role.fullmatch(symbol.name)
    ]
    # Without one of its roles, a kernel's scores would be wrong and look right.
    for role in patterns.keys() - {role for _, role in found}:
        raise AbelError(
            f"{KERNEL_NAMES[kernel]} has no symbol that matches {patterns[role]}, "
            f"by which mtrace recognises its {role} code"
        )
    ranges = sorted({span for symbol, role in found for span in _ranges(symbol, role)})
    return "".join(f"{start:x} {end:x} {role}\n" for start, end, role in ranges)


def _ranges(symbol: Symbol, role: str) -> Iterator[tuple[int, int, str]]:
    if role in WHOLE_FUNCTION_ROLES:
        yield symbol.start, symbol.end, role
    elif role == "tick-work":
        yield symbol.start, symbol.start + 1, "timer"
        yield symbol.start + 1, symbol.end, role
    else:
        yield symbol.start, symbol.start + 1, role
