"""A spelling for each model beyond those of files, in a module of the model's name."""

from typing import Any

from abel.commuter.model import Model
from abel.commuter.models.attributes import Attributes
from abel.commuter.models.datagrams import Udp, UnixDatagrams
from abel.commuter.models.duplicates import Duplicates
from abel.commuter.models.events import Events
from abel.commuter.models.futexes import Futexes
from abel.commuter.models.locks import Locks
from abel.commuter.models.memory import Memory
from abel.commuter.models.processes import Processes
from abel.commuter.models.signals import Signals
from abel.commuter.models.streams import Tcp, UnixStreams
from abel.commuter.models.system_v import SystemV
from abel.commuter.models.timers import Timers
from abel.commuter.testgen.spelling import Spelling
from abel.commuter.testgen.spellings import (
    attributes,
    datagrams,
    duplicates,
    events,
    futexes,
    locks,
    memory,
    processes,
    signals,
    streams,
    system_v,
    timers,
)

SPELLINGS: dict[type[Model], type[Spelling[Any]]] = {
    Processes: processes.ProcessSpelling,
    Signals: signals.SignalSpelling,
    Futexes: futexes.FutexSpelling,
    Locks: locks.LockSpelling,
    Attributes: attributes.AttributeSpelling,
    Duplicates: duplicates.DuplicateSpelling,
    Events: events.EventSpelling,
    Timers: timers.TimerSpelling,
    UnixDatagrams: datagrams.DatagramSpelling,
    Udp: datagrams.DatagramSpelling,
    UnixStreams: streams.StreamSpelling,
    Tcp: streams.StreamSpelling,
    SystemV: system_v.SystemVSpelling,
    Memory: memory.MemorySpelling,
}
