"""Spells a model's call as the guest makes it, and its result as the guest reports it.

A result is a regular expression, since the model sometimes lets the kernel choose.
"""

from typing import Any

from abel.commuter.analyzer import Call, Failure
from abel.commuter.model import negation
from abel.commuter.models import directories
from abel.commuter.models.extensions import Field
from abel.commuter.models.state import Status
from abel.commuter.symbolic.paths import Path
from abel.commuter.testgen.scene import Scene, least, protection

PAGE = 4096
FIRST_SOCKET_FD = 40  # as in user/commuter/setup.c: two descriptors for each socket
ANY_SUCCESS = r"\d.*"

_FIELDS = {
    Field.INO: "FSTATX_INO",
    Field.SIZE: "FSTATX_SIZE",
    Field.NLINK: "FSTATX_NLINK",
    Field.TIMES: "FSTATX_ATIME|FSTATX_MTIME|FSTATX_CTIME",
}
_OPEN_FLAGS = {"create": "O_CREAT", "exclusive": "O_EXCL", "truncate": "O_TRUNC"}


def spell_call(scene: Scene, call: Call) -> str:
    given = call.arguments
    words = {key: _word(scene, call, key) for key in given}
    flags = [flag for key, flag in _OPEN_FLAGS.items() if _is_forced(given.get(key, False))]
    flags += ["O_CLOEXEC"] * scene.close_on_exec + ["O_ANYFD"] * call.name.endswith("_anyfd")
    words["flags"] = "".join(f"|{flag}" for flag in flags)
    if call.name == "mmap":
        sharing = "MAP_PRIVATE|MAP_ANONYMOUS" if given["source"] is None else "MAP_SHARED"
        words["flags"] = sharing if given["address"] is None else f"{sharing}|MAP_FIXED"
    template = _TEMPLATES[call.name.removesuffix("_anyfd")]
    return template.format_map({"path": words.get("name")} | words)


_TEMPLATES = {
    "open": "open {path} O_RDWR{flags} 0666",
    "link": "link {old} {new}",
    "unlink": "unlink {path}",
    "rename": "rename {old} {new}",
    "stat": "stat {path} status",
    "fstat": "fstat {fd} status",
    "lseek": "lseek {fd} {distance} {whence}",
    "close": "close {fd}",
    "pipe": "pipe2 pair O_NONBLOCK{flags}",
    "read": "read {fd} buffer 4096",
    "write": "write {fd} page={page} 4096",
    "pread": "pread {fd} buffer 4096 {offset}",
    "pwrite": "pwrite {fd} page={page} 4096 {offset}",
    "mmap": "mmap {address} 4096 {writable} {flags} {source}",
    "munmap": "munmap {address} 4096",
    "mprotect": "mprotect {address} 4096 {writable}",
    "memread": "memread {address}",
    "memwrite": "memwrite {address} {page}",
    "mkdir": "mkdir {path} 0777",
    "rmdir": "rmdir {path}",
    "ftruncate": "ftruncate {fd} {length}",
    "fsync": "fsync {fd}",
    "sync": "sync",
    "fstatx": "fstatx {fd} status {field}",
    "send": "write {socket} page={page} 1",
    "recv": "read {socket} buffer 1",
    "spawn": "spawn {stdin}",
    "munmap_async": "munmap_async {address} 4096",
}


def _word(scene: Scene, call: Call, key: str) -> object:
    value = call.arguments[key]
    match key:
        case "name" | "old" | "new" | "path":
            parts = [value.parent, value.name] if isinstance(value, directories.Path) else [value]
            return '"' + "/".join(scene.name(part) for part in parts if part is not None) + '"'
        case "fd" | "stdin":
            return -1 if value is None else scene.fd(value)
        case "offset" | "length":
            return least(value) * PAGE
        case "distance":
            return _nearest_zero(value) * PAGE
        case "whence":
            return f"SEEK_{value.name}"
        case "page":
            return scene.page(value)
        case "address":
            return 0 if value is None else scene.address(call.arguments["pid"], value)
        case "writable":
            return protection(value)
        case "source":
            return "-1 0" if value is None else f"{scene.fd(value.fd)} {least(value.offset) * PAGE}"
        case "field":
            return _FIELDS[value]
        case "socket":
            return FIRST_SOCKET_FD + 2 * scene.sockets(value) + (call.name == "send")
    return None


def _is_forced(flag: bool) -> bool:
    return not Path.current.prefer(negation(flag))


def _nearest_zero(number: int) -> int:
    return least(number) if Path.current.prefer(number >= 0) else -least(-number)


def spell_result(scene: Scene, call: Call) -> str:
    result = call.result
    if isinstance(result, Failure):
        return result.reason
    match call.name:
        case "open":
            return str(scene.fd(result))
        case "pipe":
            return f"0 {scene.fd(result[0])} {scene.fd(result[1])}"
        case "stat" | "fstat" | "fstatx":
            return f"0 {_spell_status(scene, result)}"
        case "lseek":
            return str(least(result) * PAGE)
        case "read" | "pread":
            return "0" if result is None else f"{PAGE} page={scene.page(result)}"
        case "write" | "pwrite":
            return str(PAGE)
        case "memread":
            return str(scene.page(result))
        case "mmap" if call.arguments["address"] is not None:
            return scene.address(call.arguments["pid"], result)
        case "mmap" | "open_anyfd" | "pipe_anyfd" | "spawn":
            return ANY_SUCCESS
        case "send":
            return "1"
        case "recv":
            return "1 page=[1-9]"
    return "0"


def _spell_status(scene: Scene, result: Any) -> str:
    match result:
        case Status(inum, length, nlink):
            return f"regular {_file(scene, inum)} size={least(length) * PAGE} nlink={least(nlink)}"
        case (Field.INO, inum):
            return f".* {_file(scene, inum)} .*"
        case (Field.SIZE, length):
            return f".* size={least(length) * PAGE} .*"
        case (Field.NLINK, nlink):
            return f".* nlink={least(nlink)}"
        case ("directory", _):
            return "directory .*"
        case "pipe":
            return "pipe .*"
    return ".*"


def _file(scene: Scene, inum: object) -> str:
    number = scene.files.find(inum)
    return f"file={'new' if number is None else number}"
