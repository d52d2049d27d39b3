"""The one QQ account that an instance speaks for."""

from hubbub.kernel import Instance
from hubbub.plugins.adapters.onebot.frames import number
from hubbub.schemas import HubbubError


class Account:
    """The configured account, or else the first to connect.

    It is kept on disk: replies wait in the outbox across a restart, and another account may be the first to redial.
    """

    def __init__(self, configured: str | None, instance: Instance) -> None:
        self._instance = instance
        self._file = instance.data_dir / "onebot" / f"{instance.id}.account"
        try:
            self._stored = number(self._file.read_text(errors="replace"))
        except FileNotFoundError:
            self._stored = ""
        except OSError as error:
            raise HubbubError(f"cannot read {self._file}: {error.strerror}. Check the data folder.") from error
        self.number = configured or self._stored

    def claim(self, claimant: str) -> str | None:
        """None if that is our account. If not, what the operator should do about it."""
        if self.number and claimant != self.number:
            return (
                f"this adapter speaks for QQ account {self.number}, not {claimant}. Give each account an instance "
                f"of its own, or set `account = {claimant}` in [plugins.{self._instance.name}] to switch"
            )
        self.number = claimant
        if claimant != self._stored:
            self._store()
        return None

    def _store(self) -> None:
        draft = self._file.with_suffix(".new")
        try:
            draft.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(f"{self.number}\n")
            draft.replace(self._file)
            self._stored = self.number
        except OSError as error:
            self._instance.log.warning("could not note which account is connected", extra={"error": error})
