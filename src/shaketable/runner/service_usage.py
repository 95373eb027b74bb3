"""Follows the process tree of one service, through restarts, for its meters."""

from shaketable.meters.machine import Room, memory
from shaketable.meters.usage import Tree, Usage
from shaketable.runner.services import Services


class ServiceUsage:
    def __init__(self, services: Services, name: str) -> None:
        self._services, self._name = services, name
        self._tree: Tree | None = None
        self._peak_is_recent = False

    async def usage(self, *, anew_peak: bool = False) -> Usage | None:
        if self._tree is None or not self._tree.pids():
            self._tree = await self._find()
        usage = self._tree.usage()
        if usage and anew_peak:
            usage = usage if self._peak_is_recent else usage._replace(peak_rss=usage.rss)
            self._peak_is_recent = self._tree.forget_peak()
        return usage

    async def memory(self) -> Room | None:
        return memory()

    async def _find(self) -> Tree:
        if keeper := self._services.keeper_of_all(self._name):
            return Tree([keeper], with_roots=False)
        done = await self._services.ask(self._name, "roots")
        return Tree(map(int, done.stdout.split() if done.status == 0 else []), with_roots=True)
