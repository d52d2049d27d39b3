"""Files to and from Slack's own hosts. No other gets the token or the content."""

import re
from dataclasses import dataclass

import httpx2

from hubbub.plugins.adapters.common.calls import CallFailed, origin, unanswered
from hubbub.plugins.adapters.common.web import download
from hubbub.plugins.adapters.slack.api import Api
from hubbub.plugins.adapters.slack.config import Config
from hubbub.plugins.adapters.slack.objects import SharedFile, Ticket
from hubbub.schemas import AttachmentError, Fetch, Receipt

_HOST = re.compile(r"https://files\.slack(?:-gov)?\.com")


@dataclass(frozen=True)
class Files:
    config: Config
    api: Api
    client: httpx2.AsyncClient

    async def fetch(self, request: Fetch) -> bytes:
        try:
            file = await self.api.get(SharedFile, "files.info", "file", file=request.media.ref)
        except CallFailed as failed:
            raise AttachmentError(str(failed)) from None
        if not self._is_slacks(file.url_private):
            raise AttachmentError("it is kept outside Slack")
        headers = {"Authorization": f"Bearer {self.config.bot_token.get_secret_value()}"}
        return await download(self.client, file.url_private, request.max_bytes, headers)

    async def upload(self, name: str, data: bytes) -> str:
        """The id of a file that nobody sees until it is shared."""
        ticket = await self.api.get(Ticket, "files.getUploadURLExternal", filename=name, length=len(data))
        if not self._is_slacks(ticket.upload_url):
            raise CallFailed(Receipt(status="rejected", reason="the address for the upload is not Slack's"))
        try:
            response = await self.client.post(ticket.upload_url, content=data)
        except httpx2.HTTPError as error:
            raise unanswered(error).harmless() from None
        if not response.is_success:
            reason, again = f"Slack answered {response.status_code} to the upload", response.status_code >= 429
            raise CallFailed(Receipt(status="retry" if again else "rejected", reason=reason))
        return ticket.file_id

    def _is_slacks(self, url: str) -> bool:
        return bool(_HOST.fullmatch(origin(url))) or origin(url) == origin(self.config.api_url)
