"""The `memory` plugin."""

from hubbub.kernel import Manifest, hookimpl
from hubbub.plugins.memory.memory.background.rounds import learn
from hubbub.plugins.memory.memory.commands import Memories, forget, show
from hubbub.plugins.memory.memory.finder import Finder
from hubbub.plugins.memory.memory.history.archive import Archive
from hubbub.plugins.memory.memory.history.mirror import Mirror, keep_up
from hubbub.plugins.memory.memory.history.search import History
from hubbub.plugins.memory.memory.history.tool import history_search
from hubbub.plugins.memory.memory.history.unasked import recall_messages
from hubbub.plugins.memory.memory.page import MemoryPage
from hubbub.plugins.memory.memory.recall import recall
from hubbub.plugins.memory.memory.service import Dossiers, open_memory
from hubbub.plugins.memory.memory.settings import Config
from hubbub.plugins.memory.memory.shelves import open_shelves
from hubbub.plugins.memory.memory.tools import (
    memory_add,
    memory_delete,
    memory_list,
    memory_search,
    memory_update,
    raise_the_stakes,
)


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config, verify=Config.faults)


@hookimpl
def services() -> list[object]:
    return [open_shelves, Finder, open_memory, Dossiers, Memories, Archive, Mirror, History, MemoryPage]


@hookimpl
def tools() -> list[object]:
    return [memory_add, memory_search, memory_list, memory_update, memory_delete, history_search]


@hookimpl
def middleware() -> list[object]:
    return [raise_the_stakes]


@hookimpl
def prompt_sections(config: Config) -> list[object]:
    return [*[recall] * bool(config.recall), *[recall_messages] * bool(config.history.recall)]


@hookimpl
def commands() -> list[object]:
    return [show, forget]


@hookimpl
def tasks(config: Config) -> list[object]:
    return [*[learn] * (config.extract != "off" or bool(config.summarise_after)), keep_up]
