"""QQ, through OneBot 11."""
