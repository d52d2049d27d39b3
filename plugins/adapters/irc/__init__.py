"""IRC, with the IRCv3 extensions that a server offers."""
