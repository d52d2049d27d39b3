"""What `turns` says by itself."""

from hubbub.schemas import Phrase

AFRESH = Phrase("Starting afresh.", "好的，重新开始。")
COMMAND_FAILED = Phrase("That command failed.", "这条命令执行失败了。")
FAILURE = Phrase("Something went wrong on my side, and I could not answer that.", "我这边出了点问题，没能回答。")
OWNERS_ONLY = Phrase("Only an owner can reset a group.", "只有管理员才能重置群聊。")
PRE_REPLY = Phrase("Looking that up…", "我查一下，稍等…")
STOPPED = Phrase("Stopped.", "已停止。")
